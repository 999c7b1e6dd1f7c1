"""hone.Model, which is also a compiled folder's own loader."""

import array
import copy
import gc
import json
import os
import pickle
import runpy
import shutil
import subprocess
import threading
import tracemalloc
from pathlib import Path

import hone
import numpy as np
import pytest
from onnx_text import parse

X = np.arange(12, dtype="f4").reshape(3, 4)
BIAS = np.array([1, 2, 3, 4], "f4")

# Doubles two floats, with only what the first release's libraries and manifests have.
FIRST_LIBRARY = """
typedef struct { float *data; int dtype, rank; long shape[8]; } tensor;
static float y[2];
void *old_open(const char *path) { return y; }
void old_close(void *handle) {}
const char *old_error(void *handle) { return ""; }
int old_run(void *handle, const tensor *in, tensor *out) {
    y[0] = 2 * in->data[0], y[1] = 2 * in->data[1];
    *out = (tensor){y, 1, 1, {2}};
    return 0;
}
"""
FIRST_MANIFEST = {
    "format": 1,
    "name": "old",
    "library": "libold.so",
    "weights": "old.weights",
    "target": {"name": "portable"},
    "threads": 1,
    "inputs": [{"name": "x", "dtype": "f32", "shape": [2]}],
    "outputs": [{"name": "y", "dtype": "f32", "shape": [2]}],
    "kernels": [],
}


def build(folder, operator, bias):
    graph = f"""(float[n,4] x) => (float[n,4] y, float[n,4] same) {{
        y = {operator}(x, bias) same = Identity(x) }}"""
    hone.compile(parse(graph, bias=bias), output=folder, threads=1, quiet=True).close()
    return folder


@pytest.fixture(scope="module")
def adder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("adder"), "Add", BIAS)


@pytest.fixture(scope="module")
def multiplier(tmp_path_factory):
    return build(tmp_path_factory.mktemp("multiplier"), "Mul", -BIAS)


@pytest.fixture(scope="module")
def summer():
    graph = "(float[n] x, int64 times) => (float total) { total = ReduceSum<keepdims=0>(x) }"
    return hone.compile(parse(graph), threads=1, quiet=True)


def replace(folder, source):
    """As a compile does, with new files under the old names."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder, copy_function=shutil.copy)


def resources():
    gc.collect()
    return len(os.listdir("/proc/self/fd")), Path("/proc/self/maps").read_text().count("/out/")


class Exporter:
    """Has DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def misaligned(x):
    return np.frombuffer(b"?" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        misaligned,
        np.asfortranarray,
        np.ndarray.tolist,
        memoryview,
        Exporter,
        lambda x: Exporter(np.asfortranarray(x)),
        lambda x: x.astype(">f4"),
        lambda x: x.repeat(2, 1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.view(np.recarray),
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
)
def test_any_form_of_array_goes_in(adder, form):
    outputs = hone.load(adder)(form(X))
    np.testing.assert_array_equal(outputs["y"], X + BIAS)
    np.testing.assert_array_equal(outputs["same"], X)


@pytest.mark.parametrize(
    "form", [np.asarray, read_only, memoryview, Exporter, lambda x: array.array("f", x.tobytes())]
)
def test_dense_inputs_are_not_copied(summer, form):
    given = form(np.ones(1 << 18, "f4"))
    tracemalloc.start()
    total = summer(given, 1)["total"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 1 << 18
    assert peak < 1 << 17


def test_outputs_are_the_callers_own(adder):
    model = hone.load(adder)
    inputs = [X, X + 1, X[:1], X[:0], np.tile(X, (5000, 1)), X]
    results = [model(x) for x in inputs]
    model.close()
    for x, outputs in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(outputs["y"], x + BIAS)
        np.testing.assert_array_equal(outputs["same"], x)
        assert all(y.flags.owndata and y.flags.writeable for y in outputs.values())


def test_inputs_go_in_order_or_by_name(summer):
    for ordered, named in [
        (([1, 2], 0), {}),
        (([1, 2],), {"times": 0}),
        ((), {"x": [1, 2], "times": 0}),
        ((), {"times": 0, "x": [1, 2]}),
    ]:
        assert summer(*ordered, **named) == {"total": 3}
    assert summer.run([[1, 2], 0]) == [3]
    for ordered, named in [((), {}), ((X, 0, 0), {}), ((X,), {"x": X}), ((), {"x": X, "t": 0})]:
        with pytest.raises(TypeError, match=r"the inputs are \['x', 'times'\]"):
            summer(*ordered, **named)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (X.astype("f8"), TypeError, "must be float32, not float64"),
        (X.view("i4"), TypeError, "must be float32, not int32"),
        (Exporter(X.astype("f8")), TypeError, "must be float32, not float64"),
        (X[0], ValueError, r"must have shape \['n', 4\], not \[4\]"),
        (X.T.copy(), ValueError, r"must be f32\[n,4\], not f32\[4,3\]"),
    ],
)
def test_a_bad_input_is_refused_after_good_ones(adder, given, error, message):
    model = hone.load(adder)
    model(X)
    with pytest.raises(error, match=f"input 'x' {message}"):
        model(given)
    np.testing.assert_array_equal(model(X)["y"], X + BIAS)


