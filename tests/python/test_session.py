"""hone.InferenceSession, against NumPy. peers/ compares it with ONNX Runtime's."""

import queue
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hone
import numpy as np
import onnx
import pytest
from hone.session import NodeArg
from onnx_text import parse

X = np.arange(6, dtype="f4").reshape(2, 3)
SCALE = np.array([1, 2, 3], "f4")


def scaler():
    graph = """(float[n,3] x, int64[m] at, float[3] scale) => (float[n,3] y, float[] picked) {
        y = Mul(x, scale) picked = Gather(x, at) }"""
    model = parse(graph, scale=SCALE)
    onnx.helper.set_model_props(model, {"character": "一\n二"})
    return model


def open_session(model, **keywords):
    options = hone.SessionOptions()
    options.intra_op_num_threads = 1
    return hone.InferenceSession(model, options, **keywords)


@pytest.fixture(scope="module")
def session():
    return open_session(scaler().SerializeToString(), providers=["X"], disabled_optimizers=[])


def test_it_describes_the_model(session):
    assert session.get_inputs() == [
        NodeArg("x", "tensor(float)", ["n", 3]),
        NodeArg("at", "tensor(int64)", ["m"]),
    ]
    assert [arg.shape for arg in session.get_outputs()] == [["n", 3], ["m", 3]]
    assert session.get_overridable_initializers() == [NodeArg("scale", "tensor(float)", [3])]
    assert session.get_modelmeta().custom_metadata_map == {"character": "一\n二"}
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_session_options().intra_op_num_threads == 1


@pytest.mark.parametrize("names", [None, [], ["picked"], ("picked", "y"), ["y", "picked"]])
def test_it_gives_the_outputs_asked_for(session, names):
    wanted = {"y": X * SCALE, "picked": X[[1]]}
    found = session.run(names, {"at": [1], "x": X})
    assert isinstance(found, list)
    np.testing.assert_equal(found, [wanted[name] for name in names or wanted])


def test_an_initializer_may_be_overridden(session):
    np.testing.assert_equal(session.run(["y"], {"x": X, "at": [0], "scale": -SCALE}), [X * -SCALE])
    np.testing.assert_equal(session.run(["y"], {"x": X, "at": [0]}), [X * SCALE])


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"x": X}, r"lacks the inputs \['at'\]"),
        (None, {"x": X, "at": [0], "z": X}, "there is no input 'z'"),
        (["z"], {"x": X, "at": [0]}, "there is no output 'z'"),
        ("picked", {"x": X, "at": [0]}, "as a list"),
        (None, {"x": X.astype("f8"), "at": [0]}, "input 'x' must be float32"),
        (None, {"x": X.T, "at": [0]}, r"input 'x' must be f32\[n,3\]"),
        (None, {"x": X, "at": [[0], [0, 1]]}, "input 'at'"),
        (None, {"x": X, "at": [2]}, "Gather.*out of range"),
    ],
)
def test_a_bad_call_is_refused_without_compiling(session, monkeypatch, names, feed, message):
    monkeypatch.delattr(hone._compile, "compile")
    with pytest.raises(hone.Error, match=message):
        session.run(names, feed)


def test_what_hone_lacks_is_refused(session):
    with pytest.raises(hone.UnsupportedError, match="IO binding; use run"):
        session.io_binding()
    with pytest.raises(hone.Error, match="terminate"):
        session.run(None, {"x": X, "at": [0]}, types.SimpleNamespace(terminate=True))
    with pytest.raises(hone.UnsupportedError, match="string"):
        open_session(
            parse("(string[1] x) => (string[1] y) { y = Identity(x) }").SerializeToString()
        )
    listing = parse("(float[2] x) => () { y = SequenceConstruct(x) }")
    listing.graph.output.append(onnx.helper.make_tensor_sequence_value_info("y", 1, None))
    with pytest.raises(hone.UnsupportedError, match="sequence"):
        open_session(listing.SerializeToString())
    with pytest.raises(hone.InputError):
        open_session(b"no model")
    with pytest.raises(hone.Error, match=r"absent\.onnx"):
        open_session("absent.onnx")


def test_runs_overlap(session):
    """Each converts its input inside the run, and waits there for the others."""
    barrier = threading.Barrier(3)

    class Waiting:
        dtype = X.dtype

        def __init__(self, array):
            self.array = array

        def __array__(self, *_, **__):
            barrier.wait(60)
            return self.array

    def work(k):
        return session.run(["y"], {"x": Waiting(X + k), "at": [0]})[0]

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(list(pool.map(work, range(9))), [(X + k) * SCALE for k in range(9)])


def test_run_async_calls_back(session):
    answers = queue.Queue()
    session.run_async(["y"], {"x": X, "at": [0]}, lambda *answer: answers.put(answer), 7)
    np.testing.assert_equal(answers.get(timeout=60), ([X * SCALE], 7, ""))
    session.run_async(["y"], {"x": X, "at": [9]}, lambda *answer: answers.put(answer), 7)
    assert "out of range" in answers.get(timeout=60)[2]


def test_a_later_build_needs_the_same_file():
    onnx.save(scaler(), "m.onnx")
    session = open_session(Path("m.onnx"))
    onnx.save(parse("(float[2] x) => (float[2] y) { y = Neg(x) }"), "m.onnx")
    np.testing.assert_equal(session.run(["y"], {"x": X, "at": [0]}), [X * SCALE])
    with pytest.raises(hone.FileError, match="has changed"):
        session.run(["y"], {"x": X, "at": [0], "scale": SCALE})
