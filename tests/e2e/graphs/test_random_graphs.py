"""A quick batch of what `./dev fuzz` runs."""

import pytest

from tests.fuzz.generator import generate
from tests.fuzz.runner import check, live_nodes, save_failure, shrink


@pytest.mark.parametrize(
    "placement, cpu, seeds",
    [
        ("cpu", "native", range(300)),
        ("cpu", "x86-64", range(300, 400)),
        ("cuda", "native", range(400, 480)),
        ("split", "native", range(480, 560)),
    ],
)
def test_random_graphs(tmp_path, placement, cpu, seeds):
    for seed in seeds:
        case = generate(seed, placement)
        case.flags.append(f"--cpu={cpu}")
        assert check(case) is None, f"seed {seed}: {save_failure(case, tmp_path)}"


def test_a_failure_shrinks_to_its_cause():
    def has_softmax(case):
        return any(case.graph.nodes[node]["op"] == "softmax" for node in live_nodes(case))

    cases = (generate(seed) for seed in range(1000))
    large = next(case for case in cases if has_softmax(case) and len(live_nodes(case)) > 20)
    small = shrink(large, has_softmax)
    assert len(live_nodes(small)) <= 3
    assert has_softmax(small) and check(small) is None
