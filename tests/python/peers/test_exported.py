"""An ExportedProgram as an input, and tensors as operands."""

import subprocess
import sys

import hone
import numpy as np
import pytest
import torch

# Its example input differs in every process, and so do the addresses that decomposing records.
EXPORT = """
import torch
torch.manual_seed(0)
module = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU())
torch.seed()
x = torch.randn(2, 4)
program = torch.export.export(module, (x,)).run_decompositions()
"""


@pytest.fixture
def exported():
    names = {}
    exec(EXPORT, names)
    return names["module"], names["x"], names["program"]


def assert_computes(model, module, x):
    (y,) = model(x).values()
    np.testing.assert_allclose(y, module(x).detach(), atol=1e-5)


def test_a_second_process_finds_the_build_until_a_weight_changes(exported):
    module, x, program = exported
    code = EXPORT + "import hone; print(hone.compile(program, threads=1).folder)"
    folder = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    model = hone.compile(program, threads=1)
    assert str(model.folder) == folder and program.example_inputs is not None
    assert_computes(model, module, x)
    with torch.no_grad():
        module[0].bias += 10
    assert_computes(hone.compile(torch.export.export(module, (x,)), threads=1), module, x)


def test_what_is_tuned_is_compiled(exported):
    module, x, program = exported
    hone.tune(program, trials=3, threads=1)
    assert len(hone.best(program)) == len(hone.tasks(program)) == 1
    assert_computes(hone.compile(program, threads=1, strict=True), module, x)
    with pytest.raises(hone.UsageError, match="torch.export.export"):
        hone.compile(module)


def test_einsum_takes_tensors():
    x = torch.arange(12.0, requires_grad=True).reshape(3, 4).T
    w = torch.arange(3, dtype=torch.bfloat16)
    np.testing.assert_array_equal(hone.einsum("ij,j", x, w), (x @ w.float()).detach())
