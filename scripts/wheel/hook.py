"""Hatchling's hook: builds libhone and the command with make, and adds them to the package."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MISSING = """
hone cannot be built: it needs make, a C compiler and the development files of its libraries, and
some are missing. pip installs none of them. Run `make setup` (or scripts/setup.sh) in a clone of
hone, and then pip again; or install a wheel from `make wheel`, which carries the libraries.
"""


def build(root: str, folder: Path) -> Path:
    """Builds from nothing, so that the checkout's own build/ is neither read nor written."""
    make = ["make", "--silent", "-C", root, f"BUILD={folder}"]
    if not shutil.which("make") or subprocess.run([*make, "dependencies"]).returncode:
        raise SystemExit(MISSING)
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    environment = {"CFLAGS": "-O2", **os.environ}
    if subprocess.run([*make, jobs, "python-native"], env=environment).returncode:
        raise SystemExit("hone cannot be built: make failed, with the errors above")
    return folder / "python" / "linked"


def install_in_place(built: Path, package: Path) -> None:
    """For an editable installation, where no launcher could find the package."""
    native = package / "_native"
    shutil.rmtree(native, ignore_errors=True)
    shutil.move(built / "_native", native)
    (built / "hone").write_text(f'#!/bin/sh\nexec {shlex.quote(str(native / "hone"))} "$@"\n')


class NativeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._work = tempfile.TemporaryDirectory(prefix="hone-build-")
        # `make wheel` has built these files already, and bundled their libraries.
        built = Path(os.environ.get("HONE_BUNDLE") or build(self.root, Path(self._work.name)))
        if version == "editable":
            install_in_place(built, Path(self.root, "python", "hone"))
        else:
            build_data["force_include"][str(built / "_native")] = "hone/_native"
        build_data["shared_scripts"][str(built / "hone")] = "hone"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._work.cleanup()
