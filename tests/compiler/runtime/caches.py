"""A decoder's caches grow in place, and still behave as arrays of their own.

Usage: caches.py FORM, in an empty folder, with $HONE set.
"""

import importlib
import json
import os
import subprocess
import sys
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

Array = NDArray[Any]
Step = dict[str, Array]

RANDOM = np.random.default_rng(0)
HEADS, SHARE, SIZE = 2, 3, 16
PAST = f"float[b,{HEADS},past,{SIZE}] ks, float[b,{HEADS},past,{SIZE}] vs"

# As exporters spell it, and then cross-attention, whose keys and values are only handed on.
SPELLED = f"""(float[b,{HEADS * SHARE},m,{SIZE}] q, float[b,{HEADS},m,{SIZE}] k,
    float[b,{HEADS},m,{SIZE}] v, {PAST}, float[b,{HEADS * SHARE},5,{SIZE}] e) => () {{
    two = Constant<value = int64[1] {{2}}>()
    copies = Constant<value = int64[5] {{1, 1, {SHARE}, 1, 1}}>()
    merged = Constant<value = int64[4] {{0, {HEADS * SHARE}, -1, {SIZE}}}>()
    keys = Concat<axis=2>(ks, k) values = Concat<axis=2>(vs, v)
    k1 = Unsqueeze(keys, two) k2 = Expand(k1, copies) k3 = Reshape(k2, merged)
    v1 = Unsqueeze(values, two) v2 = Expand(v1, copies) v3 = Reshape(v2, merged)
    t = Transpose<perm=[0,1,3,2]>(k3) s = MatMul(q, t) p = Softmax(s) y = MatMul(p, v3)
    et = Transpose<perm=[0,1,3,2]>(e) es = MatMul(q, et) ep = Softmax(es) z = MatMul(ep, e)
    same = Identity(e) }}"""

FUSED = f"""(float[b,m,{HEADS * SHARE * SIZE}] q, float[b,m,{HEADS * SIZE}] k,
    float[b,m,{HEADS * SIZE}] v, {PAST}, int32[b] last, int32 total) => () {{
    y, keys, values = com.microsoft.GroupQueryAttention
        <num_heads={HEADS * SHARE}, kv_num_heads={HEADS}, scale=1.0>
        (q, k, v, ks, vs, last, total) }}"""

# With the model of the first step, which has no use for the past.
MERGED = f"""(float[b,{HEADS},m,{SIZE}] q, float[b,{HEADS},m,{SIZE}] k, {PAST}, bool later) => () {{
    y, keys, values = If(later) <
    then_branch = a () => (float[] y1, float[] k1, float[] v1) {{
        k1 = Concat<axis=2>(ks, k) v1 = Concat<axis=2>(vs, q)
        t = Transpose<perm=[0,1,3,2]>(k1) s = MatMul(q, t) p = Softmax(s) y1 = MatMul(p, v1) }},
    else_branch = c () => (float[] y2, float[] k2, float[] v2) {{
        y2 = Neg(q) k2 = Identity(k) v2 = Abs(q) }}> }}"""


def rand(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype("f4") / 2


def open_model(graph: str, outputs: str) -> Any:
    header = '<ir_version: 8, opset_import: ["": 16, "com.microsoft": 1]> g '
    model = onnx.parser.parse_model(header + graph)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs.split()))
    onnx.save(model, "m.onnx")
    options = ["--threads=2", "--dim=b=1", "--dim=m=1", "--dim=past=64", "-oout"]
    subprocess.run([os.environ["HONE"], "compile", "m.onnx", *options], check=True)
    sys.path.insert(0, "out")
    return importlib.import_module("model").Model


def attend(q: Array, keys: Array, values: Array) -> Array:
    keys, values = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (keys, values))
    powers = np.exp(q @ keys.swapaxes(2, 3))
    return powers / powers.sum(-1, keepdims=True) @ values


def start(batch: int = 1, length: int = 0) -> Step:
    caches = {name: rand(batch, HEADS, length, SIZE) for name in ("keys", "values")}
    return caches | {"same": rand(batch, HEADS * SHARE, 5, SIZE)}


