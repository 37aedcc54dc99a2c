"""Training steps against MXNet's executor and optimisers, from the same start."""

import gzip
import json
import math

import mxnet as mx
import numpy as np
import pytest

from tests.e2e.support import SHARED_MODELS, ingot, needs_shared_models, normal, save, wide
from tests.e2e.training import models
from tests.e2e.training.models import assert_close, prepare, read_log, samples, train
from tools.compare import oracle
from tools.compare.models import find_models

STEPS = 20
RULES = {
    "sgd": (
        ["--optimizer=sgd", "--momentum=0.9", "--lr=0.01", "--wd=1e-3"],
        {"momentum": 0.9, "learning_rate": 0.01, "wd": 1e-3},
    ),
    # MXNet rounds the betas to float32, which is enough to part two runs of a ResNet.
    "adam": (
        ["--optimizer=adam", "--lr=0.001", "--wd=1e-3", "--beta1=0.875", "--beta2=0.9990234375"],
        {"learning_rate": 0.001, "wd": 1e-3, "beta1": 0.875, "beta2": 0.9990234375},
    ),
}


def train_in_mxnet(symbol, start, batches, optimizer, axis=0, before_update=None):
    names = [name for name in symbol.list_arguments() if name in start]
    executor = oracle.bind(symbol, start | batches[0], names)
    update = mx.optimizer.get_updater(optimizer)
    for step, batch in enumerate(batches, 1):
        executor.forward(is_train=True, **batch)
        executor.backward()
        optimizer.rescale_grad = 1 / batch["data"].shape[axis]
        if isinstance(optimizer, mx.optimizer.Adam):
            # MXNet adds it before the bias is corrected, and Adam's authors after.
            optimizer.epsilon = 1e-8 * math.sqrt(1 - optimizer.beta2**step)
        if before_update:
            before_update(executor, names)
        for name in names:
            update(name, executor.grad_dict[name], executor.arg_dict[name])
    arrays = executor.arg_dict | executor.aux_dict
    return {name: arrays[name].asnumpy() for name in start}


def split(data, count, axis=0):
    parts = {
        name: np.split(array, count, min(axis, array.ndim - 1)) for name, array in data.items()
    }
    return [{name: each[i] for name, each in parts.items()} for i in range(count)]


def labelled(data, name="top_label"):
    return {"data": data["data"], name: data["label"].astype(data["data"].dtype)}


def distance_from_mxnet(folder, command, symbol, data, rule, axis=0):
    """The distance between the two results, as a share of how far MXNet's weights moved."""
    flags, settings = RULES[rule]
    batch = data["data"].shape[axis] // STEPS
    command = [*command, f"--batch={batch}", f"--batch-axis={axis}", "--no-shuffle", *flags]
    start = train(folder / "start", *command, "--steps=0")
    ours = train(folder / "end", *command)
    start = {name: array.astype(data["data"].dtype) for name, array in start.items()}
    optimizer = mx.optimizer.create(rule, **settings)
    theirs = train_in_mxnet(symbol, start, split(data, STEPS, axis), optimizer, axis)

    def distance(a, b):
        return math.sqrt(sum(((a[name] - b[name]) ** 2).sum() for name in a))

    # The statistics move far, and would hide the weights.
    shares = [
        distance({name: ours[name] for name in part}, theirs)
        / distance({name: start[name] for name in part}, theirs)
        for part in ({*symbol.list_arguments()} & {*start}, symbol.list_auxiliary_states())
        if part
    ]
    return max(shares)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name, shape", [("mlp", [784]), ("lenet", [1, 28, 28])])
def test_twenty_steps_follow_mxnet(tmp_path, rule, name, shape):
    symbol = models.mlp(128, 10) if name == "mlp" else models.lenet()
    data = labelled(samples(STEPS * 16, *shape, classes=10))
    assert distance_from_mxnet(tmp_path, prepare(tmp_path, symbol, data), symbol, data, rule) < 1e-3


def find_shared(name):
    return next(model for model in find_models(SHARED_MODELS, {}) if model.name == name)


