"""What a new user does first, with each way to install."""

import os
import re
import signal
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def assert_the_readme_works(scripts):
    (lines,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    checks = """
np.testing.assert_array_equal(min_plus(a=a, b=b)["y"], (a[:, :, None] + b).min(axis=1))
np.testing.assert_allclose(hone.einsum("ik,kj->ij", a, b), a @ b, rtol=1e-4)
assert len(hone.best()) == 1
"""
    run(scripts / "python", "-W", "error", "-c", lines + checks)
    version = run(
        scripts / "python", "-c", "import importlib.metadata as m; print(m.version('hone'))"
    )
    assert run(scripts / "hone", "--version") == f"hone {version}"
    assert run(scripts / "python", "-m", "hone", "--version") == f"hone {version}"


def test_the_wheel_runs_the_readme(scripts):
    assert_the_readme_works(scripts)


def test_the_wheel_needs_only_numpy(scripts):
    listed = run(scripts / "python", "-m", "pip", "freeze").splitlines()
    assert {re.match(r"\w+", line)[0] for line in listed} == {"hone", "numpy"}


def test_the_wheel_is_typed_and_has_a_notice_for_each_library(wheel):
    assert "-py3-none-manylinux_" in wheel.name
    package = zipfile.Path(wheel, "hone/")
    assert (package / "py.typed").exists()
    notices = package / "_native" / "licenses"
    sources = dict(re.findall(r"^(lib\S+): (\S+) ", (notices / "README.txt").read_text(), re.M))
    files = {file.name for file in (package / "_native").iterdir()}
    assert files == {*sources, "hone", "libhone.so", "licenses"}
    assert all((notices / f"{source}.txt").read_bytes() for source in sources.values())


def repository_of_the_sdist(folder):
    """This checkout need not be a repository, and a file that the sdist lacks will show."""
    python = Path(os.environ["WHEEL_TOOLS"], "python")
    run(python, "-B", "-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=ROOT)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(folder)
    repository = folder / sdist.name.removesuffix(".tar.gz")
    (repository / "PKG-INFO").unlink()
    (repository / "build" / "api").mkdir(parents=True)
    (repository / "build" / "api" / "handle.d").write_text("$(error the user's build/ was read)")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "--quiet"], ["add", "--force", "."], ["commit", "--message", "hone"]):
        run(*git, *step)
    return repository


def test_an_installation_from_a_git_url_runs_the_readme(new_environment, tmp_path_factory):
    repository = repository_of_the_sdist(tmp_path_factory.mktemp("source"))
    scripts = new_environment()
    run(scripts / "python", "-m", "pip", "install", f"git+{repository.as_uri()}")
    assert_the_readme_works(scripts)


@pytest.mark.parametrize("source", [ROOT, ROOT / "python"], ids=["root", "python"])
def test_missing_system_packages_are_named_with_the_remedy(scripts, source, monkeypatch, tmp_path):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    monkeypatch.delenv("PKG_CONFIG_PATH", raising=False)
    command = [scripts / "python", "-m", "pip", "wheel", "--no-deps", source]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert "glib-2.0" in result.stderr and "Run `make setup`" in result.stderr


@pytest.fixture(params=["script", "link", "module"])
def command(request, scripts, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(scripts / "hone")
    module = [scripts / "python", "-m", "hone"]
    return {"script": [scripts / "hone"], "link": [link], "module": module}[request.param]


def test_the_command_keeps_its_exit_statuses(command):
    assert subprocess.run([*command, "tune"]).returncode == 2
    assert subprocess.run([*command, "compile", "missing.onnx", "-o", "out"]).returncode == 1


def test_the_command_ends_quietly_when_its_reader_has(command):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*command, "manual"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_the_command_stops_at_an_interrupt(command):
    job = [*command, "tune", "dense m=64 n=64 k=64", "--time", "1m"]
    with subprocess.Popen(job, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130


def test_the_command_is_found_in_a_target_folder(scripts, wheel):
    run(scripts / "python", "-m", "pip", "install", "--no-deps", "--target", "here", wheel)
    assert run("here/bin/hone", "--version").startswith("hone ")
