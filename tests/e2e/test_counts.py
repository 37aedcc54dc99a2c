"""The counts that decide the benchmark's speed, so that a lost fusion fails without a clock.

When a change improves one, lower it here.
"""

import pytest

from tests.e2e.support import inspect
from tools.bench import workloads

# For x86-64-v3: kernels, then bytes moved and arena bytes in KiB.
COUNTS = {
    "resnet50": (63, 276_850, 6_272),
    "resnet50-batch16": (60, 2_092_195, 100_352),
    "resnet152": (165, 755_234, 6_272),
    "resnet152-batch16": (162, 4_358_099, 100_352),
    "vgg16": (22, 833_397, 25_088),
    "conv3x3": (3, 289_105, 93_200),
    "mobilenet-v2": (77, 71_191, 3_178),
    "alexnet": (12, 271_471, 1_365),
    "lstm": (142, 73_178, 180),
    "gelu-chain": (1, 32_776, 0),
    "mlp": (3, 107, 1),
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
