"""Each family of operators, as exported and decomposed. `./dev torch-operators` tries far more."""

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional as F

from tests.e2e.support import ingot, refusal
from tests.e2e.torch_models.programs import Function, build, check, export, randn

aten = torch.ops.aten
X, Y = randn(2, 4, 6, 7), randn(2, 4, 6, 7, seed=1)
EDGES = torch.tensor([0.0, -0.0, 1, -1, 2.5, -2.5, 3.5, np.inf, -np.inf, np.nan])


def functions(x, y):
    names = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor
        frac log log10 log1p log2 neg reciprocal round rsqrt sigmoid sign sin sinc sinh sqrt tanh
        trunc"""
    results = {name: getattr(torch, name)(x) for name in names.split()}
    for name in [
        "relu6",
        "silu",
        "mish",
        "gelu",
        "selu",
        "elu",
        "celu",
        "softplus",
        "logsigmoid",
        "hardswish",
        "hardsigmoid",
        "hardtanh",
        "leaky_relu",
        "softshrink",
    ]:
        results[name] = getattr(F, name)(x)
    return (
        results,
        x**0.5,
        x**-2,
        2**x,
        x.abs() ** y,
        F.gelu(x, approximate="tanh"),
        F.glu(x, 1),
        torch.lerp(x, y, 0.7),
    )


def edges(x, y):
    x, y = EDGES[:, None] + 0 * x.sum(), EDGES
    names = "atan2 maximum minimum fmax fmin hypot eq ne lt ge logical_xor isclose"
    return (
        {name: getattr(torch, name)(x, y) for name in names.split()},
        x.isinf(),
        x.isnan(),
        x.round(),
        x.nan_to_num(),
    )


def arithmetic(x, y):
    i, j = (x * 9).long(), (y * 3).int() * 2 + 1
    return (
        [
            (
                a // b,
                a % b,
                torch.fmod(a, b),
                a / b,
                torch.div(a, b, rounding_mode="trunc"),
                torch.add(a, b, alpha=2),
                3 - a,
            )
            for a, b in [(i, j), (x, y), (i, 2.5), (j, torch.tensor(-3))]
        ],
        i & j,
        i | 5,
        i ^ j,
        ~i,
        i << 2,
        i >> 1,
        (x > 0) + (y > 0),
        (x > 0) * y,
        i.clamp(-2, 3),
        x.clamp(y),
        i.to(torch.uint8) < j.to(torch.int8),
        i > 0.5,
    )


def reductions(x, y):
    return (
        x.sum(), x.sum((1, -1), True), (x > 0).sum(1), x.mean(2), x.prod(0), x.amax((0, 2)),
        x.min(), *x.max(1), x.argmin(), x.argmax(2, True), (x > 2).any(1), (x > -2).all(), x.var(1),
        x.std((1, 2), correction=0), x.logsumexp(3), x.norm(3, 1), F.normalize(x), x.cumsum(2),
        x.cumprod(1), *x.cummax(2), *x.cummin(1), x.logcumsumexp(1), *x.sort(1, True),
        *x.topk(3, largest=False), x.median(2)[0], x.softmax(1), x.log_softmax(-1),
        torch.searchsorted(x.sort()[0], y),
        torch.bucketize(x, torch.tensor([-1.0, 0, 1]), right=True),
    )  # fmt: skip


def movement(x, y):
    return (
        x.permute(3, 0, 2, 1).flatten(1, 2), x[1, :, 1::2, -3:],
        x[:, None].expand(-1, 3, -1, -1, -1), x.repeat(2, 1, 1, 1, 2), x.flip(1, 3),
        x.roll((2, -1), (2, 3)), torch.cat([x, y.half(), torch.tensor([])], 1),
        torch.stack([x, y], -1), x.split(4, -1), x.chunk(2, 3), x.tensor_split(3, 3), x.unbind(),
        x.diagonal(1, 3, 2), x.unfold(3, 3, 2), x.mT.as_strided((3, 4), (5, 2), 7), x.tril(-1),
        x.triu(2), torch.diag_embed(x[0], 1), x.diff(2), F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[..., 1:], 2), x.repeat_interleave(2, 1), x.movedim((0, 1), (3, 0)),
        x.view(torch.int32),
        [F.pad(x, (2, 1, -1, 3), mode)
          for mode in ["constant", "reflect", "replicate", "circular"]],
        torch.arange(1, 4, 0.7), torch.linspace(-1, 2, 6), torch.eye(2, 3),
    )  # fmt: skip


def indexing(x, y):
    i, order = torch.tensor([[1, -1], [0, 3]]), y.argsort(2)
    few = order[:, :2, :4, :5]
    return (
        x[:, i], x[:, i, :, i], x[:, :, i, i.T], x[y > 0], x[:, y[0, :, :, 0] > 0],
        x.gather(2, few), x.index_select(3, i[1]), (y > 1).nonzero(), x.scatter(2, few, y),
        x.scatter(2, few, 3.0), x.scatter_add(2, few % 2, y),
        x.index_add(1, i[1], y[:, :2], alpha=2), x.index_fill(1, i[1], 9),
        [x.scatter_reduce(2, few % 3, y, kind, include_self=own)
          for kind in ["sum", "prod", "mean", "amax", "amin"] for own in [True, False]],
        x.index_put((i[1] % 2, i[1]), y[0, 0], True), x.masked_scatter(y > 0, y),
        x.masked_fill(y > 0, -1), torch.where(y > 0, x, 2), F.one_hot(order, 6),
        F.embedding(order, x[0, 0]),
        [F.embedding_bag(order[0, 0, 0], x[0, 0], torch.tensor([0, 3, 3]), mode=mode)
          for mode in ["sum", "mean", "max"]],
    )  # fmt: skip


def products(x, y):
    mask = (y[:, :1, :, :6] > 0) & (torch.arange(6) > 0)[:, None]
    return (
        x @ y.mT, x[0, 0] @ y[0, 0, 0], F.linear(x, y[0, 0], y[0, 0, :, 0]),
        torch.baddbmm(x[0, ..., :6], x[1], y[1].mT, beta=2, alpha=0.5),
        torch.einsum("abij,cbkj->aick", x, y), torch.tensordot(x, y, ([1, 3], [1, 3])),
        torch.cdist(x, y), F.pdist(x[0, 0], 1), F.cosine_similarity(x, y),
        F.scaled_dot_product_attention(x, y, x, mask),
        F.scaled_dot_product_attention(x, y[:, :2], x[:, :2], is_causal=True, scale=0.3,
          enable_gqa=True),
        F.scaled_dot_product_attention(x[0], y[0], y[1], x[0, 0, :, :6]),
        F.cross_entropy(x, y.argmax(1), y[0, :, 0, 0].abs(), ignore_index=2, label_smoothing=0.1),
        F.mse_loss(x, y), F.huber_loss(x, y, "sum", 0.5),
        F.binary_cross_entropy_with_logits(x, y.sigmoid()),
    )  # fmt: skip


def layers(x, y):
    w, scale, volume = y[:, :, :3, :2], y[0, :, 0, 0], x[:, None]
    return (
        F.conv2d(x, w, scale[:2], (2, 1), 1, (1, 2)),
        F.conv2d(x[0], w[:, :2], padding="same", groups=2), F.conv1d(x[0], y[0, :3, :, :2]),
        F.conv3d(volume, w[:, None]), F.conv_transpose2d(x, w.transpose(0, 1), None, 2, 1, 1, 2),
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True), F.max_pool3d(volume, 2),
        F.avg_pool2d(x, 3, 2, 1, True, False), F.avg_pool3d(volume, 2, divisor_override=3),
        F.avg_pool1d(x[0], 2), F.adaptive_avg_pool2d(x, (4, 3)),
        F.adaptive_avg_pool3d(volume, (2, 3, 1)), F.adaptive_max_pool2d(x, (4, 5), True),
        F.fold(F.unfold(x, 2, 2, 1), (6, 7), 2, 2, 1), F.prelu(x, scale),
        F.batch_norm(x, scale, scale.abs(), scale, scale),
        F.batch_norm(x, None, None, training=True), F.instance_norm(x, weight=scale),
        F.group_norm(x, 2, scale, scale), F.layer_norm(x, (6, 7), y[0, 0]),
        F.rms_norm(x, (7,), y[0, 0, 0]),
    )  # fmt: skip


def images(x, y):
    modes = [
        ("nearest", {}),
        ("nearest-exact", {}),
        ("bilinear", {}),
        ("bilinear", {"align_corners": True}),
        ("bicubic", {}),
        ("bicubic", {"antialias": True}),
    ]
    grid = F.affine_grid(y[:, 0, :2, :3], (2, 4, 5, 3), False)
    return (
        [F.interpolate(x, **size, mode=mode, **more)
          for mode, more in modes for size in [{"size": (4, 11)}, {"scale_factor": 1.7}]],
        [F.grid_sample(x, grid, mode, outside, False)
          for mode, outside in [("bilinear", "zeros"), ("nearest", "border"),
                                ("bicubic", "reflection")]],
    )  # fmt: skip


def spectra(x, y):
    z, spectrum = torch.complex(x, y), torch.fft.rfft2(x, norm="ortho")
    turned = z[:, 1:].transpose(1, 2) * torch.polar(x[0, 0, 0].abs(), y[0, 0, 0])
    frames = torch.stft(x.reshape(2, -1), 16, 5, 12, torch.hann_window(12), return_complex=True)
    return (
        spectrum,
        torch.fft.irfft2(spectrum * 2j, (6, 7)),
        torch.fft.ifft(z, 5, 1),
        torch.fft.fftshift(z),
        turned,
        (z / z.conj()).sum(1),
        z.abs(),
        frames.abs(),
    )


def backward(x, y):
    w, scale = y[:, :, :3, :3], y[0, :, 0, 0].contiguous()
    _, mean, rstd = aten.native_layer_norm(x, [7], y[0, 0, 0], None, 1e-5)
    _, centre, spread = aten.native_group_norm(x, scale, None, 2, 4, 42, 2, 1e-5)
    pooled, where = F.max_pool2d(x, 3, 2, return_indices=True)
    return (
        aten.convolution_backward(y[:, :2], x, w, [2], [1, 1], [1, 1], [1, 1], False, [0, 0], 1,
          [True] * 3),
        aten.native_layer_norm_backward(y, x, [7], mean, rstd, y[0, 0, 0], y[0, 0, 0], [True] * 3),
        aten.native_group_norm_backward(y, x, centre, spread, scale, 2, 4, 42, 2, [True] * 3),
        aten.max_pool2d_with_indices_backward(pooled, x, [3, 3], [2, 2], [0, 0], [1, 1], False,
          where),
        aten.avg_pool2d_backward(pooled, x, [3, 3], [2, 2], [0, 0], False, True, None),
        aten._adaptive_avg_pool2d_backward(pooled, x),
        aten.embedding_dense_backward(x, y.argmax(-1), 8, 2, False), x.clone().resize_(3, 5),
    )  # fmt: skip


@pytest.mark.parametrize("decomposes", [False, True])
@pytest.mark.parametrize(
    "family",
    [
        functions,
        edges,
        arithmetic,
        reductions,
        movement,
        indexing,
        products,
        layers,
        images,
        spectra,
        backward,
    ],
)
def test_a_family(tmp_path, family, decomposes):
    check(tmp_path, family, X, Y, decomposes=decomposes)


def test_every_core_operator_has_an_entry():
    names = [
        name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")
    ]
    overloads = (
        getattr(getattr(aten, n.partition(".")[0]), n.partition(".")[2] or "default", None)
        for n in names
    )
    core = [str(each) for each in overloads if torch.Tag.core in getattr(each, "tags", ())]
    assert len(core) > 180
    answers = ingot("operators", "--torch", *core).splitlines()
    assert [line for line in answers if not line.endswith(": supported")] == []


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(tmp_path, dtype):
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv2d(4, 4, 3),
        nn.BatchNorm2d(4),
        nn.SiLU(),
        nn.Linear(5, 8),
        nn.LayerNorm(8),
        nn.Softmax(-1),
    )
    tolerance = 4 * torch.finfo(dtype).eps
    module = Function(lambda m, x: m.net(x.to(dtype)), net=net.to(dtype).eval())
    check(tmp_path, module, X, tolerance=tolerance * (8 if dtype == torch.float64 else 1))


@pytest.mark.parametrize(
    ("amounts", "fill", "is_absorbed"),
    [
        ((0, 1, 2, 5), 0, True),
        ((1, 1, 1, 1), 2, False),
        ((-1, 2, 0, 0), 0, None),
        ((0, 0, 0, 0, 0, 0, 1, 0), 0, False),
    ],
)
def test_a_convolution_takes_over_zeros_around_its_image(tmp_path, amounts, fill, is_absorbed):
    torch.manual_seed(0)
    module = Function(
        lambda m, x: m.conv(F.pad(m.conv(x), amounts, value=fill)), conv=nn.Conv2d(4, 4, 3, 2, 1)
    )
    ops = ingot("compile", check(tmp_path, module, X), "--emit=simplify")
    assert is_absorbed in (None, "ingot.pad" not in ops)


def test_recurrent_layers(tmp_path):
    torch.manual_seed(0)
    parts = {
        "lstm": nn.LSTM(7, 5, 2, batch_first=True, bidirectional=True, proj_size=3),
        "gru": nn.GRU(7, 5, bias=False),
        "plain": nn.RNN(7, 5, nonlinearity="relu"),
        "cell": nn.LSTMCell(7, 5),
    }
    check(
        tmp_path,
        Function(lambda m, x: (m.lstm(x)[0], m.gru(x), m.plain(x), m.cell(x[0])), **parts),
        X[0],
    )
    if torch.__version__ < "2.11":
        assert "a fault of PyTorch 2.10" in refusal("check", export(tmp_path, parts["lstm"], X[0]))
    else:
        check(tmp_path, parts["lstm"], X[0])


def test_the_operators_of_torchvision(tmp_path):
    def detect(x, y):
        corners = y[0, 0, :, :2].abs() * 2
        boxes = torch.cat([corners, corners + 3], 1)
        offsets = y.reshape(2, -1)[:, :160].reshape(2, 8, 5, 4)
        return (
            torchvision.ops.nms(boxes, x[0, 0, :, 0], 0.3),
            torchvision.ops.roi_align(x, [boxes, boxes[:2]], 2, 0.9, aligned=True),
            torchvision.ops.deform_conv2d(x[..., :5], offsets, y[:, :, :2, :2]),
        )

    check(tmp_path, detect, X, Y)


def test_a_quantised_program_multiplies_its_codes(tmp_path):
    import torch.ao.quantization.fx._decomposed

    ops = torch.ops.quantized_decomposed

    def layer(m, x):
        codes = ops.quantize_per_tensor(x, 0.03125, 120, 0, 255, torch.uint8)
        weights = ops.dequantize_per_channel(m.codes, m.scales, None, 0, -127, 127, torch.int8)
        return F.linear(
            ops.dequantize_per_tensor(codes, 0.03125, 120, 0, 255, torch.uint8), weights
        )

    module = Function(layer, codes=(randn(32, 64) * 30).to(torch.int8), scales=randn(32).abs())
    graph = check(tmp_path, module, randn(8, 64))
    assert "xi32>" in ingot("compile", graph, "--emit=adapt")


def test_random_numbers_have_their_distributions(tmp_path):
    def draw(x):
        return (
            torch.rand_like(x),
            torch.randn(9000),
            torch.randint(3, 7, (9000,)),
            torch.randperm(50),
            F.dropout(x, 0.25),
            torch.bernoulli(x / 5),
        )

    model = build(export(tmp_path, draw, torch.ones(9000)))
    uniform, normal, whole, order, dropped, coins = model.run(
        x_0=np.ones(9000, np.float32)
    ).values()
    means = [
        each.mean() for each in (uniform, normal, normal**2, whole, dropped == 0, dropped, coins)
    ]
    np.testing.assert_allclose(means, [0.5, 0, 1, 4.5, 0.25, 1, 0.2], atol=0.05)
    assert set(whole) == {3, 4, 5, 6} and sorted(order) == list(range(50)) != list(order)