def test_threads_share_a_model(adder):
    model, right = hone.load(adder), []

    def work(rows):
        x = np.full((rows, 4), rows, "f4")
        right.append(all((model(x)["y"] == x + BIAS).all() for _ in range(300)))

    threads = [threading.Thread(target=work, args=(rows,)) for rows in (1, 7, 300, 2000)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 4


@pytest.mark.parametrize("own_loader", [False, True])
def test_a_recompile_changes_only_new_models(adder, own_loader):
    replace("out", adder)
    new = runpy.run_path("out/model.py")["Model"] if own_loader else lambda: hone.load("out")
    old = new()
    build("out", "Mul", -BIAS)
    np.testing.assert_array_equal(new()(X)["y"], X * -BIAS)
    for model in old, copy.copy(old):
        np.testing.assert_array_equal(model(X)["y"], X + BIAS)


def test_a_model_and_its_copies_outlive_the_folder(adder):
    replace("out", adder)
    model = hone.load("out")
    shutil.rmtree("out")
    other = copy.deepcopy(model)
    np.testing.assert_array_equal(model(X)["y"], X + BIAS)
    model.close()
    np.testing.assert_array_equal(other(X)["y"], X + BIAS)


def test_models_leave_nothing_behind(adder, multiplier):
    before, closed = resources(), []
    for source, wanted in [(adder, X + BIAS), (multiplier, X * -BIAS)] * 10:
        replace("out", source)
        np.testing.assert_array_equal(hone.load("out")(X)["y"], wanted)
        with hone.load("out") as model:
            closed.append(model)
    assert resources() == before


def test_models_of_one_folder_share_a_descriptor(adder):
    first = hone.load(adder)
    before = resources()[0]
    others = [hone.load(first.folder) for _ in range(20)]
    assert resources()[0] == before
    np.testing.assert_array_equal(others[-1](X)["y"], X + BIAS)


def test_threads_are_chosen_at_run_time(adder):
    model, x = hone.Model(folder=adder, threads=3), np.tile(X, (20000, 1))
    assert model.target == model.manifest["target"]["name"]
    assert (model.threads, copy.copy(model).threads, hone.load(adder).threads) == (3, 3, 1)
    for count in 2, 5, 1:
        model.threads = count
        assert model.threads == count
        np.testing.assert_array_equal(model(x)["y"], x + BIAS)
    for count in 0, -1, 2**32 + 1:
        with pytest.raises(ValueError, match="threads must be"):
            model.threads = count
    assert model.threads == 1


def test_embedded_weights_need_no_file():
    graph = "(float[n,4] x) => (float[n,4] y) { y = MatMul(x, w) }"
    weights = np.arange(16, dtype="f4").reshape(4, 4)
    hone.compile(parse(graph, w=weights), output="out", threads=1, embed_weights=True, quiet=True)
    Path("out/model.weights").unlink(missing_ok=True)
    np.testing.assert_array_equal(hone.load("out")(X)["y"], X @ weights)


def test_a_closed_model_says_so(adder):
    with hone.load(adder) as model:
        assert repr(model) == f"<Model (x: f32[n,4]) -> (y: f32[n,4], same: f32[n,4]) from {adder}>"
    assert "closed" in repr(model)
    for use in lambda: model(X), lambda: model.seed(1), lambda: copy.copy(model):
        with pytest.raises(RuntimeError, match="the model is closed"):
            use()


def test_pickling_is_refused(adder):
    with pytest.raises(TypeError, match="open or compile it again"):
        pickle.dumps(hone.load(adder))


def test_a_folder_of_the_first_release_opens():
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-olibold.so"],
        input=FIRST_LIBRARY.encode(),
        check=True,
    )
    Path("old.weights").touch()
    Path("manifest.json").write_text(json.dumps(FIRST_MANIFEST))
    model = hone.Model(folder=".", seed=1, threads=1)
    assert model([1, 3])["y"].tolist() == [2, 6]
    assert (model.threads, model.target) == (1, "portable")
    with pytest.raises(ValueError, match="compile it again to choose them"):
        model.threads = 2
    Path("manifest.json").write_text(json.dumps(FIRST_MANIFEST | {"format": 2}))
    with pytest.raises(RuntimeError, match="format 2, not 1"):
        hone.Model(folder=".")
