"""Writes damaged, unusual and oversized models into the current folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

VALUES = np.array([1, 2, 3], np.float32)


def node(op: str, inputs: str, output: str = "y", **attributes: Any) -> NodeProto:
    return helper.make_node(op, inputs.split(), [output], **attributes)


def graph(nodes: Sequence[NodeProto], **parts: Any) -> GraphProto:
    inputs = parts.pop("inputs", [])
    return helper.make_graph(
        nodes, "g", inputs, [helper.make_empty_tensor_value_info("y")], **parts
    )


def save(name: str, nodes: Sequence[NodeProto], opset: int = 13, **parts: Any) -> bytes:
    functions = parts.pop("functions", [])
    parts.setdefault("initializer", [numpy_helper.from_array(VALUES, "w")])
    model = helper.make_model(graph(nodes, **parts), opset_imports=[helper.make_opsetid("", opset)])
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    model.functions.extend(functions)
    data: bytes = model.SerializeToString()
    Path(f"{name}.onnx").write_bytes(data)
    return data


def save_weights(name: str, dims: Sequence[int] = (3,), **fields: Any) -> None:
    fields.setdefault("data_type", TensorProto.FLOAT)
    weights = TensorProto(name="w", dims=dims, **fields)
    save(name, [node("Cast", "w", to=TensorProto.FLOAT)], initializer=[weights])


def save_external(name: str, **entries: str) -> None:
    listed = [{"key": key, "value": value} for key, value in entries.items()]
    save_weights(name, data_location=TensorProto.EXTERNAL, external_data=listed)


def function(name: str, nodes: Sequence[NodeProto]) -> Any:
    return helper.make_function("local", name, ["x"], ["y"], nodes, [])


def call(name: str, inputs: str, output: str = "y") -> NodeProto:
    return node(name, inputs, output, domain="local")


def field(number: int, payload: bytes) -> bytes:
    size = len(payload)
    length = bytes((size >> shift & 0x7F) | (0x80 if shift < 21 else 0) for shift in (0, 7, 14, 21))
    return bytes([number << 3 | 2]) + length + payload


def write_damaged_files() -> None:
    whole = save("whole", [node("Identity", "w")])
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    Path("empty.onnx").write_bytes(b"")
    Path("truncated.onnx").write_bytes(whole[: len(whole) // 2])
    Path("page.onnx").write_text("<!DOCTYPE html><title>Not found</title>")
    Path("pointer.onnx").write_text(pointer)
    Path("pointer.data").write_text(pointer)
    Path("folder.onnx").mkdir()
    nested = b""
    for _ in range(5000):
        nested = field(1, field(5, field(6, nested)))
    Path("nested.onnx").write_bytes(field(7, nested))


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def write_cache(name: str, shared: Sequence[str], location: str = "w.data") -> Path:
    """Lays a model out as huggingface_hub does, with the files in `shared` in the common store."""
    save_external("staged", location=location)
    repository = Path(name, "models--a--b")
    files = {"model.onnx": Path("staged.onnx").read_bytes(), "w.data": VALUES.tobytes()}
    for file, data in files.items():
        blob = repository / "blobs" / file[0]
        stored = Path(name, "blobs", file[0], file[0]) if file in shared else blob
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_bytes(data)
        if stored != blob:
            link(blob, stored)
        link(repository / "snapshots/1/onnx" / file, blob)
    link(Path(f"{name}_snapshot"), repository / "snapshots/1/onnx")
    return repository


def write_caches() -> None:
    both = ["model.onnx", "w.data"]
    write_cache("older", [])
    write_cache("shared", both)
    write_cache("shared_model", both[:1])
    write_cache("shared_data", both[1:])
    write_cache("climbing", both, "../../../blobs/w")
    blob = write_cache("escaping", both) / "blobs/w"
    blob.unlink()
    link(blob, Path("weights.data"))
    write_cache("linked_store", both[1:])
    os.rename("linked_store/blobs", "private")
    link(Path("linked_store/blobs"), Path("private"))


def write_weights() -> None:
    Path("weights.data").write_bytes(b"?" + VALUES.tobytes())
    Path("inner").mkdir()
    os.symlink("../weights.data", "inner/link.data")
    save_external("unaligned", location="weights.data", offset="1", length="12")
    save_external("data_missing", location="gone.data")
    save_external("data_short", location="weights.data", offset="2")
    save_external("data_offset", location="weights.data", offset="-1")
    save_external("data_pointer", location="pointer.data")
    save_external("inner/climbing", location="../weights.data")
    save_external("inner/absolute", location=os.path.abspath("weights.data"))
    save_external("inner/linked", location="link.data")
    Path("snapshot").mkdir()
    os.symlink("../unaligned.onnx", "snapshot/model.onnx")
    os.symlink("../weights.data", "snapshot/weights.data")

    save_weights("few_values", float_data=[1, 2])
    save_weights("huge_shape", dims=[2**40, 2**40])
    save_weights("strings", data_type=TensorProto.STRING)
    save_weights(
        "listed_halves", data_type=TensorProto.FLOAT16, int32_data=[0x3C00, 0x4000, 0x4200]
    )
    save_weights("listed_u32", data_type=TensorProto.UINT32, uint64_data=[1, 2, 3])
    values = numpy_helper.from_array(VALUES[::-1], "w")
    for name, last in (("sparse", 0), ("sparse_outside", 3)):
        places = numpy_helper.from_array(np.array([2, 1, last]))
        sparse = [helper.make_sparse_tensor(values, places, [3])]
        save(name, [node("Identity", "w")], initializer=[], sparse_initializer=sparse)


def write_graphs() -> None:
    save("unsorted", [node("Neg", "a"), node("Neg", "w", "a")])
    save("cyclic", [node("Add", "w a", name="first"), node("Neg", "y", "a", name="second")])
    save("undefined", [node("Neg", "nowhere", name="lost")])
    save("rewritten", [node("Neg", "w"), node("Abs", "w")])
    stacks = [helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, [n, 2, 2]) for n in (2, 3)]
    save("unlike_batches", [node("MatMul", "x2 x3", name="product")], inputs=stacks)
    save("one_input", [node("Add", "w", name="sum")])
    save("new_attribute", [node("Relu", "w", name="act", ceiling=6.0)])
    save("wrong_attribute", [node("Softmax", "w", axis=0.5)])
    save("old_opset", [node("Add", "w w", name="sum")], opset=6)
    unknown = [node("Warp", "w", "a", name="one"), node("Warp", "a", "b", name="two")]
    inside = graph([node("Blur", "b", name="three", domain="acme")])
    save("unknown", [*unknown, node("If", "w", then_branch=inside, else_branch=inside)])
    weights = [helper.make_tensor_value_info("w", TensorProto.FLOAT, [3])]
    save("twin_inputs", [node("Identity", "w")], inputs=weights * 2, initializer=[])
    save("weights_as_inputs", [node("Identity", "w")], inputs=weights)

    save("recursive", [call("f", "w")], functions=[function("f", [call("f", "x")])])
    leaf = function("f0", [node("Identity", "x")])
    chain = [function(f"f{i + 1}", [call(f"f{i}", "x")]) for i in range(70)]
    save("deep_calls", [call("f70", "w")], functions=[leaf, *chain])
    save("allowed_calls", [call("f63", "w")], functions=[leaf, *chain])
    tree = [function(f"f{i + 1}", [call(f"f{i}", "x", "a"), call(f"f{i}", "a")]) for i in range(40)]
    save("doubling_calls", [call("f40", "w")], functions=[leaf, *tree])


def write_predictors() -> None:
    stump: dict[str, Any] = {
        "nodes_treeids": [0, 0],
        "nodes_nodeids": [0, 1],
        "nodes_featureids": [0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF"],
        "nodes_values": [0.0, 0.0],
        "nodes_truenodeids": [1, 0],
        "nodes_falsenodeids": [1, 0],
        "target_treeids": [0],
        "target_nodeids": [1],
        "target_ids": [0],
        "target_weights": [1.0],
        "n_targets": 1,
        "domain": "ai.onnx.ml",
    }
    for name, change in {
        "tree_cycle": {"nodes_truenodeids": [0, 0]},
        "tree_child": {"nodes_falsenodeids": [2, 0]},
        "tree_feature": {"nodes_featureids": [3, 0]},
        "tree_target": {"target_ids": [1]},
        "tree_lists": {"nodes_values": [0.0]},
    }.items():
        save(name, [node("TreeEnsembleRegressor", "w", **stump | change)])
    linear: dict[str, Any] = {"coefficients": [1.0] * 6, "domain": "ai.onnx.ml"}
    save("named_classes", [node("LinearClassifier", "w", classlabels_strings=["a", "b"], **linear)])
    machine = {"classlabels_ints": [0, 1], "vectors_per_class": [4, 4], "rho": [0.0]}
    save("few_coefficients", [node("SVMClassifier", "w", **linear | machine)])


def write_joined_operators() -> None:
    shapes = {"x": (1, 2, 4), "w": (4, 12), "m": (4, 4), "v": (12,), "s": ()}
    weights = [numpy_helper.from_array(np.ones(s, "f4"), name) for name, s in shapes.items()]
    cases: dict[str, tuple[str, str, dict[str, Any]]] = {
        "rotary": ("Attention", "x w v", {"num_heads": 2, "do_rotary": 1}),
        "uneven_heads": ("Attention", "x w v", {"num_heads": 3}),
        "long_mask": ("Attention", "x w v v", {"num_heads": 2}),
        "odd_activation": ("FusedGemm", "m m", {"activation": "Wobble"}),
        "real_as_quantised": ("QLinearSigmoid", "x s", {}),
    }
    for name, (op, inputs, attributes) in cases.items():
        joined = graph(
            [node(op, inputs, domain="com.microsoft", **attributes)], initializer=weights
        )
        model = helper.make_model(joined, opset_imports=[helper.make_opsetid("com.microsoft", 1)])
        Path(f"{name}.onnx").write_bytes(model.SerializeToString())


write_joined_operators()
write_damaged_files()
write_predictors()
write_weights()
write_caches()
write_graphs()
