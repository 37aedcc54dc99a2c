"""ONNX files: their inputs, weights, functions and control flow, and what is wrong with them."""

import ctypes
import re

import numpy as np
import onnx
import pytest

from tests.e2e.onnx_models.models import (
    assert_matches_onnxruntime,
    assert_one_artifact_matches,
    parse,
    write,
)
from tests.e2e.support import ingot, inspect, normal, refusal, run, save

EMBEDDING = """
net (int64[batch, length] ids) => (float[batch, n] y) {
    [lookup] rows = Gather(table, ids)
    [mix] mixed = MatMul(rows, w)
    [act] active = Tanh(mixed)
    shape = Shape(ids)
    zero = Constant<value = int64[1] {0}>()
    rest = Constant<value = int64[1] {-1}>()
    first = Gather(shape, zero)
    flat = Concat<axis = 0>(first, rest)
    y = Reshape(active, flat)
}"""
IDS = {"ids": np.array([[3, -1, 0], [9, -10, 3]])}


@pytest.fixture
def model(tmp_path):
    return write(tmp_path, EMBEDDING, table=normal(10, 8), w=normal(8, 5))


def compiled(model, *flags):
    ingot("compile", model, *flags, "-o", model.parent / "out")
    return model.parent / "out"


def test_named_dimensions_bind_and_shape_arithmetic_folds(model):
    artifact = compiled(model, "--dim=batch=1|4", "--dim=length=3|7")
    manifest = inspect(artifact)
    assert len(manifest["other_variants"]) == 3
    assert manifest["any_batch"]
    assert {node for step in manifest["steps"] for node in step["nodes"]} <= {
        "lookup",
        "mix",
        "act",
    }
    for shape in [(1, 3), (4, 7), (6, 3)]:
        ids = np.random.default_rng(0).integers(-10, 10, shape)
        assert_matches_onnxruntime(model, {"ids": ids}, source=artifact)
    ingot("check", artifact, "--params", model)


def test_open_sizes_show_the_flags_to_add(model, tmp_path):
    assert "add --dim batch=... --dim length=..." in refusal("inspect", model)
    assert "add --dim length=..." in refusal("inspect", model, "--dim=batch=2")
    unnamed = write(tmp_path, "net (float[?, 3] x) => (float[?, 3] y) { y = Relu(x) }")
    assert "add --shape x=?,3" in refusal("inspect", unnamed)
    assert "the model needs (?,3)" in refusal("inspect", unnamed, "--shape=x=2,4")


@pytest.mark.parametrize("flags", [[], ["--device=cuda:0"], ["--grad=params"], ["--no-fuse"]])
@pytest.mark.parametrize("index", [10, -11, 2**62, -(2**63)])
def test_an_index_out_of_range_fails_the_run(model, tmp_path, flags, index):
    inputs = {"ids": np.array([[1, index, 2]]), "head_grad.0": normal(1, 15)}
    files = "--inputs", save(tmp_path / "in.npz", inputs), "--outputs", tmp_path / "out.npz"
    error = refusal("run", model, *flags, *files)
    assert "node 'lookup': Gather: an index is outside an axis of size 10" in error


def test_the_failure_is_a_status_and_the_context_lives_on(model):
    library = ctypes.CDLL(str(compiled(model, "--shape=ids=1,1") / "libmodel.so"))
    library.model_program.restype = ctypes.c_void_p
    loaded, context = ctypes.c_void_p(), ctypes.c_void_p()
    program = ctypes.c_void_p(library.model_program())
    assert library.ingot_output_count(program) == 1
    assert library.ingot_load(program, None, ctypes.byref(loaded)) == 0
    assert library.ingot_context_create(loaded, None, ctypes.byref(context)) == 0
    ids, y = np.zeros(1, np.int64), np.zeros(5, np.float32)
    pointers = [(ctypes.c_void_p * 1)(array.ctypes.data) for array in (ids, y)]
    for ids[0], status in [(4, 0), (10, 15), (9, 0)]:
        assert library.ingot_run(context, *pointers, None) == status


def test_every_part_of_a_batch_is_checked_and_padding_is_not(tmp_path):
    text = """net (int64[n] i) => (float[n] y) <int64 offset = {100}> {
        j = Sub(i, offset)
        y = Gather(table, j)
    }"""
    model = write(tmp_path, text, table=normal(4))
    artifact = compiled(model, "--dim=n=4")
    assert_matches_onnxruntime(model, {"i": np.array([101])}, source=artifact)
    inputs = save(tmp_path / "in.npz", {"i": np.array([104, *[100] * 8])})
    assert "outside" in refusal(
        "run", artifact, "--inputs", inputs, "--outputs", tmp_path / "o.npz"
    )


