"""--precision int8 and bf16."""

import gzip
import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest

import ingot as runtime
from tests.e2e.support import (
    SHARED_MODELS,
    attempt,
    ingot,
    inspect,
    needs_shared_models,
    normal,
    refusal,
    run,
    save,
)

#: Every machine that runs the tests has its instructions, and it gains from int8.
CPU = "--cpu=x86-64-v3"


def write_chain(folder, shape, layers):
    """Each layer is a name, an op, its weight if it has one, and attributes."""
    nodes, weights, top = [], {}, "x"
    for name, op, weight, attributes in layers:
        inputs = [top]
        if weight is not None:
            weights[f"{name}.weight"] = np.float32(weight)
            inputs.append(f"{name}.weight")
        nodes.append({"name": (top := name), "op": op, "inputs": inputs, "attributes": attributes})
    graph = {
        "ingot": 1,
        "inputs": [{"name": "x", "shape": shape}],
        "weights": [{"name": name, "shape": array.shape} for name, array in weights.items()],
        "nodes": nodes,
        "outputs": [top],
    }
    (folder / "net.json").write_text(json.dumps(graph))
    return [folder / "net.json", f"--params={save(folder / 'net.npz', weights)}"]


def dense(name, weight):
    return name, "matmul", weight / len(weight) ** 0.5, {}


def write_mlp(folder, shape=(4, 128), weights=None):
    first, second, third = weights or (normal(128, 128, seed=i) for i in range(3))
    layers = [dense("a", first), ("r", "relu", None, {}), dense("b", second), dense("c", third)]
    return write_chain(folder, shape, layers)


def int8(folder, samples, cpu=CPU):
    return ["--precision=int8", f"--calibrate={save(folder / 'samples.npz', samples)}", cpu]


def compile_with_note(folder, *arguments):
    done = attempt("compile", *arguments, "-o", folder / "net")
    assert done.returncode == 0, done.stderr
    return done.stderr


