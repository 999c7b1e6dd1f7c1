#!/bin/sh
# Usage: scripts/install.sh install|uninstall
# The body of `make install` and `make uninstall`, which set the variables.
set -eu
umask 022

root=${DESTDIR:-}${PREFIX:?}
lib=${DESTDIR:-}${LIBDIR:?}
manual=$root/share/man/man1/hone.1
for_bash=$root/share/bash-completion/completions/hone
# Debian's zsh looks here under /usr, and in site-functions under /usr/local.
case $PREFIX in
/usr) for_zsh=$root/share/zsh/vendor-completions/_hone ;;
*) for_zsh=$root/share/zsh/site-functions/_hone ;;
esac

if [ "$1" = uninstall ]; then
    rm -rf "$root/include/hone" "$root/share/doc/hone"
    rm -f "$root/bin/hone" "$root/include/hone.h" "$lib/libhone.a" "$lib/libhone.so" \
        "$lib/libhone.so.0" "$lib/pkgconfig/hone.pc" "$manual" "$for_bash" "$for_zsh"
    exit 0
fi

# Writes what a command prints to a file, making its folder.
generate() {
    file=$1
    shift
    mkdir -p "$(dirname "$file")"
    "$@" >"$file"
}

describe_package() {
    cat <<END
includedir=$(printf %s "$PREFIX/include" | sed 's/ /\\ /g')
libdir=$(printf %s "$LIBDIR" | sed 's/ /\\ /g')

Name: hone
Description: Tunes tensor programs and compiles them to C
Version: ${VERSION:?}
Cflags: -I\${includedir}
Libs: -L\${libdir} -lhone
Libs.private: $(echo "${PACKAGES:?}" | xargs pkg-config --libs) -lcsv -lm -ldl
END
}

# As one object the library can keep its internal names from clashing with a program's own.
install_archive() {
    object=$(mktemp -d)/hone.o
    ld -r --whole-archive "${BUILD:?}/libhone.a" -o "$object"
    objcopy --localize-hidden "$object"
    ar rcs "$object.a" "$object"
    install -D -m 644 "$object.a" "$lib/libhone.a"
    rm -r "$(dirname "$object")"
}

install -D -m 755 -t "$root/bin" "${BUILD:?}/hone"
install -D -m 644 -t "$root/include" include/hone.h
install -D -m 644 -t "$root/include/hone" include/hone/*.h
install_archive
install -D -m 644 "$BUILD/libhone.so" "$lib/libhone.so.0"
ln -sf libhone.so.0 "$lib/libhone.so"
generate "$lib/pkgconfig/hone.pc" describe_package
generate "$manual" "$BUILD/hone" manual
generate "$for_bash" "$BUILD/hone" completion bash
generate "$for_zsh" "$BUILD/hone" completion zsh
mkdir -p "$root/share/doc/hone"
cp -R README.md docs examples "$root/share/doc/hone"

if [ -z "${DESTDIR:-}" ]; then
    case $LIBDIR in
    /usr/*) [ "$(id -u)" -ne 0 ] || ldconfig ;;
    esac
    echo "Installed $root/bin/hone"
fi
