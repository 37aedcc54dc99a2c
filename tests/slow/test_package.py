"""The conda package, installed into an environment of its own."""

import shutil

import pytest

from tests.e2e.deploy import project
from tests.e2e.support import ROOT, execute

MANAGER = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)


@pytest.mark.skipif(not MANAGER, reason="there is no micromamba, mamba or conda")
def test_the_package_works_by_itself(tmp_path):
    channel, prefix = tmp_path / "channel", tmp_path / "environment"
    execute(ROOT / "dev", "package", channel)
    channels = ["--override-channels", "-c", channel.as_uri(), "-c", "conda-forge"]
    execute(MANAGER, "create", "--yes", "--prefix", prefix, *channels, "ingot")
    project.assert_installed(tmp_path, prefix)