@needs_shared_models
@pytest.mark.parametrize("rule", ["sgd", wide("adam")])
def test_resnet20_follows_mxnet(tmp_path, rule):
    """In float64: in float32 a ReLU that rounds the other way soon parts any two programs."""
    model, data = find_shared("cifar-resnet20-v1"), samples(STEPS * 4, 3, 32, 32, classes=10)
    data["data"] = data["data"].astype(np.float64)
    graph = json.loads(model.symbol().tojson())
    for node in graph["nodes"]:
        node.get("attrs", {}).pop("__dtype__", None)
    symbol = mx.sym.SoftmaxOutput(mx.sym.load_json(json.dumps(graph)), name="top")
    command = [
        "train",
        model.graph,
        "--params",
        model.params,
        "--loss=cross-entropy",
        "--dtype=data=f64",
    ]
    command += ["--data", save(tmp_path / "data.npz", data)]
    assert distance_from_mxnet(tmp_path, command, symbol, labelled(data), rule) < 1e-3


@needs_shared_models
@pytest.mark.parametrize("rule", [wide("sgd"), "adam"])
def test_lstm_follows_mxnet(tmp_path, rule):
    model = find_shared("lstm-ptb")
    words = np.random.default_rng(0).integers(0, 500, (13, STEPS * 4)).astype(np.float32)
    data = {"data": words[:-1], "softmax_label": words[1:]}
    command = ["train", model.graph, "--data", save(tmp_path / "data.npz", data)]
    assert distance_from_mxnet(tmp_path, command, model.symbol(), data, rule, axis=1) < 1e-3


