"""Copies the libraries that libhone needs into its folder, with their licence notices.

auditwheel's own copying is not enough. It takes GLib for a part of every system, and it renames
files but not symbols: a copy that another package has loaded globally would answer our calls, and
the loader would share XGBoost's static C++ objects with any other XGBoost in the process.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

# What manylinux promises, and even the smallest system with Python and a C compiler has.
BASE = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z))\.so")
PREFIX = "hone_bundled_"
# The functions of libc that isolation.c answers instead, by the start of a library's name.
# XGBoost gets one thread, and its OpenMP runtime must not obey OMP_PROC_BIND and bind the caller.
WITHHELD = {"lib": "dlopen", "libgomp": "getenv"}
COMMON_LICENSES = Path("/usr/share/common-licenses")
NOTICE = """\
The folder above holds libraries from the Debian packages below, whose licences are here.
They are stripped, and their files and symbols are renamed by scripts/wheel/bundle.py in hone's
source; `make wheel` there bundles other builds of them. Debian has the source of each:
`apt-get source NAME=VERSION`.

"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_libraries(file: Path) -> dict[str, Path]:
    """By the name that each is asked for with."""
    found = re.findall(r"^\t(\S+) => (/.*) \(0x", run("ldd", file), re.MULTILINE)
    return {name: Path(path) for name, path in found if not BASE.match(name)}


def private_name(library: str) -> str:
    return "libhone-" + library.removeprefix("lib")


def symbols(files: Iterable[Path], kind: str) -> set[str]:
    """With @VERSION, where they have one."""
    return set(run("nm", "--dynamic", "--format=just-symbols", kind, *files).split())


def own_symbols(libraries: Iterable[Path], users: Iterable[Path]) -> set[str]:
    """Without the instances of templates that some file takes from the C++ library."""
    defined = {name.partition("@")[0] for name in symbols(libraries, "--defined-only")}
    imports = (name.partition("@") for name in symbols(users, "--undefined-only"))
    return defined - {name for name, _, version in imports if version.startswith(("GLIBC", "CXX"))}


def rename(file: Path, libraries: Iterable[str], names: Iterable[str]) -> None:
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{name} {PREFIX}{name}\n" for name in sorted(names))
        table.flush()
        run("patchelf", "--rename-dynamic-symbols", table.name, file)
    changes = [word for old in libraries for word in ("--replace-needed", old, private_name(old))]
    run("patchelf", *changes, file)
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", file)


def copy_library(name: str, source: Path, folder: Path) -> Path:
    copy = folder / private_name(name)
    run("strip", "--strip-unneeded", "-o", copy, source)
    run("patchelf", "--set-soname", copy.name, copy)
    return copy


def withhold_functions(name: str, copy: Path) -> set[str]:
    functions = {function for start, function in WITHHELD.items() if name.startswith(start)}
    for function in functions:
        run("patchelf", "--clear-symbol-version", function, copy)
    return functions


def package_of(library: Path) -> str:
    """dpkg may know a file under /lib that is really under /usr/lib."""
    real = library.resolve()
    return run("dpkg-query", "--search", f"*/{real.parent.name}/{real.name}").partition(": ")[0]


def copy_notices(libraries: dict[str, Path], folder: Path) -> None:
    folder.mkdir()
    rows = []
    for name, path in sorted(libraries.items()):
        fields = "${Package} ${source:Package} ${source:Version}"
        package, source, version = run("dpkg-query", "-W", "-f", fields, package_of(path)).split()
        rows.append(f"{private_name(name)}: {source} {version}\n")
        notice = Path("/usr/share/doc", package, "copyright").read_text(encoding="utf-8")
        (folder / f"{source}.txt").write_text(notice, encoding="utf-8")
        for license in COMMON_LICENSES.iterdir():
            if re.search(rf"{re.escape(str(license))}(?![-\w]|\.\d)", notice):
                shutil.copyfile(license, folder / license.name)
    (folder / "README.txt").write_text(NOTICE + "".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds libhone.so and the hone command")
    folder = parser.parse_args().folder
    ours = [folder / "libhone.so", folder / "hone"]
    libraries = needed_libraries(ours[0])
    names = own_symbols(libraries.values(), [*ours, *libraries.values()])
    for name, source in libraries.items():
        copy = copy_library(name, source, folder)
        rename(copy, libraries, names | withhold_functions(name, copy))
    for file in ours:
        rename(file, libraries, names)
    copy_notices(libraries, folder / "licenses")


if __name__ == "__main__":
    main()
