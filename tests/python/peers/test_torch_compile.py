"""torch.compile with hone as its backend, against eager PyTorch."""

import copy
import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import hone
import numpy as np
import pytest
import torch
from hone.torch_backend import FallbackWarning
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

# A graph that is left to PyTorch would give the right answer too.
pytestmark = pytest.mark.filterwarnings("error::hone.torch_backend.FallbackWarning")

REGISTER = """
import importlib.metadata, torch
if "hone" not in torch.compiler.list_backends():
    entry = importlib.metadata.EntryPoint("hone", "hone.torch_backend:backend", "")
    torch._dynamo.register_backend(entry.load(), name="hone")
"""
exec(REGISTER)


@pytest.fixture(autouse=True)
def models(monkeypatch):
    """Weak references to what the backend has compiled. Tests run without gradients."""
    made, original = [], hone.compile

    def recording(*arguments, **options):
        model = original(*arguments, **options)
        made.append(weakref.ref(model))
        return model

    monkeypatch.setattr(hone, "compile", recording)
    monkeypatch.setattr(hone.torch_backend, "_reasons_given", set())
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield made


def compiled(function, **keywords):
    return torch.compile(function, backend="hone", **keywords)


def network():
    layers = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU()).eval()
    layers[1].running_mean.normal_()
    layers[1].running_var.uniform_(0.5, 2)
    return layers


def check(function, *calls, **keywords):
    fast = compiled(function, **keywords)
    for arguments in calls:
        assert_close(fast(*arguments), function(*arguments), check_stride=True)


def test_an_exported_program_compiles():
    module, x = network(), torch.randn(3, 8)
    model = hone.compile(torch.export.export(module, (x,)))
    assert_close(torch.from_numpy(model(x.numpy())["output"]), module(x))


@pytest.mark.parametrize("freezing", [False, True])
def test_weights_are_constants_of_one_build(models, freezing):
    module = network()
    with torch._inductor.config.patch(freezing=freezing):
        fast = compiled(module)
        for x in torch.randn(3, 2, 8):
            assert_close(fast(x), module(x))
        assert [len(model().inputs) for model in models] == [1]
        module[0].weight.mul_(2)
        assert_close(fast(x), module(x))


def optimizer_step(module):
    module[0].weight.grad = torch.ones(8, 8)
    torch.optim.SGD([module[0].weight], lr=0.5, fused=True).step()


def training_pass(module):
    module.train()(torch.randn(4, 8))
    module.eval()


