"""Programs that share memory, vary in size, branch and keep state."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch._higher_order_ops import cond, map, scan, while_loop
from torch.export import Dim
from torch.nn import functional as F

import ingot
from tests import random_torch
from tests.e2e import support
from tests.e2e.torch_models.programs import (
    AUTO,
    Function,
    assert_agrees,
    build,
    check,
    export,
    randn,
)

both_forms = pytest.mark.parametrize("decomposes", [False, True])


@both_forms
def test_writes_through_views(tmp_path, decomposes):
    def write(x):
        y = x * 2
        row, turned, copied, flat = y[1], y.T, y.T.reshape(-1), y.reshape(-1)
        y[:, 1:3] = 0.5
        turned[::2].mul_(3)
        flat[7:9] += 1
        copied.zero_()
        y.diagonal().copy_(x[0, :4])
        y.contiguous()[0].neg_()
        y.T.contiguous().add_(100)
        y.to(torch.float32)[2].relu_()
        y[y > 4] = -1
        left, right = y.split(3, 1)
        left += right
        y[torch.tensor([3, 0]), 1] = x[:2, 0]
        return y, row, turned, copied

    check(tmp_path, write, randn(4, 6), decomposes=decomposes)


@pytest.mark.parametrize("seed", range(6))
def test_random_programs(tmp_path, seed):
    assert random_torch.judge(seed, tmp_path / "program") is None


@both_forms
def test_an_input_that_changes_is_an_output(tmp_path, decomposes):
    graph = export(tmp_path, lambda x: x[1:].mul_(2).sum(), torch.ones(3), decomposes=decomposes)
    with pytest.warns(UserWarning, match="changes its input 'x_0'"):
        given, model = np.ones(3, np.float32), build(graph)
    results = model.run(x_0=given)
    assert (results["output"], list(results["x_0.changed"]), list(given)) == (
        4,
        [1, 2, 2],
        [1, 1, 1],
    )


@both_forms
def test_buffers_are_state(tmp_path, decomposes):
    def accumulate(m, x):
        m.count += 1
        m.recent[1:] = m.recent[:-1].clone()
        m.recent[0] = x
        return m.recent.sum(0) / m.count, m.norm(x[None].expand(2, 3) * m.recent[:2])

    module = Function(accumulate, count=torch.zeros(()), recent=randn(3, 3), norm=nn.BatchNorm1d(3))
    model, fresh = (
        build(export(tmp_path, module, randn(3), decomposes=decomposes)),
        copy.deepcopy(module),
    )
    for seed in range(3):
        assert_agrees(model, module, randn(3, seed=seed), tolerance=1e-3)
    np.testing.assert_allclose(
        model.read_state()["state.norm.running_var"], module.norm.running_var, rtol=1e-5
    )
    model.reset_state()
    assert_agrees(model, fresh, randn(3), tolerance=1e-3)


@both_forms
def test_sizes_become_ranges(tmp_path, decomposes):
    def compute(m, x, ids):
        batch, length = ids.shape
        y = F.interpolate(m.conv(x), scale_factor=1.5)
        text = m.embed(ids) + m.embed(torch.arange(length))
        text = F.scaled_dot_product_attention(text, text, text, is_causal=True)
        text[:, -1] *= length**0.5
        return (
            y.flatten(2).mean(-1) / batch,
            text[:, length // 2 :],
            F.adaptive_avg_pool2d(y, 3),
            length * 2,
        )

    torch.manual_seed(0)
    module = Function(compute, conv=nn.Conv2d(3, 4, 3, 2, 1), embed=nn.Embedding(20, 8))
    varying = [{0: AUTO, 2: Dim.DYNAMIC(max=40)}, {0: AUTO, 1: Dim.DYNAMIC(min=4, max=20)}]
    graph = export(
        tmp_path,
        module,
        randn(2, 3, 12, 9),
        torch.ones(2, 6).long(),
        varying=varying,
        decomposes=decomposes,
    )
    model = build(graph, dims={"x_0[0]": "1..4", "x_1[0]": "1..4"})
    assert model.inputs["x_1"].ranges[1] == range(4, 21)
    for batch, height, length in [(1, 8, 4), (3, 17, 7), (4, 40, 20)]:
        assert_agrees(
            model,
            module,
            randn(batch, 3, height, 9),
            torch.arange(batch * length).view(batch, -1) % 20,
        )


def test_what_a_program_needs_of_its_sizes(tmp_path):
    def halve(x):
        return x + 1 if x.shape[0] % 2 == 0 else x - 1

    graph = export(tmp_path, halve, randn(4, 3), varying=[{0: AUTO}])
    assert "=1..N, for axis 0 of 'x_0'" in support.refusal("compile", graph, "-o", tmp_path / "g")
    assert "axis 1 of 'x_0' is 5, but the program needs 3" in support.refusal(
        "check", graph, "--shape=x_0=4,5"
    )
    assert support.run(tmp_path, graph, {"x_0": np.zeros((6, 3), np.float32)})["output"].min() == 1
    model = build(graph, shapes={"x_0": ("1..9", 3)})
    assert_agrees(model, halve, randn(8, 3))
    with pytest.raises(ingot.ShapeError, match=r"exported for .* % 2"):
        model.run(x_0=randn(5, 3))

    half = Dim("half", max=8)
    graph = export(tmp_path, lambda x: x.view(-1, 2).sum(1), randn(6), varying=[{0: 2 * half}])
    assert_agrees(build(graph), lambda x: x.view(-1, 2).sum(1), randn(16))
    assert "of at most 8" in support.refusal("check", graph, "--shape=x_0=18")


@both_forms
def test_sizes_from_the_data(tmp_path, decomposes):
    def pick(x, count):
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= 5)
        return x[x > 0] * 2, x[:n].sum(0), torch.arange(n), x[n], x.topk(n, 0)[0]

    model = build(export(tmp_path, pick, randn(6, 3), torch.tensor(2), decomposes=decomposes))
    for n in (0, 5, 3):
        assert_agrees(model, pick, randn(6, 3, seed=n), torch.tensor(n))
    with pytest.raises(ingot.Error, match=r"at most 5|<= 5"):
        model.run(x_0=randn(6, 3), x_1=6)


def control(x):
    def step(total, row):
        return total * 0.5 + row, (total * row).tanh()

    y = cond(x.sum() > 0, lambda a: a.sin(), lambda a: a.cos() * 2, (x,))
    count, grown = while_loop(
        lambda i, a: a.abs().max() < 20,
        lambda i, a: (i + 1, a * 1.5 + y),
        (torch.tensor(0), x.clone()),
    )
    return count, grown, scan(step, torch.zeros(3), y), map(lambda row: row.cumsum(0), y)


@pytest.mark.parametrize("rows", [3, 20])
def test_branches_and_loops(tmp_path, rows):
    graph = export(tmp_path, control, randn(rows, 3))
    model = build(graph)
    for sign in (1, -1):
        assert_agrees(model, torch.export.load(graph).module(), randn(rows, 3) * sign)
    support.ingot("check", graph)
    with pytest.raises(ingot.LimitError):
        build(graph, limit=2).run(x_0=randn(rows, 3))


def compare_gradients(folder, module, x, *flags, decomposes=False):
    graph = export(folder, module, x, decomposes=decomposes)
    y = module(x.requires_grad_())
    y.backward(head := randn(*y.shape, seed=5))
    inputs = {"x_0": x.detach().numpy(), "head_grad.0": head.numpy()}
    results = support.run(folder, graph, inputs, "--grad=params,x_0", *flags)
    expected = {
        f"grad.{name}": p.grad for name, p in module.named_parameters() if p.requires_grad
    } | {"grad.x_0": x.grad}
    assert {name for name in results if name.startswith("grad.")} == set(expected)
    for name, gradient in expected.items():
        np.testing.assert_allclose(
            results[name], gradient, atol=1e-4 * gradient.abs().max().item() + 1e-6, err_msg=name
        )


def test_gradients(tmp_path):
    def compute(m, x):
        y = m.norm(m.conv(x)).relu_().flatten(2)
        y = y + m.embed(torch.tensor([0, 2, 1, 0]))[:, :1]
        with torch.no_grad():
            scale = y.abs().mean()
        y = y.clone()
        y[:, 0] = F.hardtanh(y[:, 1] * 1, 0, 0.5) * y[:, 2].detach().clone()
        blind = (torch.arange(4) > 0)[:, None].expand(4, 4)
        y = F.scaled_dot_product_attention(y, y, y, blind) * scale
        return m.frozen(y) + y.round().mul(y.detach()).amax(1, True) + y.norm(dim=-1, keepdim=True)

    torch.manual_seed(0)
    parts = {
        "conv": nn.Conv2d(3, 4, 3, bias=False),
        "norm": nn.BatchNorm2d(4),
        "embed": nn.Embedding(3, 2, padding_idx=0),
    }
    compare_gradients(
        tmp_path,
        Function(compute, **parts, frozen=nn.Linear(9, 9).requires_grad_(False)),
        randn(2, 3, 5, 5),
    )


def test_branches_and_loops_are_written_out_for_gradients(tmp_path):
    graph = export(tmp_path, control, randn(3, 3))
    assert "--limit" in support.refusal("check", graph, "--grad=x_0")
    support.ingot("check", graph, "--grad=x_0", "--limit=30")
    results = support.run(
        tmp_path, graph, {"x_0": randn(3, 3).numpy()}, "--device=cuda:0", "--limit=30"
    )
    np.testing.assert_allclose(results["output_1"], control(randn(3, 3))[1], rtol=1e-4)


def test_training_follows_pytorch(tmp_path):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))
    x, labels = randn(16, 4), torch.arange(16) % 3
    program = torch.export.export(net, (x,), dynamic_shapes=({0: AUTO},))
    torch.export.save(program, graph := tmp_path / "net.pt2")
    data = support.save(tmp_path / "data.npz", {"input": x.numpy(), "label": labels.numpy()})
    flags = "--loss=cross-entropy --optimizer=sgd --lr=0.1 --batch=16 --epochs=3"
    support.ingot("train", graph, "--data", data, *flags.split(), "-o", tmp_path / "run")
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(net(x), labels).backward()
        optimizer.step()
    trained = export(tmp_path, net.eval(), x)
    assert_agrees(
        build(trained, params=tmp_path / "run/weights.safetensors"), net, x, tolerance=1e-4
    )