def relative_error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def measure(folder, source, x):
    """The artifact's error on batches of four."""
    (wanted,) = run(folder, source[0], {"x": x}, source[1], "--dim=n=1..999").values()
    model = runtime.load(folder / "net")
    got = [next(iter(model.run(x=part).values())) for part in np.split(x, len(x) // 4)]
    return relative_error(np.concatenate(got), wanted)


def count_kernels(folder, kind):
    return sum(step["name"].startswith(kind) for step in inspect(folder / "net")["steps"])


@pytest.mark.parametrize("sizes", ["4", "1|4", "1..64"])
def test_the_note_gives_the_error_that_the_artifact_has(tmp_path, sizes):
    source, x = write_mlp(tmp_path, ["n", 128]), normal(16, 128)
    note = compile_with_note(tmp_path, *source, f"--dim=n={sizes}", *int8(tmp_path, {"x": x}))
    assert "quantised 3 of 3 layers" in note and "times as fast" in note
    stated = float(re.search(r"error of ([\d.]+)%", note)[1]) / 100
    assert measure(tmp_path, source, x) == pytest.approx(stated, abs=1e-4)
    assert 0.002 < measure(tmp_path, source, normal(16, 128, seed=1)) < 0.03
    assert count_kernels(tmp_path, "word_matmul") >= 3
    assert inspect(tmp_path / "net")["weights_bytes"] < 1.2 * 3 * 128 * 128
    ingot("check", tmp_path / "net", source[1])


def test_a_gpu_is_calibrated_on_the_cpu(tmp_path):
    source, x = write_mlp(tmp_path, ["n", 128]), normal(16, 128)
    flags = ["--dim=n=4", "--device=cuda:0", "--cuda-arch=sm_90", *int8(tmp_path, {"x": x})]
    note = compile_with_note(tmp_path, *source, *flags)
    assert "quantised 3 of 3 layers" in note and count_kernels(tmp_path, "word_matmul") == 3
    stated = float(re.search(r"error of ([\d.]+)%", note)[1]) / 100
    assert measure(tmp_path, source, x) == pytest.approx(stated, abs=1e-4)


def test_smoothing_saves_the_channels_beside_an_outlier(tmp_path):
    sizes = np.float32([200, *[1] * 127])
    source = write_chain(tmp_path, ["n", 128], [dense("a", normal(128, 128) / sizes[:, None])])
    compile_with_note(
        tmp_path, *source, "--dim=n=4", *int8(tmp_path, {"x": normal(64, 128) * sizes})
    )
    # One step for all channels would be as large as the others are.
    assert measure(tmp_path, source, normal(16, 128, seed=1) * sizes) < 0.03


def test_the_bias_takes_back_the_mean_error_of_the_weights(tmp_path):
    weight = np.full((1, 1, 256, 64), 0.4)
    weight[0, 0, 0] = 127
    source = write_chain(tmp_path, ["n", 4, 4, 256], [("a", "conv", weight, {})])
    x = 1 + normal(8, 4, 4, 256) / 100
    compile_with_note(tmp_path, *source, "--dim=n=4", *int8(tmp_path, {"x": x}))
    # The small weights round to 0, and are almost half of each sum.
    assert count_kernels(tmp_path, "word_matmul") == 1 and measure(tmp_path, source, x) < 0.003


def test_a_residual_network_keeps_bytes_between_its_layers(tmp_path):
    networks = pytest.importorskip("tools.bench.networks")
    net = networks.resnet((1, 1), 1)
    source = [net.save(tmp_path / "net.json", net.top), "--shape=data=1,3,64,64"]
    source.append(f"--params={save(tmp_path / 'net.npz', net.weights)}")
    flags = int8(tmp_path, {"data": normal(4, 3, 64, 64)}, "--cpu=cascadelake")
    note = compile_with_note(tmp_path, *source, *flags)
    assert float(re.search(r"error of ([\d.]+)%", note)[1]) < 2
    assert inspect(tmp_path / "net")["arena_bytes"] < 0.7 * inspect(*source)["arena_bytes"]


def test_max_error_keeps_the_harmful_layer_in_float(tmp_path):
    """The second layer takes small differences of large sums."""
    first, second = np.repeat(normal(128, 64), 2, 1) + normal(128, 128) / 30, normal(128, 128)
    second[1::2] = -second[::2]
    source, x = (
        write_chain(
            tmp_path,
            ["n", 128],
            [
                dense("pre", normal(128, 128)),
                dense("a", first),
                dense("b", second),
                dense("c", normal(128, 128, seed=1)),
            ],
        ),
        normal(16, 128),
    )
    flags = [*source, "--dim=n=4", *int8(tmp_path, {"x": x})]
    compile_with_note(tmp_path, *flags)
    assert measure(tmp_path, source, x) > 0.1
    note = compile_with_note(tmp_path, *flags, "--max-error=0.03")
    assert re.search(r"quantised 2 of 4 .*\n  kept in float for --max-error: 'a', 'b'\n", note)
    assert measure(tmp_path, source, x) <= 0.03
    assert "quantised 0 of 4" in compile_with_note(tmp_path, *flags, "--max-error=0")
    assert measure(tmp_path, source, x) < 1e-4


def test_layers_that_would_be_no_faster_stay_in_float(tmp_path):
    source = write_chain(
        tmp_path,
        [4, 128],
        [
            dense("a", normal(128, 128)),
            ("s", "slice", None, {"sizes": [4, 2]}),
            dense("b", normal(2, 128)),
        ],
    )
    samples = {"x": normal(8, 128)}
    assert "no faster: 'b'" in compile_with_note(tmp_path, *source, *int8(tmp_path, samples))
    note = compile_with_note(tmp_path, *source, *int8(tmp_path, samples, "--cpu=x86-64"))
    assert "no layer would be faster" in note and count_kernels(tmp_path, "word_matmul") == 0


def test_samples_may_have_an_axis_of_their_own(tmp_path):
    source, x = write_mlp(tmp_path), normal(16, 128)
    notes = [
        compile_with_note(tmp_path, *source, *int8(tmp_path, {"x": samples})).split("samples")[1]
        for samples in (x, x.reshape(4, 4, 128), np.float64(x))
    ]
    assert len(set(notes)) == 1


@pytest.mark.parametrize(
    "samples, words",
    [
        ({"y": normal(8, 128)}, "'y' is no input of the model, whose inputs are 'x'"),
        ({}, "it has no samples of the input 'x'"),
        ({"x": normal(8, 100)}, "'x' (8, 100) are no samples of (6, 128)"),
        ({"x": normal(8)}, "'x' (8) are no samples of (6, 128)"),
        ({"x": normal(1, 128)}, "too few samples: 1"),
        ({"x": normal(0, 128)}, "too few samples: 0"),
        ({"x": normal(5, 128)}, "too few for one batch of 6"),
        ({"x": np.where(np.arange(8)[:, None] == 3, np.nan, normal(8, 128))}, "sample 3 of 'x'"),
        ({"x": np.full((8, 128), 1e300)}, "is not finite"),
        ({"x": np.full((8, 128), 3e38, np.float32)}, "reads values that are not finite"),
    ],
)
def test_bad_samples_are_refused(tmp_path, samples, words):
    arguments = [*write_mlp(tmp_path, (6, 128)), *int8(tmp_path, samples)]
    message = refusal("compile", *arguments, "-o", tmp_path / "net")
    assert "samples.npz: " in message and words in message


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--precision=int8", "need each other"),
        ("--calibrate=s.npz", "need each other"),
        ("--precision=int8 --calibrate=s.npz --max-error=-1", "at least 0"),
        ("--precision=int8 --calibrate=s.npz --weights=int4", "does not combine with --weights"),
        ("--precision=bf16 --grad=params", "does not combine with gradients"),
        ("--precision=bf16 --backend=onednn", "does not combine with --backend onednn"),
    ],
)
def test_flags_that_do_not_go_together(tmp_path, flags, words):
    assert words in refusal("inspect", *write_mlp(tmp_path), *flags.split())