@needs_shared_models
def test_lenet_learns_digits(tmp_path):
    def read(kind, header):
        content = gzip.decompress((SHARED_MODELS / f"_inputs/t10k-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images, labels = read("images-idx3", 16).reshape(-1, 1, 28, 28) / 255, read("labels-idx1", 8)
    unseen = save(tmp_path / "unseen.npz", {"data": images[8000:], "label": labels[8000:]})
    command = prepare(tmp_path, models.lenet(), {"data": images[:8000], "label": labels[:8000]})
    flags = [
        "--epochs=4",
        "--lr=0.05",
        "--momentum=0.9",
        "--schedule=cosine",
        "--validation",
        unseen,
    ]
    weights = train(tmp_path / "out", *command, *flags)
    executor = oracle.bind(models.lenet(), weights | {"data": images[8000:].astype(np.float32)})
    accuracy = (executor.forward()[0].asnumpy().argmax(1) == labels[8000:]).mean()
    assert accuracy >= 0.97
    assert read_log(tmp_path / "out")["validation_accuracy"][-1] == pytest.approx(accuracy)


class Small:
    """Four batches of eight, in their order."""

    def __init__(self, folder, symbol=None, data=None):
        self.folder, self.runs = folder, 0
        self.symbol = models.mlp() if symbol is None else symbol
        self.data = data or labelled(samples(32))
        self.command = [*prepare(folder, self.symbol, self.data), "--no-shuffle", "--lr=0.1"]
        self.start = self.ours("--steps=0")

    def ours(self, *flags, batch=8):
        self.runs += 1
        self.output = self.folder / str(self.runs)
        return train(self.output, *self.command, f"--batch={batch}", *flags)

    def theirs(self, optimizer=None, **options):
        optimizer = optimizer or mx.optimizer.SGD(learning_rate=0.1)
        return train_in_mxnet(self.symbol, self.start, split(self.data, 4), optimizer, **options)


@pytest.fixture
def small(tmp_path):
    return Small(tmp_path)


def test_clipping_by_value(small):
    expected = small.theirs(mx.optimizer.SGD(learning_rate=0.1, clip_gradient=0.02, wd=0.1))
    assert_close(small.ours("--clip-value=0.02", "--wd=0.1"), expected)


def test_clipping_by_norm(small):
    def clip(executor, names):
        assert (
            mx.gluon.utils.clip_global_norm([executor.grad_dict[name] for name in names], 8 * 0.5)
            > 4
        )

    assert_close(small.ours("--clip-norm=0.5"), small.theirs(before_update=clip))
    assert_close(small.ours("--clip-norm=1e6"), small.theirs())


def test_adamw_decays_apart_from_the_gradient(small):
    def decay(executor, names):
        for name in names:
            executor.arg_dict[name] *= 1 - 0.1 * 0.01

    expected = small.theirs(mx.optimizer.Adam(learning_rate=0.1, beta1=0.8), before_update=decay)
    assert_close(small.ours("--optimizer=adamw", "--beta1=0.8"), expected, 1e-4)


def test_factors_from_the_graph_and_from_flags(tmp_path):
    weight = mx.sym.Variable("fc1_weight", lr_mult=0.5, wd_mult=3)
    x = mx.sym.FullyConnected(mx.sym.Variable("data"), weight, num_hidden=9, name="fc1")
    x = mx.sym.FullyConnected(mx.sym.tanh(x), num_hidden=5, name="fc2")
    small = Small(tmp_path, mx.sym.SoftmaxOutput(x, name="top"))
    optimizer = mx.optimizer.SGD(learning_rate=0.1, wd=0.1)
    optimizer.lr_mult = {"fc1_weight": 0.5, "fc1_bias": 0, "fc2_weight": 2, "fc2_bias": 2}
    optimizer.wd_mult = {"fc1_weight": 3, "fc2_bias": 0}
    flags = ["--wd=0.1", "--lr-mult=fc2_*=2", "--wd-mult=fc2_bias=0", "--freeze=fc1_bias"]
    expected = small.theirs(optimizer)
    assert_close(small.ours(*flags), expected)

    start, converted = save(tmp_path / "start.npz", small.start), tmp_path / "net.json"
    ingot(
        "convert",
        small.command[1],
        "--params",
        start,
        "--training",
        "--shape=data=8,12",
        "-o",
        converted,
    )
    small.command[1] = converted
    assert_close(small.ours(*flags, "--params", start), expected)


@pytest.mark.parametrize("rule", [["--momentum=0.9"], ["--optimizer=adam", "--clip-norm=0.5"]])
def test_accumulated_batches_are_one_large_batch(small, rule):
    # Each epoch ends with an update of two batches, of which one is short.
    flags = [*rule, "--epochs=2"]
    assert_close(small.ours(*flags, "--accumulate=4", batch=6), small.ours(*flags, batch=24), 1e-4)


def test_a_short_last_batch_is_a_mean_of_its_own(small):
    first, last = split(small.data, 1)[0], {name: x[24:] for name, x in small.data.items()}
    first = {name: x[:24] for name, x in first.items()}
    optimizer = mx.optimizer.SGD(learning_rate=0.1)
    middle = train_in_mxnet(small.symbol, small.start, [first], optimizer)
    assert_close(small.ours("--drop-last", batch=24), middle)
    assert_close(small.ours(batch=24), train_in_mxnet(small.symbol, middle, [last], optimizer))


def log_softmax(x):
    return x - np.log(np.exp(x).sum(1, keepdims=True))


def hinge(x, label):
    side = np.where(np.arange(5) == label[:, None], 1, -1)
    return (np.maximum(1 - side * x, 0) ** 2).sum(1).mean()


CLASSES, TARGETS = samples(32)["label"], np.exp(log_softmax(normal(32, 5)))
HEADS = {
    "SoftmaxOutput": (CLASSES, lambda x, y: -log_softmax(x)[range(8), y.astype(int)].mean()),
    "SVMOutput": (CLASSES, hinge),
    "LinearRegressionOutput": (TARGETS, lambda x, y: ((x - y) ** 2).mean()),
    "MAERegressionOutput": (TARGETS, lambda x, y: abs(x - y).mean()),
    "LogisticRegressionOutput": (TARGETS, lambda x, y: (np.log1p(np.exp(x)) - x * y).mean()),
}


def first_scores(small):
    arrays = small.start | {"data": small.data["data"][:8]}
    return oracle.bind(models.mlp(head=None), arrays).forward()[0].asnumpy()


@pytest.mark.parametrize("head", HEADS)
def test_loss_heads(tmp_path, head):
    label, loss = HEADS[head]
    small = Small(
        tmp_path, models.mlp(head=getattr(mx.sym, head)), labelled(samples(32) | {"label": label})
    )
    assert_close(small.ours(), small.theirs())
    assert read_log(small.output)["loss"][0] == pytest.approx(
        loss(first_scores(small), label[:8]), 1e-5
    )


@pytest.mark.parametrize(
    "head, kind, label, equal, factor",
    [
        (None, "cross-entropy", CLASSES, "SoftmaxOutput", 1),
        (mx.sym.softmax, "cross-entropy", CLASSES, "SoftmaxOutput", 1),
        (mx.sym.SoftmaxOutput, "cross-entropy", CLASSES.astype(np.float32), "SoftmaxOutput", 1),
        (None, "cross-entropy", TARGETS, "SoftmaxOutput", 1),
        (None, "mse", TARGETS, "LinearRegressionOutput", 2),
    ],
)
def test_added_losses(tmp_path, head, kind, label, equal, factor):
    data = samples(32) | {"label": label}
    small = Small(tmp_path, models.mlp(head=getattr(mx.sym, equal)), labelled(data))
    expected = small.theirs(mx.optimizer.SGD(learning_rate=0.1 * factor))
    small.ours()
    first_loss = read_log(small.output)["loss"][0]
    prepare(tmp_path, models.mlp(head=head), data)
    assert_close(small.ours(f"--loss={kind}"), expected)
    assert read_log(small.output)["loss"][0] == pytest.approx(first_loss, 1e-5)


def test_an_output_that_is_the_loss(tmp_path):
    small = Small(tmp_path)
    scores, label = mx.sym.log_softmax(models.mlp(head=None)), mx.sym.Variable("top_label")
    prepare(tmp_path, -mx.sym.pick(scores, label), small.data)
    assert_close(small.ours("--loss=output"), small.theirs())
    prepare(tmp_path, -mx.sym.mean(mx.sym.pick(scores, label)), small.data)
    assert_close(small.ours(), small.theirs())


def test_small_updates_of_half_precision_weights_add_up(small):
    small.command.remove("--lr=0.1")
    start = {name: array.astype(np.float16) for name, array in small.start.items()}
    flags = ["--params", save(small.folder / "half.npz", start), "--lr=1e-4", "--epochs=100"]
    half, full = small.ours(*flags, "--dtype=data=f16"), small.ours(*flags)
    assert half["fc2_weight"].dtype == np.float16
    assert abs(full["fc2_weight"] - start["fc2_weight"]).max() > 5e-3
    assert_close(half, full, 5e-4)


@pytest.mark.parametrize(
    "devices",
    [
        ["cuda:0"],
        ["front=cpu:1", "back=cpu:2"],
        ["front=cuda:0", "back=cpu:0"],
        ["front=cuda:0", "back=cuda:1"],
    ],
)
def test_devices(tmp_path, devices):
    with mx.AttrScope(ctx_group="front"):
        x = mx.sym.FullyConnected(mx.sym.Variable("data"), num_hidden=16, no_bias=True, name="fc1")
        x = mx.sym.BatchNorm(x, fix_gamma=False, name="norm")
    with mx.AttrScope(ctx_group="back"):
        x = mx.sym.FullyConnected(mx.sym.tanh(x), num_hidden=5, name="fc2")
        small = Small(tmp_path, mx.sym.SoftmaxOutput(x, name="top"))
    flags = [
        "--momentum=0.9",
        "--clip-norm=1",
        "--accumulate=2",
        "--epochs=3",
        "--validation",
        tmp_path / "data.npz",
    ]
    expected = small.ours(*flags)
    assert_close(small.ours(*flags, *(f"--device={device}" for device in devices)), expected)


def test_batch_statistics_move_as_in_mxnet(tmp_path):
    x = mx.sym.BatchNorm(models.mlp(head=None), name="norm")
    small = Small(tmp_path, mx.sym.SoftmaxOutput(x, name="top"))
    assert_close(small.ours(), small.theirs())
    assert "aux:norm_moving_var" in mx.nd.load(str(small.output / "weights.params"))
