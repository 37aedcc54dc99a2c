"""Sizes that each run chooses, as programs and commands see them."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot as package
from tests.e2e.support import (
    HERE,
    attempt,
    build_and_run,
    ingot,
    inspect,
    link_flags,
    normal,
    refusal,
    run,
    save,
)

W = normal(8, 16) / 3


def node(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "inputs": inputs, "attributes": attributes}


def write_graph(folder, inputs, nodes, weights=None, outputs=("y",), **keys):
    """Returns the arguments that compile it."""

    def declare(shapes):
        return [{"name": name, "shape": shape} for name, shape in shapes.items()]

    shapes = {name: value.shape for name, value in (weights or {}).items()}
    graph = {"ingot": 1, "inputs": declare(inputs), "weights": declare(shapes), "nodes": nodes}
    (folder / "net.json").write_text(json.dumps(graph | {"outputs": outputs} | keys))
    params = [f"--params={save(folder / 'w.npz', weights)}"] if weights else []
    return [folder / "net.json", *params]


def write_layer(folder):
    inputs = {"x": ["batch", "n", 8], "gate": ["batch", "n", 1]}
    nodes = [node("p", "matmul", "x", "w"), node("t", "tanh", "p"), node("y", "mul", "t", "gate")]
    return write_graph(folder, inputs, nodes, {"w": W})


def make_inputs(batch, n):
    return {"x": normal(batch, n, 8), "gate": normal(batch, n, 1)}


def assert_layer_runs(model, batch, n, w=W):
    inputs = make_inputs(batch, n)
    y = model.run(inputs)["y"]
    assert y.shape == (batch, n, 16)
    np.testing.assert_allclose(y, np.tanh(inputs["x"] @ w) * inputs["gate"], atol=1e-5)


def compile_and_load(folder, source, *flags):
    ingot("compile", *source, *flags, "-o", folder / "net")
    return package.load(folder / "net", threads=2)


def shape_error(model, inputs):
    with pytest.raises(package.ShapeError) as raised:
        model.run(inputs)
    return str(raised.value)


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layer")
    graph, _ = write_layer(folder)
    options = {"dim": {"batch": "0..4"}, "dims": {"n": "1..300"}}
    return package.compile(graph, folder / "net", params=folder / "w.npz", **options)


def test_python_gives_outputs_in_their_shapes(layer):
    model = package.load(layer, threads=2)
    for batch, n in [(4, 300), (0, 5), (1, 1), (3, 17)]:
        assert_layer_runs(model, batch, n)
    assert model.dimensions == {"batch": range(5), "n": range(1, 301)}
    y = model.outputs["y"]
    assert (y.shape, y.axis_names) == ((4, 300, 16), ("batch", "n", None))
    assert y.ranges == (range(5), range(1, 301), range(16, 17))
    assert "y: float32[batch, n, 16]" in repr(model)


def test_wrong_sizes_are_named(layer):
    model = package.load(layer)
    good = make_inputs(2, 5)
    for inputs, message in [
        (make_inputs(2, 301), "axis 1 of 'x' is 301, but must be in 1..300"),
        (make_inputs(2, 0), "axis 1 of 'x' is 0, but must be in 1..300"),
        (good | {"x": normal(2, 5, 9)}, "axis 2 of 'x' is 9, but must be 8"),
        (good | {"gate": normal(2, 6, 1)}, "axis 1 of 'gate' is 6, but must be n = 5"),
        (good | {"gate": normal(2, 5)}, "'gate' must have 3 axes, not 2"),
    ]:
        assert shape_error(model, inputs) == message
        assert_layer_runs(model, 2, 5)


def test_a_feature_that_the_runtime_lacks_is_named(tmp_path, layer):
    library = shutil.copytree(layer, tmp_path / "net") / "libnet.so"
    library.write_bytes(library.read_bytes().replace(b"kernels\0", b"rockets\0", 1))
    with pytest.raises(package.Error, match="net uses rockets, which the runtime"):
        package.load(tmp_path / "net")


def compile_for_c_program(folder, *flags):
    """It copies between two CPUs."""
    nodes = [node("p", "matmul", "x", "w") | {"group": "far"}, node("y", "tanh", "p")]
    source = write_graph(folder, {"x": ["n", 8]}, nodes, {"w": W})
    flags += ("--dim=n=0..1000000", "--grad=x", "--device=far=cpu:1")
    ingot("compile", *source, *flags, "-o", folder / "net")
    return [HERE / "programs/ranges.c", "-std=c11", *link_flags(folder / "net", "net")]


def assert_c_program_printed(text):
    y = np.tanh((np.arange(3 * 8).reshape(3, 8) % 7 - 3) / 4 @ W)
    expected = [*y.flat, *((1 - y * y) @ W.T).flat]
    np.testing.assert_allclose(np.float32(text.split()), expected, atol=1e-5)


def test_a_c_program(tmp_path):
    """It has guard pages, two calls and a count of allocations."""
    assert_c_program_printed(build_and_run(tmp_path, "gcc", *compile_for_c_program(tmp_path)))
    assert "net_run(" not in (tmp_path / "net/net.h").read_text()


def test_a_fixed_variant_goes_before_a_range(tmp_path):
    model = compile_and_load(tmp_path, write_layer(tmp_path), "--dim=batch=2", "--dim=n=2..9|4|12")
    assert model.dimensions == {"n": range(2, 13)}
    for n, variant in [(3, 0), (4, 1), (12, 2)]:
        assert_layer_runs(model, 2, n)
        flags = [f"--at=n={n}", "--seconds=0", "--profile", "--json"]
        steps = json.loads(ingot("bench", tmp_path / "net", *flags))["steps"]
        assert {step["variant"] for step in steps} == {variant}
        assert sum(step["flops"] for step in steps) == 2 * 2 * n * 8 * 16
    # Smaller and larger batches are padded and cut, at the run's own length.
    for batch, n in [(1, 7), (5, 3), (3, 12)]:
        assert_layer_runs(model, batch, n)
    message = shape_error(model, make_inputs(5, 10))
    assert message == "axis 1 of 'x' is 10, but must be in 2..9 or 12"


def test_requirements_and_formulas(tmp_path):
    inputs = {"x": ["n"], "pairs": ["2*n"]}
    nodes = [node("all", "concat", "x", "pairs"), node("y", "reshape", "all", shape=[-1, 4])]
    source = write_graph(tmp_path, inputs, nodes)
    model = compile_and_load(tmp_path, source, "--dim=n=1..50")
    x, pairs = normal(12), normal(24)
    np.testing.assert_array_equal(model.run(x=x, pairs=pairs)["y"], np.r_[x, pairs].reshape(9, 4))
    message = shape_error(model, {"x": x, "pairs": x})
    assert message == "axis 0 of 'pairs' is 12, but must be 2 * n = 24"
    message = shape_error(model, {"x": normal(5), "pairs": normal(10)})
    assert message.startswith("node 'y': ") and message.endswith(", but n = 5")
    assert message.removesuffix(", but n = 5") in ingot("inspect", tmp_path / "net")

    checked = {int(n) for n in re.findall(r"n = (\d+): y", ingot("check", tmp_path / "net"))}
    assert {4, 16, 48} <= checked and all(n % 4 == 0 for n in checked)
    assert message in refusal("check", tmp_path / "net", "--at=n=5")


def test_the_commands(tmp_path, layer):
    weights = f"--params={layer.parent / 'w.npz'}"
    report = ingot("check", layer, weights)
    assert "batch = 0, n = 1: y: error" in report and "batch = 4, n = 300: y: error" in report
    inputs = f"--inputs={save(tmp_path / 'in.npz', make_inputs(3, 21))}"
    assert ingot("check", layer, weights, inputs).startswith("batch = 3, n = 21: y: error")
    assert run(tmp_path, layer, make_inputs(3, 21))["y"].shape == (3, 21, 16)

    trace = tmp_path / "trace.json"
    timed = ingot("bench", layer, "--at=batch=1", "--at=n=9", "--seconds=0", f"--trace={trace}")
    assert "for x (1, 9, 8), gate (1, 9, 1)" in timed
    assert f'"flops":{2 * 9 * 8 * 16}' in ingot("inspect", layer, "--html", f"--profile={trace}")
    assert "is 301, but must be in 1..300" in refusal("bench", layer, "--at=n=301")
    assert "the dimensions with ranges are: batch, n" in refusal("bench", layer, "--at=m=1")

    manifest = inspect(layer)
    assert manifest["dimensions"][1] == {"name": "n", "least": 1, "most": 300}
    y = manifest["outputs"][0]
    assert y["sizes"] == ["batch", "n", 16]
    assert (y["least_shape"], y["shape"]) == ([0, 1, 16], [4, 300, 16])
    assert re.search(r"\(batch, n, 16\).* n +1\.\.300", ingot("inspect", layer), re.DOTALL)


def test_check_names_the_sizes_and_leaves_out_what_is_too_large(tmp_path):
    source = write_layer(tmp_path)
    ingot("compile", *source, "--dim=batch=1", "--dim=n=1..20000000", "-o", tmp_path / "net")
    assert "n = 20000000: left out" in ingot("check", tmp_path / "net", source[1])
    other = save(tmp_path / "other.npz", {"w": -W})
    done = attempt("check", tmp_path / "net", f"--params={other}")
    assert done.returncode == 1 and "note: with n = 1" in done.stderr


def test_several_cpus_embedded_weights_and_repack(tmp_path):
    flags = ["--dim=batch=1", "--dim=n=1..40", "--cpu=x86-64,x86-64-v3", "--embed-weights"]
    assert_layer_runs(compile_and_load(tmp_path, write_layer(tmp_path), *flags), 1, 19)
    ingot("repack", tmp_path / "net", "--params", save(tmp_path / "new.npz", {"w": -W}))
    assert_layer_runs(package.load(tmp_path / "net"), 2, 33, w=-W)


def test_state_keeps_its_size(tmp_path):
    nodes = [node("y", "add", "x", "w")]
    source = write_graph(tmp_path, {"x": ["n", 3]}, nodes, {"w": normal(3)})
    model = compile_and_load(tmp_path, source, "--dim=n=0..9", "--grad-add=w")
    for n in [4, 0, 9]:
        model.run({"x": normal(n, 3), "head_grad.0": np.ones((n, 3), np.float32)})
    np.testing.assert_array_equal(model.read_state()["grad.w"], [13] * 3)
    message = refusal("inspect", *source, "--dim=n=0..9", "--grad-add=x")
    assert "'grad.x' is kept from one run to the next" in message and "(n, 3)" in message


def test_names_of_dimensions_stay_text(tmp_path):
    name = '*/ "%s" </script>'
    source = write_graph(tmp_path, {name: [1, "n"]}, [node("y", "neg", name)])
    model = compile_and_load(tmp_path, source, f"--shape={name}=1,1..3")
    assert list(model.dimensions) == [f"{name}[1]"]
    assert name in shape_error(model, {name: normal(1, 4)})
    assert name not in (tmp_path / "net/net.h").read_text()
    assert ingot("inspect", tmp_path / "net", "--html").count("</script>") == 2


def test_onednn(tmp_path):
    """With gradients, all four of its calls vary, and an empty batch leaves sums of nothing."""
    nodes = [
        node("c", "conv", "x", "f", strides=[2, 1], pad_before=[1, 1]),
        node("y", "matmul", "c", "w"),
    ]
    source = write_graph(
        tmp_path, {"x": ["batch", "h", 9, 4]}, nodes, {"f": normal(3, 3, 4, 8), "w": W}
    )
    for grad in [[], ["--grad=x,f,w"]]:
        flags = ["--dim=batch=0..2", "--dim=h=2..70", "--backend=onednn", *grad]
        ingot("compile", *source, *flags, "-o", tmp_path / "net")
        calls = [s for s in inspect(tmp_path / "net")["steps"] if s["implementation"] == "onednn"]
        assert len(calls) == (6 if grad else 2)
        report = ingot("check", tmp_path / "net", source[1], "--threads=2")
        # More sizes than a context keeps primitives for.
        assert "batch = 0" in report and report.count(": y: error") > 16


def test_onednn_on_many_contexts(tmp_path):
    flags = ["--dim=batch=1..2", "--dim=n=1..99", "--backend=onednn"]
    model = compile_and_load(tmp_path, write_layer(tmp_path), *flags)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: assert_layer_runs(model, 1 + n % 2, n), [*range(1, 99, 2)] * 2))
