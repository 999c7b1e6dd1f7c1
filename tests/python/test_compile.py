"""hone.compile and its cache. tests/api/test_compile_cached.c has what makes a new build."""

import concurrent.futures
import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import hone
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

X = np.arange(4, dtype=np.float32)


def adder(amount):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in "xy")
    weights = [numpy_helper.from_array(np.full(4, amount, np.float32), "w")]
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "g", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def save_with_data(amount, path):
    Path(path).with_name("w.bin").unlink(missing_ok=True)
    onnx.save(adder(amount), path, save_as_external_data=True, location="w.bin", size_threshold=0)


def assert_adds(model, amount):
    np.testing.assert_array_equal(model(x=X)["y"], X + amount)


def test_a_second_process_finds_the_build_of_a_message():
    onnx.save(adder(1), "m.onnx")
    code = "import hone, onnx; print(hone.compile(onnx.load('m.onnx')).folder)"
    folder = Path(subprocess.check_output([sys.executable, "-c", code], text=True).strip())
    before = (folder / "manifest.json").stat()
    model = hone.compile(adder(1))
    assert model.folder == folder and (folder / "manifest.json").stat().st_ino == before.st_ino
    assert_adds(model, 1)


def test_external_data_counts_wherever_the_model_is():
    for amount, folder in enumerate(["a", "b", "a"]):
        os.makedirs(folder, exist_ok=True)
        save_with_data(amount, f"{folder}/m.onnx")
        assert_adds(hone.compile(Path(folder, "m.onnx")), amount)


def test_a_message_finds_its_data_in_the_working_folder():
    save_with_data(5, "m.onnx")
    message = onnx.load("m.onnx", load_external_data=False)
    model = hone.compile(message)
    assert_adds(model, 5)
    assert hone.compile(message).folder == model.folder
    os.remove("w.bin")
    with pytest.raises(hone.InputError, match="w.bin"):
        hone.compile(message)


def test_a_message_past_the_limit_of_protobuf_is_split(monkeypatch):
    monkeypatch.setattr("hone._inputs._LARGEST_PROTOBUF", 10)
    message = adder(6)
    assert_adds(hone.compile(message), 6)
    assert message == adder(6)


def test_the_file_of_an_operator_counts():
    message = adder(1)
    message.graph.node[0].domain = message.opset_import.add(domain="acme", version=1).domain
    folders = []
    for factor in (2, 3, 2):
        text = f"input x f32[4]; input w f32[4]; output y[i < 4] = x[i] + {factor} * w[i]"
        Path("add.formula").write_text(text)
        model = hone.compile(message, op={"acme.Add": "add.formula"})
        assert_adds(model, factor)
        folders.append(model.folder)
    assert folders[0] == folders[2]


def test_a_folder_is_compiled_again_without_a_restart():
    first, second = (hone.compile(adder(amount), output="out") for amount in (1, 2))
    assert_adds(first, 1)
    assert_adds(second, 2)
    assert_adds(hone.load(Path("out")), 2)


def test_threads_share_one_build():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        models = list(pool.map(hone.compile, [adder(7)] * 4))
    assert len({model.folder for model in models}) == 1
    assert_adds(models[3], 7)


def test_an_open_model_outlives_its_place_in_the_cache():
    model = hone.compile(adder(8))
    shutil.rmtree(model.folder)
    assert_adds(copy.copy(model), 8)
    assert_adds(hone.compile(adder(8)), 8)
