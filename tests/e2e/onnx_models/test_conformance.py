"""The node tests of the `onnx` package. `./dev docs` rewrites the list of those that pass."""

import re

import pytest

from tests.e2e.onnx_models import damage
from tests.e2e.support import ROOT, wide
from tools.compare import conformance, ranged_nodes

PASSING = set(conformance.PASSING.read_text().split())
REASONS = (
    r"unsupported operators:\n  [\w.]+, at node|the element type \w+ is not supported"
    r"|(input|output) that is a sequence"
    r"|Unrecognized attribute: (dilation|v_num_heads) |LinearAttention:27\) has output size 3"
    r"|ONNX and ONNX Runtime disagree"
)


def expect(name):
    return (
        "passes" if name in PASSING else "draws" if conformance.DRAWING.match(name) else "refused"
    )


@pytest.mark.parametrize("are_spelt_out", [False, wide(True)])
def test_each_passes_or_is_refused_by_name(are_spelt_out):
    """An expanded test repeats another in simpler operators, so CI takes only some of those."""
    tests = conformance.list_tests()
    expanded = [name for name in tests if "_expanded" in name]
    later = set(expanded) - set(expanded[::6])
    chosen = {name: test for name, test in tests.items() if (name in later) == are_spelt_out}
    outcomes = conformance.run_tests(chosen)
    unexpected = {
        name: outcome
        for name, outcome in outcomes.items()
        if outcome.verdict != expect(name)
        or (outcome.verdict == "refused" and not re.search(REASONS, outcome.detail))
    }
    assert not unexpected
    assert set(tests) >= PASSING
    assert len(PASSING) >= 0.93 * len(tests)


def test_the_table_is_current():
    assert conformance.write_page(PASSING) == (ROOT / "docs" / "onnx-operators.md").read_text()


@pytest.mark.parametrize("seeds", [range(200), wide(range(200, 400))], ids=str)
def test_damaged_models_compile_or_are_refused(tmp_path, seeds):
    assert damage.find_crashes(tmp_path, seeds) == []


@pytest.mark.parametrize(
    "name",
    [
        "test_attention_4d_gqa_with_past_and_present",
        "test_einsum_batch_diagonal",
        "test_gather_elements_negative_indices",
        "test_gridsample_reflection_padding",
        "test_group_normalization_example_expanded",
        "test_lstm_batchwise",
        "test_sce_mean_weight",
        "test_stft_with_window",
    ],
)
def test_a_node_test_with_ranges(name):
    assert ranged_nodes.judge(name) == conformance.Outcome("agrees")
