"""Holds libraries for several targets and thread counts to NumPy.

Usage: fleet.py GROUP, in an empty folder, with $HONE set.
"""

import ctypes
import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex

RANDOM = np.random.default_rng(0)
CPUS = sorted(os.sched_getaffinity(0))


def normal(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype("f4")


def run(*command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise ValueError(done.stderr or f"status {done.returncode}")
    return done.stdout


def hone(*arguments, **variables):
    return json.loads(run(os.environ["HONE"], *arguments, "--json", **variables))


def save(inputs, outputs, body, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g ({inputs}) => () {{ {body} }}'
    )
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs.split()))
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, "m.onnx")


def load(folder, **options):
    return runpy.run_path(f"{folder}/model.py")["Model"](**options)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def save_layer():
    """Returns its reference."""
    w = normal(48, 48, scale=0.2)
    save("float[200,48] x", "y", "t = MatMul(x, w) y = Tanh(t)", w=w)
    return lambda x: np.tanh(x.astype("f8") @ w)


def processors():
    reference, x = save_layer(), normal(200, 48)
    x.tofile("x.f32")
    shutil.copy(Path(__file__).with_name("fleet.c.in"), "main.c")
    machines = [
        ("x86_64", "x86-64-v3,x86-64-v4", {"Haswell": "x86-64-v3", "Nehalem": None}),
        ("x86_64", "portable,x86-64-v4", {"Haswell": "portable"}),
        ("aarch64", "portable,aarch64", {"cortex-a53": "aarch64"}),
    ]
    for machine, targets, cpus in machines:
        triple = f"{machine}-linux-gnu"
        options = ["--target", targets, "--threads", "1,2", "--embed-weights", "-o", "out"]
        variants = hone("compile", "m.onnx", *options, CC=f"{triple}-gcc")["variants"]
        link = ["-Lout", "-lmodel", "-Wl,-rpath,out"]
        if "Nehalem" in cpus:
            run("make", "-sj2", "-C", "out", f"CC={triple}-gcc", "libmodel.a")
            link = ["-static", "out/libmodel.a", "-lm"]
        os.remove("out/model.weights")
        run(f"{triple}-gcc", "main.c", *link)
        for cpu, target in cpus.items():
            said = run(f"qemu-{machine}", "-cpu", cpu, "-L", f"/usr/{triple}", "./a.out")
            if not target:
                assert "this CPU lacks instructions" in said and "(avx2 fma)" in said, said
                continue
            taken = [variants[int(word)] for word in said.split()]
            assert [each["target"]["name"] for each in taken] == [target] * 3
            assert [each["threads"] for each in taken] == [1, 2, 2]
            for y in np.fromfile("y.f32", "f4").reshape(3, 200, 48):
                assert_allclose(y, reference(x), atol=1e-5)
        shutil.rmtree("out")
    own_design()


def own_design():
    """Its twin comes first by name, so only the processor's design can single it out."""
    own = hone("target")
    lines = [{"record": "target", "description": own | {"name": "0-twin"}}]
    Path("twin.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    hone("import", "twin.jsonl")
    targets = f"0-twin, portable,{own['name']},portable"
    assert len(hone("compile", "m.onnx", "--target", targets, "-o", "out")["variants"]) == 3
    bench = ["bench", "out", "--time", "0.01s", "--profile"]
    assert hone(*bench)["target"] == own["name"]
    forced = hone(*bench, HONE_ISA="portable")
    assert forced["target"] == "portable"
    assert all(row["seconds"] > 0 and row["steps"] == 1 for row in forced["profile"])


def convolve(x, w):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, w, optimize=True)


