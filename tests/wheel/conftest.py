"""Installations in new environments. `make check-wheel` builds the wheel and sets the variables."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """The working directory of a user who knows nothing of the checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HONE_CACHE", str(tmp_path / "cache"))
    for name in ("HONE_LIBRARY", "PYTHONPATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    """Gives the folder of its scripts, whose path has characters that patterns treat specially."""

    def make():
        folder = tmp_path_factory.mktemp("environment") / "a [b] {c,d}"
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        return folder / "bin"

    return make


@pytest.fixture(scope="session")
def wheel():
    (file,) = Path(os.environ["WHEELS"]).glob("*.whl")
    return file


@pytest.fixture(scope="session")
def scripts(new_environment, wheel):
    """Of an environment that has the wheel."""
    folder = new_environment()
    subprocess.run([folder / "python", "-I", "-m", "pip", "install", "--quiet", wheel], check=True)
    return folder
