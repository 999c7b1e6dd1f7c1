#!/bin/sh
# Compiler flags, and the cut-off and pivot of a quicksort: hone tune sort.sh --time 2m
#pragma hone command sort
#pragma hone size N = 2000000
#pragma hone knob OPT = "-O2", "-O1", "-Os", "-O3"
#pragma hone knob ARCH = "", "-march=native"
#pragma hone knob UNROLL = "", "-funroll-loops"
#pragma hone knob VECTORS = "", "-fno-tree-vectorize"
#pragma hone knob ALIGN = "", "-falign-loops=32", "-falign-loops=64"
#pragma hone knob CUTOFF = 16, 1..256
#pragma hone knob SAMPLES = 3, 1..15 step 2
#pragma hone knob PARTITION = hoare, branchless
#pragma hone build OPT ARCH UNROLL VECTORS ALIGN
#pragma hone depends sort.c

# A knob may hold no flag at all, so these go unquoted.
# shellcheck disable=SC2086
case $1 in
build) cc $OPT $ARCH $UNROLL $VECTORS $ALIGN sort.c -o "$HONE_WORK/sort" ;;
run) "$HONE_WORK/sort" "$N" "$CUTOFF" "$SAMPLES" "$PARTITION" ;;
esac