def copied(arrays: Step) -> Step:
    return {name: array.copy() for name, array in arrays.items()}


def assert_same(found: Step, wanted: Step) -> None:
    for name, array in wanted.items():
        np.testing.assert_array_equal(found[name], array, name)


def step(model: Any, past: Step, length: int = 1) -> Step:
    before = copied(past)
    q, k, v = (rand(len(past["keys"]), n, length, SIZE) for n in (HEADS * SHARE, HEADS, HEADS))
    found = model(q, k, v, ks=past["keys"], vs=past["values"], e=past["same"])
    keys, values = (np.concatenate([before[n], x], 2) for n, x in (("keys", k), ("values", v)))
    assert_same(found, {"keys": keys, "values": values, "same": before["same"]})
    assert_same(past, before)
    np.testing.assert_allclose(found["y"], attend(q, keys, values), atol=1e-5)
    np.testing.assert_allclose(found["z"], attend(q, before["same"], before["same"]), atol=1e-5)
    return found


def file_behind(array: Array) -> str:
    """The inode of the mapping that holds it; 0 for ordinary memory."""
    with open("/proc/self/maps") as maps:
        for fields in map(str.split, maps):
            first, end = (int(x, 16) for x in fields[0].split("-"))
            if first <= array.ctypes.data < end:
                return fields[4]
    raise AssertionError("the array is not mapped")


def assert_shared(arrays: list[Array]) -> None:
    """Without a map of its pages, the loader can only copy."""
    files = set(map(file_behind, arrays))
    if os.path.exists("/proc/self/pagemap"):
        assert len(files) == 1 and files != {"0"}, "the cache was copied"


def caches_held_by_bench() -> int:
    command = [os.environ["HONE"], "bench", "out", "--time=0.01s", "--profile", "--json"]
    return json.loads(subprocess.check_output(command))["caches"]


def old_outputs_stay_as_they_were(model: Any) -> None:
    steps = [step(model, start(2), 3)]
    for length in [1] * 5 + [400, 1, 2]:
        steps.append(step(model, steps[-1], length))
    wanted = list(map(copied, steps))
    for name in "keys", "values", "same":
        assert_shared([outputs[name] for outputs in steps[:6]])
    for outputs in steps * 2:
        step(model, step(model, outputs))
    for outputs, copies in zip(steps, wanted, strict=True):
        assert_same(outputs, copies)


def changes_go_nowhere_else(model: Any) -> None:
    for changed in range(2):
        steps = [step(model, start(1, 9))]
        steps.append(step(model, steps[0]))
        other = copied(steps[1 - changed])
        for name in "values", "same":
            steps[changed][name][0, 1, 2] = 3
        assert_same(steps[1 - changed], other)
        for outputs in steps:
            step(model, step(model, outputs))


def any_arrays_may_come_back(model: Any, other_handle: Any) -> None:
    past = step(model, start(2, 7))
    step(model, step(other_handle, past))
    step(model, past | {"keys": past["values"], "values": past["keys"]})
    step(model, past | {name: past[name][:, :, :4] for name in ("keys", "values")})
    step(model, past | {"values": past["values"][::-1]})
    step(model, {name: array[[1, 1, 0]] for name, array in past.items()})
    step(model, {name: array[:0] for name, array in past.items()})
    wanted = copied(past)
    with np.testing.assert_raises(ValueError):
        model(*(rand(3, n, 1, SIZE) for n in (HEADS * SHARE, HEADS, HEADS)), *past_of(past))
    model.close()
    assert_same(past, wanted)


def past_of(outputs: Step) -> list[Array]:
    return [outputs[name] for name in ("keys", "values", "same")]


def a_child_keeps_its_caches(model: Any) -> None:
    past = step(model, step(model, start(1, 4)))
    wanted, (wait, go) = copied(past), os.pipe()
    if (child := os.fork()) == 0:
        os.read(wait, 1)
        assert_same(past, wanted)
        step(model, step(model, past))
        os._exit(0)
    kept = [step(model, past)]
    del past
    for _ in range(4):
        kept = [step(model, start(1, 8))]
    wanted = copied(kept[0])
    os.write(go, b"!")
    assert os.waitpid(child, 0)[1] == 0
    assert_same(kept[0], wanted)


