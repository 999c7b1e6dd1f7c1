"""Keeps every test away from the user's records and working directory."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """One for all tests, so that the runtime is built once. $HONE_CACHE keeps it between runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "HONE_CACHE", os.environ.get("HONE_CACHE") or str(tmp_path_factory.mktemp("cache"))
        )
        # Tests change directory, and start other interpreters.
        paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        patch.setenv("PYTHONPATH", os.pathsep.join(os.path.abspath(path) for path in paths if path))
        yield


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """The working directory, where hone.db goes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HONE_DB", raising=False)