def thread_counts():
    """Every kind of step that keeps memory for each thread, on more threads and on fewer."""
    w1, w2, w3 = normal(32, 32, 3, 3, scale=0.1), normal(32, 32, 3, 3, scale=0.1), normal(32, 64)
    save(
        "float[1,32,96,96] image, float[1,3,rows,32] q, float[1,3,700,32] k, float[40,512,1] s,"
        "float[160,1,96] a, float[1,160,96] b",
        "picture attended spectrum distance noise",
        """c = Conv<pads = [1,1,1,1]>(image, w1) r = Relu(c) picture = Conv<pads = [1,1,1,1]>(r, w2)
        kt = Transpose<perm = [0,1,3,2]>(k) scores = MatMul(q, kt) p = Softmax<axis = -1>(scores)
        mixed = MatMul(p, k) attended = MatMul(mixed, w3)
        spectrum = DFT<axis = 1>(s)
        d = Sub(a, b) e = Abs(d) distance = ReduceMax<axes = [2], keepdims = 0>(e)
        noise = RandomUniform<shape = [3]>()""",
        w1=w1,
        w2=w2,
        w3=w3,
    )
    given = {"image": normal(1, 32, 96, 96), "k": normal(1, 3, 700, 32), "s": normal(40, 512, 1)}
    given |= {"a": normal(160, 1, 96), "b": normal(1, 160, 96)}
    queries, k = normal(1, 3, 90, 32, scale=0.3), given["k"].astype("f8")
    attended = softmax(queries @ k.swapaxes(2, 3)) @ k @ w3
    spectrum = np.fft.fft(given["s"][..., 0])
    wanted = {
        "picture": convolve(np.maximum(convolve(given["image"].astype("f8"), w1), 0), w2),
        "spectrum": np.stack([spectrum.real, spectrum.imag], -1),
        "distance": np.abs(given["a"] - given["b"]).max(2),
    }
    hone("compile", "m.onnx", "--dim", "rows=1,90", "--threads", "1,12", "-o", "out")
    model, steady = load("out", seed=5), load("out", seed=5, threads=1)
    for threads in [*range(1, 9), 13, 31, 64, 2, 1, 256]:
        model.threads = threads
        assert model.threads == threads
        for rows in (1, 90):
            found = model(q=queries[:, :, :rows], **given)
            for name, value in (wanted | {"attended": attended[:, :, :rows]}).items():
                assert_allclose(found[name], value, atol=3e-4, err_msg=f"{name} at {threads}")
            assert_array_equal(found["noise"], steady(q=queries[:, :, :1], **given)["noise"])


def helpers():
    """The states of this process's other threads."""
    tasks = [each for each in Path("/proc/self/task").iterdir() if each.name != str(os.getpid())]
    return [(task / "stat").read_text().rpartition(") ")[2][0] for task in tasks]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def manners():
    reference, x = save_layer(), normal(200, 48)
    hone("compile", "m.onnx", "--threads", "64", "-o", "out")
    assert "omp" not in run("readelf", "-d", "out/libmodel.so")

    def threads(*prefix, **variables):
        command = [*prefix, os.environ["HONE"], "bench", "out", "--time", "0.01s", "--json"]
        return json.loads(run(*command, **variables))["threads"]

    assert hone("target")["cores"] <= threads() <= len(CPUS)
    assert threads(OMP_NUM_THREADS="1") == threads(OMP_NUM_THREADS="1,8") == 1
    assert threads(OMP_NUM_THREADS="") == threads(OMP_NUM_THREADS="999") == threads()
    assert threads(OMP_PROC_BIND="true") == threads()
    np.savez("in.npz", x=x)
    np.savez("out.npz", y=reference(x))
    for policy in ("active", "passive"):
        check = ["check", "out", "--inputs", "in.npz", "--expected", "out.npz", "--threads", "3"]
        hone(*check, OMP_WAIT_POLICY=policy)
    assert threads("taskset", "-c", str(CPUS[0])) == 1
    assert hone("bench", "out", "--time", "0.01s", "--threads", "7")["threads"] == 7

    others = len(helpers())
    model = load("out", threads=5)
    assert len(helpers()) == others
    model(x)
    assert len(helpers()) == others + 4
    eventually(lambda: set(helpers()) == {"S"})
    assert_allclose(model(x)["y"], reference(x), atol=1e-5)
    model.close()
    eventually(lambda: len(helpers()) == others)
    calls_without_a_handle_share_no_helpers(others)


def calls_without_a_handle_share_no_helpers(others):
    hone("compile", "softmax m=512 n=256", "--threads", "1,2", "-o", "direct")
    library, failures = ctypes.CDLL("direct/libmodel.so"), []
    assert library.model_kernel0_scratch_bytes() == 0

    def call(x):
        y = np.empty_like(x)
        for _ in range(200):
            y[...] = 0
            library.model_kernel0_run((ctypes.c_void_p * 2)(x.ctypes.data, y.ctypes.data), None)
            failures.extend(np.flatnonzero(np.abs(y.sum(1) - 1) > 1e-4))

    callers = [threading.Thread(target=call, args=(normal(512, 256),)) for _ in range(3)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert not failures
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))
    eventually(lambda: len(helpers()) == others)