def test_conversion_keeps_the_weights_and_the_check(model, tmp_path):
    ingot("convert", model, "--shape=ids=2,3", "-o", tmp_path / "net.json")
    weights = f"--params={tmp_path}/net.safetensors"
    assert_matches_onnxruntime(model, IDS, weights, source=tmp_path / "net.json")
    inputs = save(tmp_path / "in.npz", {"ids": IDS["ids"] + 10})
    files = "--inputs", inputs, "--outputs", tmp_path / "o.npz"
    assert "outside an axis" in refusal("run", tmp_path / "net.json", weights, *files)


@pytest.mark.parametrize("devices", [[], ["--device=mix=cpu:1"], ["--device=cuda:0"]])
def test_gradients_and_devices(model, tmp_path, devices):
    seed, table, w = normal(2, 15), normal(10, 8), normal(8, 5)
    outputs = run(tmp_path, model, IDS | {"head_grad.0": seed}, "--grad=params", *devices)
    rows = table[IDS["ids"].ravel()]
    slope = seed.reshape(6, 5) * (1 - np.tanh(rows @ w) ** 2)
    expected = np.zeros_like(table)
    np.add.at(expected, IDS["ids"].ravel(), slope @ w.T)
    np.testing.assert_allclose(outputs["grad.table"], expected, atol=1e-5)
    np.testing.assert_allclose(outputs["grad.w"], rows.T @ slope, atol=1e-5)


def test_a_group_is_a_prefix_of_node_names(model):
    steps = inspect(model, "--shape=ids=2,3", "--device=mi=cpu:1")["steps"]
    kernels = [step for step in steps if step["implementation"] == "generated"]
    assert [step["nodes"] for step in kernels if step["device"] == "cpu:1"] == [["mix"]]
    assert "no node's name begins" in refusal("inspect", model, "--device=other=cpu:1")


def test_params_replace_initializers_and_output_cuts_the_graph(model, tmp_path):
    table = normal(10, 8, seed=1)
    params = save(tmp_path / "p.npz", {"table": table})
    outputs = run(tmp_path, model, IDS, "--params", params, "--output=lookup")
    np.testing.assert_array_equal(outputs["rows"], table[IDS["ids"]])
    save(params, {"table": table.T})
    assert "needs (10, 8)" in refusal("inspect", model, "--params", params)


def test_an_input_that_decides_a_shape(tmp_path):
    text = "net (float[6] x, int64[2] size) => (float[?, ?] y) { [turn] y = Reshape(x, size) }"
    model = write(tmp_path, text)
    samples = [{"x": normal(6), "size": np.array(size)} for size in [(2, 3), (-1, 1), (0, -1)]]
    assert_one_artifact_matches(model, samples)
    params = save(tmp_path / "p.npz", {"size": np.array([3, -1])})
    assert inspect(model, "--params", params)["outputs"][0]["shape"] == [3, 2]


def with_external_data(folder, **entries):
    folder.mkdir()
    model = parse(EMBEDDING, table=normal(10, 8), w=normal(8, 5))
    onnx.save(
        model, folder / "m.onnx", save_as_external_data=True, location="m.bin", size_threshold=0
    )
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def test_external_data(tmp_path):
    model = with_external_data(tmp_path / "blobs")
    assert_matches_onnxruntime(model, IDS)
    (tmp_path / "links").mkdir()
    for name in ["m.onnx", "m.bin"]:
        (tmp_path / "links" / name).symlink_to(tmp_path / "blobs" / name)
    assert_matches_onnxruntime(model, IDS, source=tmp_path / "links" / "m.onnx")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../other.bin"}, "outside the model's folder"),
        ({"location": "{}/other.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "missing.bin"}, "not a file beside the model"),
        ({"offset": "400"}, "beyond the end of 'm.bin'"),
        ({"offset": "-1"}, "offset of its data is not a size"),
        ({"length": "12"}, "needs 320 bytes"),
    ],
)
def test_external_data_stays_in_its_folder_and_file(tmp_path, entries, cause):
    (tmp_path / "other.bin").write_bytes(bytes(1000))
    entries = {key: value.format(tmp_path) for key, value in entries.items()}
    model = with_external_data(tmp_path / "model", **entries)
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "other.bin")
    error = refusal("inspect", model, "--shape=ids=1,1")
    assert f"{model}: tensor 'table'" in error
    assert cause in error


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (
            "a = Multinomial(x) y = ImageDecoder(a)",
            "ImageDecoder, at node 'y'.*\n  Multinomial, at node 'a'",
        ),
        ("y = local.Unknown(x)", "local.Unknown, at node 'y'"),
        ("y = Add(x, z)", "node 'y': nothing gives the value 'z'"),
        ("a = Neg(y) y = Neg(a)", "cycle"),
        ("y = Neg(x) y = Abs(x)", "two nodes give 'y'"),
        ("y = Relu<slope = 1>(x)", "node 'y': Relu: .*slope"),
        ("y = Softmax<axis = 4>(x)", "node 'y': Softmax: there is no axis 4"),
        ("i = Constant<value_int = 3>() y = Gather(x, i)", "outside an axis of size 3"),
        ("y = local.Again(x)", "nested over 64 deep"),
    ],
)
def test_bad_graphs(tmp_path, nodes, cause):
    again = '<domain: "local", opset_import: ["local": 1]> Again (a) => (b) { b = local.Again(a) }'
    model = write(tmp_path, f"net (float[3] x) => (float[3] y) {{ {nodes} }} {again}")
    assert re.search(f"(?s){model}: .*{cause}", refusal("inspect", model))


