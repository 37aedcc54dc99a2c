"""Operators that the user defines, by a graph or by a function in C."""

import json
import shutil

import numpy as np
import pytest

import ingot as package
from tests.e2e.deploy.project import BUILD_TREE
from tests.e2e.onnx_models import models
from tests.e2e.support import (
    HERE,
    ROOT,
    attempt,
    execute,
    ingot,
    inspect,
    normal,
    refusal,
    run,
    save,
    system_c_command,
)

EXAMPLES = ROOT / "examples/operators"
NET = EXAMPLES / "net.json"
DEFINITIONS = {"Snake": EXAMPLES / "snake.json", "Smooth": EXAMPLES / "smooth.json"}
DEFINE = [f"--define={name}={path}" for name, path in DEFINITIONS.items()]
ONNX = """g (float[batch, 6] x) => (float[batch, 6] y) {
    shaped = local.Snake<alpha = 2.0>(x)
    y = local.Smooth<decay = 0.75>(shaped) }"""
AVERAGES = np.triu(0.25 * 0.75 ** (np.arange(6) - np.arange(6)[:, None]))
X = normal(3, 6)


def snake(x, alpha=2):
    return x + np.sin(alpha * x) ** 2 / alpha


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def write(path, contents):
    path.write_text(json.dumps(contents))
    return path


def write_node(folder, op, inputs, attributes=None):
    node = {
        "name": "y",
        "op": op,
        "inputs": [each["name"] for each in inputs],
        "attributes": attributes or {},
    }
    return write(
        folder / "g.json", {"ingot": 1, "inputs": inputs, "nodes": [node], "outputs": ["y"]}
    )