CHANGES = {
    "load_state_dict": lambda m: m.load_state_dict(network().state_dict()),
    "data": lambda m: setattr(m[0].weight, "data", torch.randn(8, 8)),
    "swap": lambda m: setattr(m[0], "weight", nn.Parameter(torch.randn(8, 8))),
    "swap_tensors": lambda m: torch.utils.swap_tensors(m[0].weight, network()[0].weight),
    "one element through data": lambda m: m[0].weight.data[3, 5].add_(9),
    "numpy": lambda m: m[1].bias.detach().numpy().fill(2),
    "optimizer": optimizer_step,
    "statistics": training_pass,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_weights_is_seen(change):
    module, x = network(), torch.randn(2, 8)
    fast = compiled(module)
    before = fast(x)
    CHANGES[change](module)
    assert not torch.allclose(before, module(x))
    assert_close(fast(x), module(x))


LARGE_CHANGES = {
    "counted": lambda weight, _: weight[100, 100].add_(9),
    "through data": lambda weight, _: weight.data[100, 100].add_(9),
    "through an earlier view": lambda _, array: array[100, 100:101].fill(9),
}


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("change", LARGE_CHANGES)
def test_one_changed_element_of_a_large_weight_is_seen(change, is_shared):
    module, x = nn.Linear(256, 256, bias=False), torch.ones(2, 256)
    array = (module.share_memory() if is_shared else module).weight.detach().numpy()
    fast = compiled(module)
    before = fast(x), fast(x)
    LARGE_CHANGES[change](module.weight, array)
    assert not torch.allclose(before[1], module(x))
    assert_close(fast(x), module(x), rtol=1e-4, atol=1e-4)


def test_loading_the_same_weights_builds_nothing(models):
    module, x = nn.Linear(256, 256), torch.ones(2, 256)
    fast = compiled(module)
    fast(x)
    module.load_state_dict({name: t.clone() for name, t in module.state_dict().items()})
    assert_close(fast(x), module(x), rtol=1e-4, atol=1e-4)
    assert len(models) == 1


def test_without_freezing_a_write_builds_nothing(models):
    module, x = nn.Linear(256, 256, bias=False), torch.ones(1, 256)
    fast = compiled(module, options={"freeze": False})
    fast(x)
    module.weight.data[100, 100] = 9
    assert_close(fast(x), module(x), rtol=1e-4, atol=1e-4)
    assert len(models) == 1


def test_weights_made_in_inference_mode(models):
    with torch.inference_mode():
        module, x = network(), torch.randn(2, 8)
        fast = compiled(module)
        assert_close(fast(x), module(x))
        assert len(models[0]().inputs) == 1
        module[1].running_mean[5] -= 3
        assert_close(fast(x), module(x))


def test_an_embedding_is_read_where_it_lies(models):
    module, ids = nn.Embedding(4096, 8), torch.tensor([700, 3])
    fast = compiled(module)
    fast(ids)
    module.weight.data[700] = 1
    assert_close(fast(ids), module(ids))
    assert len(models) == 1
    with pytest.raises(IndexError):
        fast(torch.tensor([4096, 0]))
    assert_close(fast(ids), module(ids))


def test_a_weight_that_keeps_changing_becomes_an_input(models):
    module, x = network(), torch.randn(2, 8)
    fast = compiled(module)
    for _ in range(6):
        assert_close(fast(x), module(x))
        module[1].bias.add_(1)
    assert len(models) == 3
    assert len(models[-1]().inputs) == 2


def test_each_instance_keeps_its_build_and_is_not_kept_alive(models):
    modules, x = [network(), network()], torch.randn(2, 8)
    apply = compiled(lambda module, x: module(x))
    for i in (0, 1, 0, 1):
        assert_close(apply(modules[i], x), modules[i](x))
    assert len(models) == 2
    weight = weakref.ref(modules.pop()[0].weight)
    gc.collect()
    assert weight() is None
    assert models[1]() is None


def test_free_sizes_share_a_build(models):
    def function(x, y):
        return torch.cat([x, y]).softmax(0).reshape(-1), x.shape[0] * 2, None

    check(function, *[(torch.randn(n, 4), torch.randn(n + 1, 4)) for n in (2, 5, 6, 9)])
    assert len(models) == 2


def test_python_numbers(models):
    def function(x, count, factor):
        return x[:count].sin() * factor + count

    x = torch.randn(9)
    check(function, *[(x, n, n / 4) for n in (2, 3, 4, 5, 6, 7)], dynamic=True)
    assert len(models) == 3


def test_sizes_that_export_fixes_get_programs_of_their_own(models):
    module = nn.GRU(2, 2)
    with torch._dynamo.config.patch(allow_rnn=True):
        check(module, *[(torch.randn(n, 2),) for n in (2, 3, 2, 3)], dynamic=True)
    assert len(models) == 2


def test_a_number_that_export_rules_out_is_left_to_pytorch(models):
    with pytest.warns(FallbackWarning, match="exported for"):
        check(lambda x, n: x * n, *[(torch.arange(3), n) for n in (2, -4, -5, -6)], dynamic=True)
    assert len(models) == 2


def test_literals_and_vmap():
    check(lambda x: torch.vmap(torch.dot)(x, x) + torch.tensor([1.0, 2]), (torch.randn(2, 4),))


def test_strides_are_those_of_eager_mode():
    def function(x, y, z):
        return x.permute(0, 2, 3, 1).view(-1, 3) + 1, x * 2, (y + z).t()

    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    check(function, (x, torch.randn(6, 8)[1::2, 2:], torch.randn(6).expand(3, 6)))


@pytest.mark.parametrize("dynamic", [False, True])
def test_outputs_share_memory_as_in_eager_mode(dynamic):
    def function(x):
        y = x.t() + 1
        return y, y[1:, ::2], x[1], x.contiguous(), (x * 2)[:, 1:]

    def written(f, rows):
        x = torch.arange(rows * 4.0).view(rows, 4)[1:]
        outputs = f(x)
        outputs[0].mul_(3)
        x.neg_()
        return outputs

    fast = compiled(function, dynamic=dynamic)
    for rows in (6, 8) if dynamic else (6,):
        assert_close(written(fast, rows), written(function, rows), check_stride=True)


def test_types():
    def function(a, b, i, mask, scalar):
        return a + a, b * 2, i // 2, ~mask, scalar + 1, i[:0].sum()

    x = torch.randn(5)
    check(function, (x.bfloat16(), x.half(), torch.arange(5).int(), x > 0, x[0].double()))


def test_graph_breaks(models):
    def function(x):
        y = x.view(-1)
        torch._dynamo.graph_break()
        y = y.cos()
        return y.view(2, 2) + 1 if y.sum() > 0 else y

    check(function, (torch.zeros(2, 2),))
    assert len(models) == 2


def test_gradients_are_recomputed_in_pytorch(models):
    module, x = network(), torch.randn(2, 8, requires_grad=True)
    fast, hooked = compiled(module), []
    module[0].bias.register_hook(hooked.append)

    def gradients(f):
        y = f(x * 2)
        (slope,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        return slope, *torch.autograd.grad(slope.square().sum(), list(module.parameters()))

    with torch.enable_grad():
        assert_close(fast(x * 2), module(x * 2))
        assert len(models) == 1
        with pytest.warns(FallbackWarning, match="backward"):
            got = gradients(fast)
        assert len(hooked) == 1
        assert_close(got, gradients(module))
        assert_close(gradients(fast), got)


def test_what_hone_lacks_is_decomposed():
    def function(x):
        with torch.autocast("cpu"):
            y = x @ x
        return y, functional.mse_loss(x.data, x.t())

    check(function, (torch.arange(9.0).view(3, 3),))


def write_through_data(x):
    x.data.mul_(2)
    return x + 1


REFUSED = {
    "linalg_inv": lambda x: torch.linalg.inv(x) + 1,
    "random numbers": lambda x: x + torch.rand_like(x),
    "eval": lambda x: functional.dropout(x, training=True),
    "writes to an input": lambda x: x[1].add_(1) * 2,
    "mul_": write_through_data,
    "as_strided": lambda x: x.as_strided((2,), (2,), 1) + 1,
    "meta": lambda x: (x.to("meta") + 1).new_ones(2, device="cpu"),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_hone_cannot_take_runs_in_pytorch_with_one_warning(reason):
    def run(f):
        torch.manual_seed(1)
        inputs = [torch.randn(n, n) for n in (3, 3, 4)]
        return [f(x) for x in inputs], inputs

    with pytest.warns(FallbackWarning, match=reason) as caught:
        got = run(compiled(REFUSED[reason]))
    assert [warning.category for warning in caught].count(FallbackWarning) == 1
    assert_close(got, run(REFUSED[reason]))


def test_training_mode_updates_the_statistics():
    module, x = network().train(), torch.randn(4, 8)
    reference = copy.deepcopy(module)
    fast = compiled(module)
    with pytest.warns(FallbackWarning):
        assert_close(fast(x), reference(x))
    assert_close(fast.eval()(x), reference.eval()(x))


def test_autocast_around_the_call():
    module, x = network(), torch.randn(2, 8)
    with torch.autocast("cpu"), pytest.warns(FallbackWarning, match="autocast"):
        assert_close(compiled(module)(x), module(x))


def test_a_missing_c_compiler(monkeypatch):
    monkeypatch.setenv("CC", "absent-compiler")
    with pytest.warns(FallbackWarning, match="absent-compiler"):
        check(lambda x: x.tanh() - 7, (torch.randn(3),))


def test_calls_from_several_threads(models):
    module, inputs = network(), torch.randn(40, 2, 8)
    fast = torch.no_grad()(compiled(module))
    fast(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(fast, inputs)), [module(x) for x in inputs])
    assert len(models) == 1


@pytest.mark.parametrize("keywords", [{"options": {"tread": 1}}, {"mode": "fastest"}])
def test_a_bad_option_is_an_error(keywords):
    with pytest.raises(Exception, match="unknown (option 'tread'|mode 'fastest')"):
        compiled(network(), **keywords)(torch.randn(2, 8))


def test_threads_follow_pytorch(models):
    module, x, before = network(), torch.randn(2, 8), torch.get_num_threads()
    fast = compiled(module)
    for threads in (3, before):
        torch.set_num_threads(threads)
        assert_close(fast(x), module(x))
        assert models[-1]().threads == threads


def test_tuning_writes_records_that_the_build_uses(models):
    options = {"trials": 3, "search": "random", "db": "own.db", "threads": 1}
    check(nn.Linear(64, 64), (torch.randn(8, 64),), options=options)
    assert len(hone.trials(db="own.db")) >= 3
    assert models[0]().manifest["tuned_kernels"] == 1


def test_the_first_calls_are_the_samples_for_max_error(monkeypatch):
    samples = []

    def tune(program, inputs, **options):
        (name,) = program.graph_signature.user_inputs
        samples.extend(torch.from_numpy(np.load(file)[name]) for file in inputs)

    monkeypatch.setattr(hone, "tune", tune)
    module, inputs, reused = network(), torch.randn(13, 2, 8), torch.empty(2, 8)
    fast = compiled(module, options={"max_error": 0.01, "time": "1s"})
    for x in inputs:
        assert_close(fast(reused.copy_(x)), module(x))
    assert_close(torch.stack(samples), inputs[:12])


def test_another_process_finds_the_build(models):
    program = """
torch.manual_seed(0)
module = torch.nn.Linear(8, 8)
with torch.no_grad():
    torch.compile(module, backend="hone")(torch.rand(2, 8) + %d)
"""
    names = {"torch": torch}  # a build lasts as long as its module
    exec(program % 1, names)
    report = (
        "import gc, hone\nprint(*(x.folder for x in gc.get_objects() if type(x) is hone.Model))"
    )
    command = [sys.executable, "-c", REGISTER + program % 2 + report]
    other = subprocess.run(command, capture_output=True, text=True, check=True)
    assert other.stdout.strip() == str(models[0]().folder)
