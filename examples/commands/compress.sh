#!/bin/sh
# The fastest settings of zstd that still shrink a log enough: hone tune compress.sh --time 2m
#pragma hone command compress
#pragma hone size LINES_OF_LOG = 60000
#pragma hone knob STRATEGY = 5, 1..9
#pragma hone knob WINDOW_LOG = 22, 14..23
#pragma hone knob HASH_LOG = 21, 10..23
#pragma hone knob CHAIN_LOG = 21, 10..23
#pragma hone knob SEARCH_LOG = 5, 1..7
#pragma hone knob MIN_MATCH = 5, 3..7
#pragma hone knob TARGET_LENGTH = 32, pow2 1..256
#pragma hone build
#pragma hone depends log.awk
#pragma hone limit share <= 0.19
set -eu

log=$HONE_WORK/log packed=$HONE_WORK/log.zst
case $1 in
build) awk -v lines="$LINES_OF_LOG" -f log.awk >"$log" ;;
run)
    effort=strat=$STRATEGY,slog=$SEARCH_LOG,mml=$MIN_MATCH,tlen=$TARGET_LENGTH
    tables=wlog=$WINDOW_LOG,hlog=$HASH_LOG,clog=$CHAIN_LOG
    zstd -q --single-thread --zstd="$effort,$tables" <"$log" >"$packed"
    bytes=$(wc -c <"$packed")
    echo "bytes=$bytes" >>"$HONE_METRICS"
    echo "share=$((1000000 * bytes / $(wc -c <"$log")))e-6" >>"$HONE_METRICS"
    # The output must equal the default's, so this checks the round trip.
    zstd -q -d <"$packed" | cksum
    ;;
esac