def write_symbol(folder):
    nodes = [
        {"op": "null", "name": "x", "inputs": []},
        {
            "op": "Custom",
            "name": "shaped",
            "attrs": {"op_type": "Snake", "alpha": "2.0"},
            "inputs": [[0, 0, 0]],
        },
        {
            "op": "Custom",
            "name": "y",
            "attrs": {"op_type": "Smooth", "decay": "0.75"},
            "inputs": [[1, 0, 0]],
        },
    ]
    return write(
        folder / "net-symbol.json", {"nodes": nodes, "arg_nodes": [0], "heads": [[2, 0, 0]]}
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    for source in [EXAMPLES / "smooth.c", HERE / "programs/operators.c"]:
        execute(
            *system_c_command(), "-O2", "-fPIC", "-c", source, "-o", folder / f"{source.stem}.o"
        )
    execute("llvm-ar", "rc", "libboth.a", "smooth.o", "operators.o", cwd=folder)
    execute(*system_c_command(), "-shared", "smooth.o", "-o", "libsmooth.so", cwd=folder)
    return folder


@pytest.fixture
def flags(built):
    return [*DEFINE, f"--link={built}/smooth.o"]


@pytest.mark.parametrize("device", ["cpu:0", "cuda:0"])
@pytest.mark.parametrize("source", [lambda _: NET, write_symbol, lambda to: models.write(to, ONNX)])
def test_results_and_gradients(tmp_path, flags, source, device):
    head = normal(3, 6, seed=1)
    inputs = {"x": X, "head_grad.0": head}
    y, gradient = run(
        tmp_path, source(tmp_path), inputs, *flags, "--grad=x", f"--device={device}"
    ).values()
    assert_close(y, snake(X) @ AVERAGES)
    assert_close(gradient, head @ AVERAGES.T * (1 + np.sin(4 * X)))


def test_a_graph_fuses_converts_and_has_defaults(tmp_path):
    graph = models.write(
        tmp_path,
        "g (float[3, 6] x) => (float[3, 6] y) { a = Neg(x)  b = local.Snake(a)  y = Relu(b) }",
    )
    assert inspect(graph, DEFINE[0])["kernels"] == 1
    ingot("convert", graph, DEFINE[0], "-o", converted := tmp_path / "plain.json")
    assert_close(run(tmp_path, converted, {"x": X})["y"], np.maximum(snake(-X, 1), 0))


def test_a_definition_replaces_a_known_operator(tmp_path):
    graph = models.write(
        tmp_path, "g (float[3, 6] x) => (float[3, 6] y) { y = Elu<alpha = 3.0>(x) }"
    )
    assert_close(
        run(tmp_path, graph, {"x": X}, f"--define=Elu={DEFINITIONS['Snake']}")["y"], snake(X, 3)
    )


@pytest.mark.parametrize("file", ["smooth.o", "libboth.a", "libsmooth.so"])
def test_an_artifact_holds_its_function(tmp_path, built, file):
    own = shutil.copy(built / file, tmp_path)
    folder = package.compile(
        NET, tmp_path / "out", define=DEFINITIONS, link=[own], dims={"batch": "1..9"}
    )
    shutil.move(own, folder if file.endswith(".so") else tmp_path / "gone")
    model = package.load(folder.rename(tmp_path / "moved"))
    for x in [normal(1, 6), normal(9, 6)]:
        assert_close(model.run(x=x)["y"], snake(x) @ AVERAGES)
    with pytest.raises(package.Error, match=r"'y'.*smooth: a sample is not finite"):
        model.run(x=X * np.nan)
    assert_close(model.run(x=X)["y"], snake(X) @ AVERAGES)


def test_the_interpreter_calls_it_too(flags):
    ingot("check", NET, *flags, "--dim=batch=3", "--grad=x")
    assert "invoke" in ingot("inspect", NET, *flags, "--dim=batch=3")


def test_a_function_of_weights_alone(tmp_path, flags):
    graph = json.loads(NET.read_text())
    graph |= {
        "weights": graph["inputs"],
        "inputs": [{"name": "z", "shape": [3, 6]}],
        "outputs": ["sum"],
    }
    graph["nodes"].append({"name": "sum", "op": "add", "inputs": ["y", "z"]})
    params = save(tmp_path / "w.npz", {"x": X})
    results = run(tmp_path, write(tmp_path / "g.json", graph), {"z": X}, *flags, "--params", params)
    assert_close(results["sum"], snake(X) @ AVERAGES + X)


def test_what_a_function_is_handed(tmp_path, built):
    constants = [{"value": "$label", "dtype": "u8"}, {"value": "$pair", "dtype": "i64"}]
    definition = {
        "ingot": 1,
        "inputs": [{"name": "x", "dtype": "i32"}],
        "function": {"name": "describe", "constants": constants},
        "outputs": [{"like": "x"}, {"shape": [7], "dtype": "i64"}],
    }
    text = """g (int32[2, rows, 3] x) => (int32[rows, 2, 3] y, int64[7] facts) {
        turned = Transpose<perm = [1, 0, 2]>(x)
        y, facts = local.Describe<label = "four", pair = [-7, 8]>(turned) }"""
    define = {"local.Describe": write(tmp_path / "describe.json", definition)}
    graph = models.write(tmp_path, text)
    model = package.load(
        package.compile(
            graph,
            tmp_path / "out",
            define=define,
            link=[built / "libboth.a"],
            dims={"rows": "0..9"},
        )
    )
    for rows in [5, 0, 9]:
        y, facts = model.run(
            x=(x := np.arange(6 * rows, dtype=np.int32).reshape(2, rows, 3))
        ).values()
        np.testing.assert_array_equal(y, 2 * x.transpose(1, 0, 2))
        assert list(facts) == [3, 3, 6 * rows, rows, 4, -7, 8]
    with pytest.raises(package.Error, match="describe: the function has reported an error"):
        model.run(x=-1 - x)


@pytest.mark.parametrize("kind", ["", "STATIC"])
def test_cmake(tmp_path, built, kind):
    definitions = " ".join(f'"{name}={path}"' for name, path in DEFINITIONS.items())
    (tmp_path / "main.c").write_text(
        '#include "net.h"\nint main(void) { ingot_model *m; return net_load(0, &m); }'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(client C)
        find_package(ingot REQUIRED)
        ingot_add_model(net GRAPH "{NET}" {kind} DIM batch=3
                        DEFINE {definitions} LINK "{built}/smooth.o")
        add_executable(main main.c)
        target_link_libraries(main PRIVATE net)"""
    )
    settings = [
        f"-DCMAKE_PREFIX_PATH={BUILD_TREE}",
        f"-DCMAKE_C_COMPILER={';'.join(system_c_command())}",
    ]
    execute("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-GNinja", *settings)
    execute("cmake", "--build", tmp_path / "build")
    execute(tmp_path / "build/main")
    assert_close(run(tmp_path, tmp_path / "build/net.ingot", {"x": X})["y"], snake(X) @ AVERAGES)


@pytest.mark.parametrize("source", [lambda _: NET, write_symbol, lambda to: models.write(to, ONNX)])
def test_the_message_for_an_unknown_operator_holds_a_definition(tmp_path, source):
    graph, defined = source(tmp_path), []
    for _ in range(2):
        lines = refusal("inspect", graph, "--shape=x=3,6", *defined).splitlines()
        [at] = (i for i, line in enumerate(lines) if "--define" in line)
        (body := tmp_path / "body.json").write_text(lines[at + 1])
        defined.append(f"--define={lines[at].split('--define ')[1].split('=')[0]}={body}")
    [y] = run(tmp_path, graph, {"x": X}, *defined).values()
    assert_close(y, 4 * X)


@pytest.mark.parametrize(
    ("change", "extra", "words"),
    [
        ({"ingot": 2}, [], "smooth.json: a definition is Ingot JSON"),
        ({"outputs": [{}]}, [], "needs a 'shape'"),
        (
            {"inputs": []},
            [],
            "node 'y': the definition of Smooth: it has 0 inputs, but the node gives 1",
        ),
        ({"inputs": [{"name": "x", "dtype": "f64"}]}, [], "is f64, but the node gives f32"),
        (
            {"inputs": [{"name": "x", "shape": ["rows", 7]}]},
            [],
            "node 'y': the definition of Smooth: ",
        ),
        ({"function": {"name": "a(); b"}}, [], "the 'name' of a C function"),
        ({"function": {"name": "absent"}}, [], "undefined symbol: absent"),
        ({"function": {"name": "smooth"}}, ["--grad=x"], "gradient"),
        (
            {"function": {"name": "smooth", "constants": [{"value": "$rate"}]}},
            [],
            "needs the attribute 'rate'",
        ),
        ({}, [f"--link={EXAMPLES}/smooth.c"], "smooth.c"),
        ({}, ["--link=nowhere.o"], "nowhere.o"),
        ({}, ["--target=aarch64-linux-gnu"], "smooth.o"),
    ],
)
def test_refusals(tmp_path, built, change, extra, words):
    definition = write(
        tmp_path / "smooth.json", json.loads(DEFINITIONS["Smooth"].read_text()) | change
    )
    flags = [
        DEFINE[0],
        f"--define=Smooth={definition}",
        f"--link={built}/smooth.o",
        "--dim=batch=3",
    ]
    assert words in refusal("compile", NET, *flags, *extra, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_function_needs_its_code(tmp_path):
    assert "--link" in refusal("compile", NET, *DEFINE, "--dim=batch=3", "-o", tmp_path / "out")
    assert "C function" in refusal("convert", NET, *DEFINE, "--dim=batch=3", "-o", tmp_path / "out")


def test_an_attribute_that_nothing_reads_gets_a_note(tmp_path):
    graph = write_node(tmp_path, "Snake", [{"name": "x", "shape": [2]}], {"beta": 3})
    assert "takes no notice of the attribute 'beta'" in attempt("inspect", graph, DEFINE[0]).stderr
