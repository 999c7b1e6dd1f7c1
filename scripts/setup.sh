#!/bin/sh
# Usage: scripts/setup.sh [demo|test|lint|bench|opencl|clblast|pool|browser|deb|wheel]...
# Installs the Debian packages that those jobs need and this machine lacks. Every job needs `build`.
set -eu

# The tests run the other architecture's vector code under qemu.
cross_packages() {
    case $(uname -m) in
    aarch64) echo gcc-x86-64-linux-gnu libc6-dev-amd64-cross ;;
    *) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
    esac
}

packages_for() {
    case $1 in
    build)
        echo gcc libc6-dev make pkg-config libglib2.0-dev libjansson-dev libsqlite3-dev \
            libhwloc-dev libxgboost-dev libzip-dev zlib1g-dev libprotobuf-c-dev \
            protobuf-c-compiler libonnx-dev libnats-dev libssl-dev libcsv-dev libxxhash-dev
        ;;
    demo) echo python3-numpy python3-onnx ;;
    test)
        echo libcmocka-dev libonnx-testdata python3-numpy python3-onnx python3-pytest g++ clang \
            libomp-dev cmake dpkg-dev nats-server qemu-user zstd "$(cross_packages)" \
            "$(packages_for opencl)" oclgrind opencl-c-headers
        ;;
    lint) echo libcmocka-dev clang-format clang-tidy libomp-dev shellcheck python3-venv ;;
    bench) echo python3-venv zstd ;;
    opencl) echo ocl-icd-libopencl1 pocl-opencl-icd ;;
    clblast) echo libclblast1 ;;
    pool) echo nats-server ;;
    browser) echo chromium fonts-dejavu-core ;;
    deb) echo dpkg-dev ;;
    wheel) echo git python3-venv ;;
    *)
        echo "$0: unknown job '$1'; the jobs are build, demo, test, lint, bench, opencl, clblast, pool, browser, deb and wheel" >&2
        exit 2
        ;;
    esac
}

# A package may be a name that another one provides, as pkgconf provides pkg-config.
installed_names() {
    # shellcheck disable=SC2016
    dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed //p' | tr -s ' ,' '\n'
}

wanted=
for job in build "$@"; do
    wanted="$wanted $(packages_for "$job")"
done

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. hone needs its equivalents of:$wanted" >&2
    exit 0
fi

installed=$(installed_names)
missing=
for package in $wanted; do
    printf '%s\n' "$installed" "$missing" | tr ' ' '\n' | grep -Fx "$package" >/dev/null ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing Debian packages:$missing" >&2
as_root=
if [ "$(id -u)" -ne 0 ]; then
    as_root=sudo
    if ! command -v sudo >/dev/null; then
        echo "That needs root, and there is no sudo. As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
$as_root apt-get -qq update
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $missing