def test_files_that_are_cut_short_too_new_or_strangely_named(model, tmp_path):
    whole = model.read_bytes()
    model.write_bytes(whole[:-100])
    assert "damaged or cut short" in refusal("inspect", model)
    model.write_bytes(whole.replace(b"lookup", b'*/"\xff\0\n').replace(b"table", b"\xfeable"))
    assert inspect(model, "--shape=ids=1,1", "--grad=params")["kernels"] > 0
    newer = write(tmp_path, "net (float[3] x) => (float[3] y) { y = Relu(x) }", opset=99)
    assert "opset 99 is newer" in refusal("inspect", newer)


FUNCTIONS = """
net (float[2, 3] x) => (float[2, 3] y) {
    a = local.Twice<slope = 0.5>(x)
    y = local.Leak(a)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Twice <slope> (p) => (r) {
    q = local.Leak<rate: float = @slope>(p)
    r = local.Leak<rate: float = @slope>(q)
}
<domain: "local", opset_import: ["": 18]>
Leak <rate: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @rate>(p) }"""

#: The lookup is out of range exactly where its branch is not taken.
BRANCH = """
net (float[4] x, int64[1] i) => (float[1] y) <int64[1] size = {4}> {
    fits = Less(i, size)
    y = If(fits) <
        then_branch = a () => (float[1] picked) { picked = Gather(x, i) },
        else_branch = b () => (float[1] total) { total = ReduceSum(x) }>
}"""

#: Doubles until the sum passes a limit, and at most ten times.
WHILE = """
net (float[4] x, int64[1] i) => (float[4] y) <int64 most = {10}, bool go = {1}> {
    y = Loop(most, go, x) <body =
            step (int64 n, bool on, float[4] old) => (bool again, float[4] new) {
        new = Add(old, old)
        total = ReduceL1<keepdims = 0>(new)
        limit = Cast<to = 1>(i)
        small = Less(total, limit)
        again = Squeeze(small)
    }>
}"""

SEQUENCES = """
net (float[4] x, int64[1] i) => (float[4, 1] y, int64[4] steps) <bool go = {1}> {
    parts = SplitToSequence(x)
    count = SequenceLength(parts)
    none = SequenceEmpty()
    all, steps = Loop(count, go, none) <body = step (int64 n, bool on, seq(float[1]) old)
            => (bool again, seq(float[1]) new, int64 number) {
        again = Identity(on)
        number = Identity(n)
        part = SequenceAt(parts, n)
        front = Constant<value_int = 0>()
        new = SequenceInsert(old, part, front)
    }>
    y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
}"""


def test_functions_take_attributes_and_call_one_another(tmp_path):
    x = normal(2, 3)
    y = run(tmp_path, write(tmp_path, FUNCTIONS), {"x": x})["y"]
    np.testing.assert_array_equal(y, np.where(x < 0, x / 16, x))


@pytest.mark.parametrize("text", [BRANCH, WHILE, SEQUENCES], ids=["if", "while", "sequences"])
def test_control_flow_follows_the_data(tmp_path, text):
    model = write(tmp_path, text)
    artifact = compiled(model)
    for i in [2, 40, 10**6]:
        assert_matches_onnxruntime(model, {"x": normal(4), "i": np.array([i])}, source=artifact)


def test_a_loop_without_a_bound_is_refused(tmp_path):
    model = write(tmp_path, WHILE.replace("Loop(most,", 'Loop("",'))
    assert "Loop: its number of steps\nAdd --limit" in refusal("inspect", model)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", ["float", "int64"])
def test_scattering_to_repeated_positions(tmp_path, reduction, dtype):
    text = f"""net ({dtype}[5, 3] x, int64[23, 3] i, {dtype}[23, 3] u) => ({dtype}[5, 3] y) {{
        y = ScatterElements<reduction = "{reduction}">(x, i, u)
    }}"""
    x, u = ((normal(rows, 3) * 3).astype(dtype.replace("float", "f4")) for rows in (5, 23))
    i = np.random.default_rng(0).integers(-4, 4, (23, 3))
    assert_matches_onnxruntime(write(tmp_path, text), {"x": x, "i": i, "u": u})


def test_random_numbers_follow_the_seed(tmp_path):
    text = """net (float[9999] x) => (float[9999] y) {
        y = RandomNormalLike<mean = 3.0, scale = 2.0>(x) }"""
    model, inputs = write(tmp_path, text), {"x": normal(9999)}
    first, second = (run(tmp_path, model, inputs, f"--seed={i}")["y"] for i in (1, 2))
    np.testing.assert_allclose([first.mean(), first.std()], [3, 2], atol=0.1)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
