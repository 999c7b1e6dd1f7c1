"""The wheel's libraries, the system's copies of them and the system's settings leave each other
alone. This machine has those copies, since it built the wheel."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

# What PEP 600's systems all have, even without a desktop.
BASE = re.compile(r"(ld-linux.*|libc|libm|libdl|libpthread|libgcc_s|libstdc\+\+|libz)\.so")
SYSTEM_COPIES = [
    "libxgboost.so.0",
    "libgomp.so.1",
    "libgio-2.0.so.0",
    "libsqlite3.so.0",
    "libssl.so.3",
    "libhwloc.so.15",
    "libjansson.so.4",
]
# Long enough to train the search's trees.
USE_HONE = """
import hone
hone.target()
search = hone.Search({"A": list(range(30)), "B": list(range(30))})
for _ in range(60):
    trial = search.ask()
    search.tell(trial, 1 + trial["A"] + trial["B"])
"""
USE_COPIES = f"""
import ctypes
copies = [ctypes.CDLL(name, ctypes.RTLD_GLOBAL) for name in {SYSTEM_COPIES}]
assert copies[0].XGBoosterCreate(None, 0, ctypes.byref(ctypes.c_void_p())) == 0
"""


def quietly(*command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def loader_log(topic, *command, **variables):
    quietly(*command, LD_DEBUG=topic, LD_DEBUG_OUTPUT="loader", **variables)
    return "".join(file.read_text() for file in Path().glob("loader.*"))


def is_carried(path):
    return "/hone/_native/" in path


def is_base(path):
    return BASE.match(Path(path).name)


@pytest.mark.parametrize("caller", ["command", "package"])
def test_nothing_but_the_base_is_loaded_from_outside(scripts, caller, tmp_path):
    (tmp_path / "hwloc_stray.so").write_text("a plug-in")
    command = ["hone", "target"] if caller == "command" else ["python", "-c", USE_HONE]
    log = loader_log("files", scripts / command[0], *command[1:], HWLOC_PLUGINS_PATH=str(tmp_path))
    pairs = re.findall(r"file=(.*) \[0\];  (?:needed|dynamically loaded) by (.*) \[0\]\n", log)
    wanted = {name for name, user in pairs if is_carried(user) and not is_base(name)}
    carried = {
        Path(path).name for path in re.findall("calling init: (.*)", log) if is_carried(path)
    }
    assert any("xgboost" in name for name in wanted)
    assert wanted <= carried


@pytest.mark.parametrize(
    "program", [USE_COPIES + USE_HONE, USE_HONE + USE_COPIES], ids=["copies first", "hone first"]
)
def test_no_symbol_is_shared_with_other_copies(scripts, program):
    python = str(scripts / "python")
    log = loader_log("bindings", python, "-c", program, LD_BIND_NOW="1")
    bindings = re.findall(r"binding file (.*) \[0\] to (.*) \[0\]: \w+ symbol `(.*?)'(.*)", log)
    assert any(name.endswith("XGBoosterUpdateOneIter") for _, _, name, _ in bindings)
    crossing = [
        (user, owner, name)
        for user, owner, name, version in bindings
        if is_carried(user) != is_carried(owner)
        # Any library may stand in for one of the base, as a program does for `environ`.
        and not (is_base(owner) or re.search("GLIBC|CXXABI", version))
    ]
    assert crossing == []


@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_the_carried_openmp_binds_no_thread(scripts, binding):
    program = USE_HONE + "import os; print(sorted(os.sched_getaffinity(0)))"
    cpus = quietly(scripts / "python", "-c", program, **binding)
    assert json.loads(cpus) == sorted(os.sched_getaffinity(0))
    target = [scripts / "hone", "target", "--json"]
    assert json.loads(quietly(*target, **binding))["cores"] == json.loads(quietly(*target))["cores"]


def test_the_systems_openssl_configuration_is_ignored(scripts):
    Path("openssl.cnf").write_text(
        "openssl_conf = main\n[main]\nalg_section = algorithms\n"
        "[algorithms]\ndefault_properties = fips=yes\n"
    )
    quietly(scripts / "hone", "pool", "init", "pool", OPENSSL_CONF="openssl.cnf")
    assert "BEGIN CERTIFICATE" in Path("pool/server.crt").read_text()