def test_repack_asks_for_a_new_calibration(tmp_path):
    graph, params = write_mlp(tmp_path)
    compile_with_note(tmp_path, graph, params, *int8(tmp_path, {"x": normal(8, 128)}))
    assert "again with --calibrate" in refusal("repack", tmp_path / "net", params)


def test_python_takes_the_same_keywords(tmp_path):
    graph, _ = write_mlp(tmp_path)
    samples = save(tmp_path / "samples.npz", {"x": normal(8, 128)})
    options = {"precision": "int8", "calibrate": samples, "max_error": 0.5, "cpu": "x86-64-v3"}
    with pytest.warns(UserWarning, match="quantised 3 of 3"):
        runtime.compile(graph, tmp_path / "net", params=tmp_path / "net.npz", **options)


def test_a_terminal_shows_progress(tmp_path):
    flags = [*int8(tmp_path, {"x": normal(8, 128)}), "--max-error=0", "-o", tmp_path / "net"]
    terminal, device = pty.openpty()
    layers = [dense(f"layer{i}", normal(128, 128, seed=i)) for i in range(40)]
    command = [os.environ["INGOT"], "compile", *write_chain(tmp_path, [4, 128], layers), *flags]
    shown = b""
    with subprocess.Popen(command, stderr=device):
        while b"quantised" not in shown and b"error:" not in shown:
            shown += os.read(terminal, 4096)
    assert re.search(rb"compiling: [^\r]*, run \d+ of 2", shown)


def read_digits():
    images, labels = (
        np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8)
        for path in sorted(SHARED_MODELS.glob("_inputs/t10k-*"))
    )
    return images[16:].reshape(-1, 1, 28, 28).astype(np.float32) / 255, labels[8:]


