"""A quick batch of what `./dev fuzz` runs."""

import pytest

from tests.e2e.support import wide
from tests.fuzz.extremes import ExtremeGenerator
from tests.fuzz.generator import Generator, generate
from tests.fuzz.ranges import RangeGenerator
from tests.fuzz.runner import check, live_nodes, save_failure, shrink
from tests.random_decoders import generator as decoders
from tests.random_layers import generator as layers
from tests.random_quantized import generator as quantized

GPU = "--device=cuda:0 --cuda-arch=sm_90"


@pytest.mark.parametrize(
    "generator, placement, cpu, seeds",
    [
        (Generator, "cpu", "native", range(120)),
        wide(Generator, "cpu", "native", range(120, 300)),
        (Generator, "cpu", "x86-64", range(300, 330)),
        wide(Generator, "cpu", "x86-64", range(330, 400)),
        (Generator, "cuda", "native", range(400, 420)),
        wide(Generator, "cuda", "native", range(420, 480)),
        (Generator, "split", "native", range(480, 500)),
        wide(Generator, "split", "native", range(500, 560)),
        (ExtremeGenerator, "cpu", "native", range(40)),
        wide(ExtremeGenerator, "cpu", "native", range(40, 120)),
        (ExtremeGenerator, "cpu", "x86-64", range(120, 150)),
        (ExtremeGenerator, "cuda", "native", range(150, 165)),
        wide(ExtremeGenerator, "cuda", "native", range(165, 190)),
        (RangeGenerator, "cpu", "native", range(30)),
        wide(RangeGenerator, "cpu", "native", range(30, 50)),
        (RangeGenerator, "cpu", "x86-64", range(50, 70)),
        (RangeGenerator, "cuda", "native", range(70, 78)),
        (RangeGenerator, "split", "native", range(78, 86)),
        wide(RangeGenerator, "split", "native", range(86, 150)),
    ],
)
def test_random_graphs(tmp_path, generator, placement, cpu, seeds):
    for seed in seeds:
        case = generator(seed, placement).generate()
        case.flags.append(f"--cpu={cpu}")
        assert check(case) is None, f"seed {seed}: {save_failure(case, tmp_path)}"


@pytest.mark.parametrize(
    "flags, seeds",
    [
        ("--cpu=native", range(10)),
        ("--cpu=x86-64-v2", range(10, 13)),
        ("--cpu=x86-64", range(13, 15)),
        (GPU, range(15, 17)),
        wide(GPU, range(17, 40)),
    ],
)
def test_random_decoders(tmp_path, flags, seeds):
    for seed in seeds:
        assert not (problem := decoders.check(seed, tmp_path / str(seed), *flags.split())), problem


@pytest.mark.parametrize(
    "flags, seeds",
    [
        ("--cpu=native", range(14)),
        ("--cpu=x86-64-v3", range(14, 22)),
        ("--cpu=x86-64-v2", range(22, 26)),
        ("--cpu=x86-64", range(26, 30)),
        (GPU, range(30, 32)),
        wide(GPU, range(32, 50)),
    ],
)
def test_random_quantized_networks(tmp_path, flags, seeds):
    for seed in seeds:
        assert not (problem := quantized.check(seed, tmp_path / str(seed), *flags.split())), problem


@pytest.mark.parametrize(
    "cpu, seeds",
    [("native", range(20)), ("x86-64", range(20, 30)), wide("native", range(30, 300))],
)
def test_random_layers_with_random_tunings(tmp_path, cpu, seeds):
    for seed in seeds:
        assert not (problem := layers.check(seed, tmp_path / str(seed), f"--cpu={cpu}")), problem


def test_a_failure_shrinks_to_its_cause():
    def has_softmax(case):
        return any(case.graph.nodes[node]["op"] == "softmax" for node in live_nodes(case))

    cases = (generate(seed) for seed in range(1000))
    large = next(case for case in cases if has_softmax(case) and len(live_nodes(case)) > 20)
    small = shrink(large, has_softmax)
    assert len(live_nodes(small)) <= 3
    assert has_softmax(small) and check(small) is None
