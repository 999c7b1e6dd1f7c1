#!/bin/sh
# Usage: scripts/conda.sh FOLDER PACKAGE...
# Makes an environment of those conda-forge packages in the folder, unless it already has them.
# They hold current compilers, the OpenMP build of oneDNN, and PyTorch without CUDA.
set -eu

if [ $# -lt 2 ]; then
    echo "Usage: $0 FOLDER PACKAGE..." >&2
    exit 2
fi
folder=$(realpath -m "$1")
shift
[ "$(cat "$folder/hone-packages" 2>/dev/null)" != "$*" ] || exit 0

if ! manager=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "These come from conda-forge, so install micromamba, mamba or conda: $*" >&2
    exit 1
fi
echo "Installing into $folder: $*" >&2
"$manager" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
echo "$*" >"$folder/hone-packages"