def spelled() -> None:
    new_model = open_model(SPELLED, "y z keys values same")
    model = new_model()
    old_outputs_stay_as_they_were(model)
    changes_go_nowhere_else(model)
    a_child_keeps_its_caches(model)
    any_arrays_may_come_back(model, new_model())


def fused_step(model: Any, past: Step, starts: list[int]) -> Step:
    before, batch, total = copied(past), len(starts), max(starts) + 1
    q, k, v = (rand(batch, n, 1, SIZE) for n in (HEADS * SHARE, HEADS, HEADS))
    rows = (x.reshape(batch, 1, -1) for x in (q, k, v))
    found = model(*rows, past["keys"], past["values"], starts, total)
    assert_same(past, before)
    for i, at in enumerate(starts):
        for name, new in ("keys", k), ("values", v):
            wanted = np.zeros((HEADS, max(total, before[name].shape[2]), SIZE), "f4")
            wanted[:, :at], wanted[:, at] = before[name][i, :, :at], new[i, :, 0]
            np.testing.assert_array_equal(found[name][i], wanted)
        y = attend(q[i, None], *(found[name][i, None, :, : at + 1] for name in ("keys", "values")))
        np.testing.assert_allclose(found["y"][i].ravel(), y.ravel(), atol=1e-5)
    return found


def fused() -> None:
    """Sequences may be shorter than the past, whose rows then change."""
    model = open_model(FUSED, "y keys values")()
    steps = [start(2, 3)]
    for starts in [3, 3], [4, 4], [5, 5], [6, 2], [7, 3], [2, 2], [3, 3], [8, 8]:
        steps.append(fused_step(model, steps[-1], starts))
    assert_shared([outputs["keys"] for outputs in steps[1:4]])
    for starts, message in ([10, 10], "does not lie in the past"), ([-1, 3], "seqlens_k must be"):
        with np.testing.assert_raises_regex(ValueError, message):
            fused_step(model, steps[-1], starts)


def merged() -> None:
    model = open_model(MERGED, "y keys values")()
    assert caches_held_by_bench() == 2
    steps, copies = [start(2, 1)], []
    for later, length in (False, 3), (True, 1), (True, 2), (False, 2), (True, 1):
        q, k = rand(2, HEADS, length, SIZE), rand(2, HEADS, length, SIZE)
        keys, values = steps[-1]["keys"], steps[-1]["values"]
        steps.append(model(q, k, keys, values, later))
        keys, values = np.concatenate([keys, k], 2), np.concatenate([values, q], 2)
        copies.append({"keys": keys, "values": values} if later else {"keys": k, "values": abs(q)})
        y = attend(q, keys, values) if later else -q
        np.testing.assert_allclose(steps[-1]["y"], y, atol=1e-5)
    for outputs, wanted in zip(steps[1:], copies, strict=True):
        assert_same(outputs, wanted)
    assert_shared([outputs["keys"] for outputs in steps[1:4]])


def halves() -> None:
    """Attention reads a cache of f16 where it is, in a prompt and in a step."""
    model = open_model(SPELLED.replace("float[", "float16["), "y z keys values same")()
    assert caches_held_by_bench() == 3
    steps = [{name: array.astype("f2") for name, array in start(2).items()}]
    for length in 40, 1, 1, 3:
        q, k, v = (rand(2, n, length, SIZE).astype("f2") for n in (HEADS * SHARE, HEADS, HEADS))
        ks, vs, same = past_of(steps[-1])
        keys, values = np.concatenate([ks, k], 2), np.concatenate([vs, v], 2)
        steps.append(model(q, k, v, ks, vs, same))
        assert_same(steps[-1], {"keys": keys, "values": values, "same": same})
        for name, cache in ("y", (keys, values)), ("z", (same, same)):
            wanted = attend(*(x.astype("f8") for x in (q, *cache)))
            np.testing.assert_allclose(steps[-1][name], wanted, rtol=6e-4, atol=1e-5)
    assert_shared([outputs["keys"] for outputs in steps[1:]])


if __name__ == "__main__":
    {"spelled": spelled, "fused": fused, "merged": merged, "halves": halves}[sys.argv[1]]()
