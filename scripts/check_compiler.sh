#!/bin/sh
# Usage: scripts/check_compiler.sh COMPILER FOLDER
# Builds hone in the folder with a compiler from conda-forge, warnings as errors, and then has that
# compiler build what hone generates: a model, a tuned layer and a user's kernel.
set -eu

compiler=$(realpath -s "$1")
folder=$(realpath -m "$2")

# Such a compiler has a C library of its own, older than the one that Debian's packages need.
triple=$(cc -print-multiarch)
make --silent BUILD="$folder" CC="$compiler --sysroot=/" CFLAGS='-O0 -Werror' \
    CPPFLAGS="-idirafter /usr/include/$triple" \
    LDFLAGS="-B/usr/lib/$triple -Wl,-rpath-link,/usr/lib/$triple" all

# As a user would name it. The demo checks every result against NumPy.
examples=$(realpath examples)
export CC="$compiler" HONE_CACHE="$folder/cache" HONE_DB="$folder/work/hone.db"
rm -rf "$folder/work"
mkdir "$folder/work"
cd "$folder/work"
echo 'dense m=9 n=24 k=70 bias=1 act=relu' >layer.txt
{
    "${PYTHON:-/usr/bin/python3}" -B "$examples/demo.py" . --hone ../hone --layers layer.txt \
        --blocks 1 --budget '--trials 12'
    ../hone tune "$examples/stencil.c" --trials 4
    ../hone compile "$examples/stencil.c" --strict -o stencil
    ../hone bench stencil --time 0.1s
} >log

# A job carries on past a candidate that fails.
failed=$(../hone trials --status failed --json)
if [ "$failed" != '[]' ]; then
    echo "Trials failed with $compiler: $failed" >&2
    exit 1
fi
