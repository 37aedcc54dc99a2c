"""--state on the command line and in CMake: the tools, the note without it, and the refusals."""

import json

import numpy as np
import pytest

import ingot as runtime
from tests.e2e.deploy import project
from tests.e2e.onnx_models.models import write
from tests.e2e.state import graphs
from tests.e2e.state.graphs import STATE, TOKENS, assert_close, dimension_flags, predict
from tests.e2e.support import attempt, execute, ingot, refusal, run


@pytest.fixture
def graph(tmp_path):
    return graphs.write_decoder(tmp_path)


def test_without_the_flag_the_caches_are_plain_tensors(tmp_path, graph):
    done = attempt("compile", graph, *dimension_flags(), "-o", tmp_path / "plain")
    assert done.returncode == 0, done.stderr
    assert "--state 'present.*=past_key_values.*'" in done.stderr

    model = runtime.load(tmp_path / "plain")
    caches = {f"past_key_values.{name}": graphs.project([], "k") for name in ["key", "value"]}
    for past, total in [(0, 4), (4, 5), (5, 12)]:
        outputs = model.run(graphs.step_inputs(TOKENS[past:total], past) | caches)
        assert_close(outputs["logits"][0], predict(TOKENS[:total])[past:])
        caches = {name: outputs[name.replace("past_key_values", "present")] for name in caches}


def test_the_tools(tmp_path, graph):
    artifact = graphs.compile_decoder(tmp_path)
    for source, *flags in [[artifact], [graph, STATE, *dimension_flags()]]:
        outputs = run(tmp_path, source, graphs.step_inputs(TOKENS[:6], 0), *flags)
        assert_close(outputs["logits"][0], predict(TOKENS[:6]))
        assert_close(outputs["present.key"], graphs.project(TOKENS[:6], "k"))
    ingot("check", graph, STATE, *dimension_flags())
    ingot("check", artifact, "--params", graph)
    # More runs than the cache has room for.
    ingot("bench", artifact, "--seconds=0.05")

    outputs = json.loads((artifact / "manifest.json").read_text())["outputs"]
    updated = [output.get("updates") for output in outputs]
    assert updated == ["past_key_values.key", None, "past_key_values.value"]


def test_cmake(tmp_path, graph):
    dimensions = " ".join(flag.removeprefix("--dim=") for flag in dimension_flags())
    lines = f"""find_package(ingot)
        ingot_add_model(net GRAPH "{graph}" DIM {dimensions} WEIGHTS int8 LAST logits
                        STATE present.k*=past_key_values.k* present.value=past_key_values.value)"""
    project.configure(tmp_path, lines, "net", project.BUILD_TREE)
    assert "--weights=int8" in execute(
        "cmake", "--build", tmp_path / "build", "-v", "-t", "net-compile"
    )
    model = runtime.load(tmp_path / "build/net.ingot")
    logits = model.run(graphs.step_inputs(TOKENS[:6], 0))["logits"]
    np.testing.assert_allclose(logits[0], predict(TOKENS[:6])[-1:], atol=0.3)


@pytest.mark.parametrize(
    "flags, sizes, words",
    [
        (["--state=future.*=past_key_values.*"], {}, "future.*"),
        (["--state=present.*=past.*"], {}, "past."),
        (["--state=present.key"], {}, "present.key"),
        ([STATE], {"batch": "1..4"}, "past_key_values.key"),
        ([STATE], {"past_sequence_length": "1..23"}, "needs a range from 0"),
        ([STATE, "--grad=params"], {}, "gradients"),
        ([STATE, "--last=scores"], {}, "scores"),
    ],
)
def test_a_refusal(tmp_path, graph, flags, sizes, words):
    done = attempt("compile", graph, *flags, *dimension_flags(**sizes), "-o", tmp_path / "net")
    assert done.returncode in (1, 2) and words in done.stderr, done.stderr


@pytest.mark.parametrize("node", ["Cast<to = 11>(sum)", "Concat<axis = 0>(sum, x)"])
def test_an_output_must_fit_its_input(tmp_path, node):
    kind = "double" if "Cast" in node else "float"
    text = f"net (float[3] x, float[3] old) => ({kind}[] new) {{ sum = Add(x, old) new = {node} }}"
    message = refusal("compile", write(tmp_path, text), "--state=new=old", "-o", tmp_path / "net")
    assert "'new'" in message and "'old'" in message