def train_mlp(folder, images, labels):
    graph, data = SHARED_MODELS / "djl-mlp/mlp-symbol.json", {"data": images, "label": labels}
    flags = ["--batch=50", "--epochs=2", "--optimizer=adam", "--lr=0.003", "--loss=cross-entropy"]
    ingot(
        "train", graph, f"--data={save(folder / 'digits.npz', data)}", *flags, "-o", folder / "run"
    )
    return [graph, f"--params={next(folder.glob('run/*.params'))}"]


@needs_shared_models
@pytest.mark.parametrize("name", ["lenet", "mlp"])
def test_digits(tmp_path, name):
    """The first half serves for training and calibration."""
    (known, images), (answers, labels) = (np.split(each, 2) for each in read_digits())
    lenet = SHARED_MODELS / "lenet-module"
    flags = [next(lenet.glob("*-symbol.json")), f"--params={next(lenet.glob('*.params'))}"]
    flags = flags if name == "lenet" else train_mlp(tmp_path, known, np.int64(answers))

    def score(*more):
        compile_with_note(tmp_path, *flags, "--shape=data=100,1,28,28", *more)
        model = runtime.load(tmp_path / "net")
        guesses = [next(iter(model.run(data=x).values())).argmax(1) for x in np.split(images, 50)]
        return np.mean(np.concatenate(guesses) == labels)

    exact, quantized = score(), score(*int8(tmp_path, {"data": known[:200]}))
    print(f"{name}: {exact:.2%} in float32, {quantized:.2%} in int8")
    assert count_kernels(tmp_path, "word_matmul") > 0 and exact > 0.9 and quantized >= exact - 0.002


def write_exact_in_bfloat16(folder):
    """Each product reads small integers, so rounding them changes nothing."""
    random = np.random.default_rng(0)
    window = {"strides": [2, 1], "pad_before": [1, 1], "pad_after": [1, 0]}
    layers = [
        ("a", "conv", random.integers(-1, 2, (3, 2, 5, 35)), window),
        ("b", "matmul", random.integers(-9, 9, (35, 21)), {}),
    ]
    inputs = save(folder / "in.npz", {"x": np.float32(random.integers(-4, 5, (2, 7, 6, 5)))})
    return write_chain(folder, [2, 7, 6, 5], layers), inputs


def test_bfloat16_is_used_only_where_it_is_faster(tmp_path):
    source, _ = write_exact_in_bfloat16(tmp_path)
    assert compile_with_note(tmp_path, *source, "--precision=bf16", "--cpu=znver4") == ""
    assert count_kernels(tmp_path, "word_matmul") == 2
    for cpu in "x86-64-v3", "sapphirerapids":
        note = compile_with_note(tmp_path, *source, "--precision=bf16", f"--cpu={cpu}")
        assert "stay in float32" in note and count_kernels(tmp_path, "word_matmul") == 0


def test_bfloat16_with_an_odd_number_of_channels(tmp_path):
    """The copy that fills up their last word gathers nine lanes, which LLVM cannot as bfloat16."""
    window = {"pad_before": [1, 1], "pad_after": [0, 0]}
    source = write_chain(tmp_path, [2, 9, 11, 17], [("a", "conv", normal(2, 2, 17, 17), window)])
    source = [*source, "--dtype=x=bf16", "--precision=bf16", "--cpu=znver4"]
    assert "gather.v9i16" in ingot("compile", *source, "--emit=llvm")
    assert compile_with_note(tmp_path, *source) == ""


def test_bfloat16_on_this_machine(tmp_path):
    source, inputs = write_exact_in_bfloat16(tmp_path)
    ingot("check", *source, "--precision=bf16", f"--inputs={inputs}", "--tolerance=1e-6")
    ingot("check", *write_mlp(tmp_path, ["n", 128]), "--dim=n=1..40", "--precision=bf16")
