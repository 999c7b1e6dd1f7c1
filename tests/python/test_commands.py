"""The commands as functions: keywords, answers, errors, progress and Ctrl-C."""

import datetime
import importlib
import inspect
import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import hone
import numpy as np
import pytest
from hone import _options

WORKLOAD = "softmax m=4 n=8"

# A job that is quick, but has no end of settings. Each run notes its process.
JOB = """#!/bin/sh
#pragma hone command wait
#pragma hone knob N = 1..1000
#pragma hone minimize cost
echo $$ >> pids
[ "$(wc -l < pids)" -gt "${RUNS_BEFORE_HANGING:-1000}" ] && touch hanging && sleep 600
echo "cost=$N" >> "$HONE_METRICS"
"""


@pytest.fixture
def job():
    Path("job.sh").write_text(JOB)
    Path("job.sh").chmod(0o755)
    return Path("job.sh")


def python(code, **options):
    return subprocess.Popen([sys.executable, "-c", code], **options)


def test_importing_loads_neither_numpy_nor_the_library():
    code = """if True:
        import sys, hone
        assert "numpy" not in sys.modules and "libhone" not in open("/proc/self/maps").read()
        try:
            hone.target()
        except hone.FileError as error:
            assert "HONE_LIBRARY" in str(error)
            sys.exit(7)"""
    assert python(code, env={**os.environ, "HONE_LIBRARY": "./none.so"}).wait() == 7


def test_every_public_name_is_there():
    for module in ("errors", "_commands", "_compile", "_formula", "_models", "_search"):
        for name in importlib.import_module(f"hone.{module}").__all__:
            assert callable(getattr(hone, name)) and name in dir(hone)
    printed = subprocess.check_output([os.environ["HONE"], "--version"], text=True)
    assert printed.split() == ["hone", hone.__version__]
    assert "max_error: Round a model's layers" in inspect.getdoc(hone.tune)


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({"time": 90, "trials": np.int64(3), "seed": None}, "time=90 trials=3"),
        ({"time": datetime.timedelta(minutes=1, milliseconds=500)}, "time=60.5s"),
        ({"time": "1h30m", "max_error": 1e-05}, "time=1h30m max-error=1e-05"),
        ({"threads": [1, 2], "db": Path("a/b.db")}, "threads=1,2 db=a/b.db"),
        ({"threads": range(1, 3), "target": ("a", "b")}, "threads=1,2 target=a target=b"),
        ({"dim": {"seq": [16, 64], "n": 1}}, "dim=seq=16,64 dim=n=1"),
        ({"shape": {"x": (1, 3), 1: ()}, "size": "N=5"}, "shape=x=1x3 shape=1= size=N=5"),
        ({"dtype": {"a": np.uint8, "b": "i32"}}, "dtype=a=u8 dtype=b=i32"),
        ({"op": {"a.B": Path("b.c")}, "define": ["A", {"B": 2}]}, "op=a.B=b.c define=A define=B=2"),
        ({"try_": [{"A": 1, "B": "x"}, "A=2"]}, "try=A=1,B=x try=A=2"),
    ],
)
def test_values_are_spelt_as_on_the_command_line(keywords, options):
    assert " ".join(map("=".join, _options.spell("tune", keywords))) == options


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: hone.tune(WORKLOAD, tme=1), hone.UsageError, "'tme'; this call takes: time"),
        (lambda: hone.tune(WORKLOAD, time=-1), hone.UsageError, "takes a time"),
        (lambda: hone.tune(WORKLOAD, time=[1, 2]), hone.UsageError, "takes one value"),
        (lambda: hone.tune(WORKLOAD, db=object()), hone.UsageError, "of type object"),
        (lambda: hone.tune(), hone.UsageError, "give an input"),
        (lambda: hone.tasks(WORKLOAD + "\0"), hone.UsageError, "null character"),
        (lambda: hone.tasks(np.ones(3)), hone.UsageError, "not ndarray"),
        (lambda: hone.tasks("dense m=1"), hone.InputError, "dense m=1"),
        (lambda: hone.compile(WORKLOAD, strict="no"), hone.UsageError, "True or False"),
        (lambda: hone.compile(b"\x08\x07\x12"), hone.InputError, "^model.onnx: "),
        (lambda: hone.import_records("none.jsonl"), hone.FileError, "none.jsonl"),
        (lambda: hone.best(db="."), hone.DatabaseError, "a folder"),
    ],
)
def test_errors_are_exceptions(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_the_records_are_those_of_the_command(job, capfd):
    summary = hone.tune(job, trials=4, threads=1, try_={"N": 77})
    assert capfd.readouterr() == ("", "")
    printed = subprocess.check_output([os.environ["HONE"], "trials", "--json"])
    trials = hone.trials([job], since=datetime.datetime.now() - datetime.timedelta(hours=1))
    assert trials == json.loads(printed) and len(trials) == summary["trials"] == 4
    assert {"N": 77} in [trial["knobs"] for trial in trials]
    assert hone.best()[0]["knobs"] == hone.best_knobs(job, threads=1)["knobs"] == {"N": 1}
    assert [row["status"] for row in hone.jobs()] == ["done"]
    assert len(hone.explain(job)) == len(hone.tasks(job)) == 1 and hone.plans() == []
    assert "<html" in Path(hone.report()["output"]).read_text()
    hone.export(output=Path("all.jsonl"))
    assert hone.import_records("all.jsonl", db="other.db")["trials"] == 4
    assert isinstance(hone.diff("hone.db", Path("other.db")), dict)
    assert hone.prune(keep=1, dry_run=True)["removed"] > 0 and len(hone.trials()) == 4


def test_a_failed_check_keeps_its_answer():
    model = hone.compile(WORKLOAD, threads=1)
    np.savez("in.npz", x=np.zeros((4, 8), np.float32))
    np.savez("right.npz", y=np.full((4, 8), 1 / 8, np.float32))
    np.savez("wrong.npz", y=np.ones((4, 8), np.float32))
    hone.check(model, inputs="in.npz", expected="right.npz")
    with pytest.raises(hone.Error) as failure:
        hone.check(model, inputs="in.npz", expected="wrong.npz")
    assert failure.value.result["outputs"][0]["error"] == pytest.approx(7 / 8)


def test_ctrl_c_keeps_the_trials_and_leaves_no_process(job, monkeypatch):
    def interrupt():
        while not Path("hanging").exists():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setenv("RUNS_BEFORE_HANGING", "30")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as interruption:
        hone.tune(job, time="1h", threads=1, search="random")
    signal.signal(signal.SIGINT, handler)
    assert len(hone.trials()) == interruption.value.result["trials"] > 0
    assert hone.jobs()[0]["status"] == "interrupted"
    assert not any(Path("/proc", pid).exists() for pid in Path("pids").read_text().split())


def test_progress_shows_in_a_terminal_and_is_erased(job):
    ours, theirs = pty.openpty()
    code = "import hone; hone.tune('job.sh', time=1, threads=1)"
    child = python(code, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert child.wait() == 0
    assert b"\r[#" in shown and b" left, " in shown and shown.endswith(b"\r\033[K")


def test_notices_go_to_stderr_unless_quiet(capsys):
    hone.compile(WORKLOAD, threads=1, db="slip.db")
    assert "slip.db does not exist" in capsys.readouterr().err
    hone.compile(WORKLOAD, threads=1, db="slip.db", quiet=True)
    assert capsys.readouterr().err == ""
