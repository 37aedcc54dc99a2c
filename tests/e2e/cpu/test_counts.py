"""The counts that decide the benchmark's speed, so that a lost fusion fails without a clock.

When a change improves one, lower it here.
"""

import pytest

from tests.e2e.support import inspect
from tools.bench import workloads

# For x86-64-v3: kernels, then bytes moved and arena bytes in KiB.
COUNTS = {
    "resnet50": (61, 292_847, 6_272),
    "resnet50-batch16": (57, 2_069_326, 100_352),
    "resnet152": (163, 753_711, 6_272),
    "resnet152-batch16": (159, 4_317_710, 100_352),
    "vgg16": (22, 829_532, 25_088),
    "conv3x3": (3, 288_817, 93_200),
    "mobilenet-v2": (77, 71_149, 3_178),
    "alexnet": (12, 271_743, 1_344),
    "lstm": (142, 73_162, 180),
    "gelu-chain": (1, 32_776, 0),
    "mlp": (3, 107, 1),
    "train-mlp": (29, 18_977, 512),
    "train-resnet20": (765, 834_987, 53_564),
}


@pytest.mark.parametrize("name", workloads.NETWORKS)
def test_counts(tmp_path, name):
    manifest = inspect(*workloads.write(name, tmp_path).ingot_arguments(), "--cpu=x86-64-v3")
    (tmp_path / "weights.npz").unlink()
    counts = manifest["kernels"], manifest["bytes_moved"] // 1024, manifest["arena_bytes"] // 1024
    assert counts == COUNTS[name]
    assert manifest["copies"] == 0
    assert manifest["arena_bytes"] <= 1.05 * manifest["peak_live_bytes"]


def test_the_steps_of_a_sequence_share_their_kernels(tmp_path):
    manifest = inspect(*workloads.write("lstm", tmp_path).ingot_arguments())
    assert len({step["name"] for step in manifest["steps"]}) < 10