COUNTER = """
#pragma hone kernel count
#pragma hone output y i32[2]
void count(int *y) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads += STEP;
    y[0] = threads;
#if defined(__AVX2__) || defined(__ARM_NEON) && !defined(HONE_PORTABLE)
    y[1] = 1;
#else
    y[1] = 0;
#endif
}
"""

CALLER = """
#include "out/model.h"
#include <stdio.h>
void count(int *y);
int main(void) {
    int y[2], z[2];
    count(y);
    model_call(z);
    printf("%d %d %d", y[1], z[1], z[0]);
}
"""


def kernels():
    """A user's regions get fewer threads on request, unless the kernel may count on them."""
    generic = "aarch64" if os.uname().machine == "aarch64" else "x86-64-v3"
    Path("k.c").write_text(COUNTER)
    hone("compile", "k.c", "-DSTEP=(HONE_THREADS > 0)", "--threads", "4", "-o", "fixed")
    hone("compile", "k.c", "-DSTEP=1", "--threads=1,4", f"--target={generic},portable", "-oout")
    for threads, following in [(1, 1), (3, 3), (4, 4), (9, 4)]:
        assert load("out", threads=threads)()["y"][0] == following
        assert load("fixed", threads=threads)()["y"][0] == 4
    Path("main.c").write_text(CALLER)
    run("make", "-sj2", "-C", "out", "libmodel.a")
    for link in (["-Lout", "-lmodel", "-Wl,-rpath,out"], ["out/libmodel.a", "-lm", "-fopenmp"]):
        run("cc", "main.c", *link)
        assert run("./a.out", OMP_NUM_THREADS="1", HONE_ISA="") == "1 1 1"
        assert run("./a.out", OMP_NUM_THREADS="1", HONE_ISA="portable") == "0 0 1"


def weights():
    table, w, ids = normal(4000, 64), normal(64, 512), np.array([7, 3999, 0] * 20)
    save("int64[60] ids", "y", "e = Gather(table, ids) y = MatMul(e, w)", table=table, w=w)
    own = hone("target")["name"]
    one = hone("compile", "m.onnx", "--threads", "1", "-o", "one")
    assert one["weights_bytes"] > table.nbytes + w.nbytes and not one["embedded_weights"]
    counts = hone("compile", "m.onnx", "--threads", "1,2,8", "-o", "counts")
    assert counts["weights_bytes"] == one["weights_bytes"]
    options = ["--target", f"{own},portable", "--embed-weights", "--name", "net"]
    both = hone("compile", "m.onnx", *options, "-o", 'a "b", c')
    assert both["weights_bytes"] < table.nbytes + 2.2 * w.nbytes
    os.remove('a "b", c/net.weights')
    np.savez("in.npz", ids=ids)
    np.savez("out.npz", y=table[ids] @ w)
    for isa in ("", "portable"):
        hone("check", 'a "b", c', "--inputs", "in.npz", "--expected", "out.npz", HONE_ISA=isa)

    library = ctypes.CDLL("one/libmodel.so")
    library.model_open.restype, library.model_error.restype = ctypes.c_void_p, ctypes.c_char_p
    assert not library.model_open(None) and b"--embed-weights" in library.model_error(None)
    handle = ctypes.c_void_p(library.model_open(b"one/model.weights"))
    assert library.model_set_threads(handle, 0) and b"1 or more" in library.model_error(handle)
    assert library.model_threads(handle) == 1


def refusals():
    many = ",".join(map(str, range(1, 34)))
    for options, words in [
        (["--target", "x86-64-v3,aarch64"], "different architectures"),
        (["--target", "portable,nowhere"], "unknown target 'nowhere'"),
        (["--target", "portable,"], "unknown target ''"),
        (["--threads", "1,0"], "from 1 to 256"),
        (["--threads", many, "--target", "portable,aarch64"], "at most 64 pairs"),
        (["--threads", "1,2", "--strict"], "not tuned"),
    ]:
        with assert_raises_regex(ValueError, words):
            hone("compile", "softmax m=8 n=8", *options, "-o", "out")
        assert not os.path.exists("out")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
