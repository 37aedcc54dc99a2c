"""A model as a guest: of a process with a quota, a floating-point mode, threads and children."""

import os
import signal
import threading

import numpy as np
import pytest

import ingot
from tests.e2e import support
from tests.e2e.onnx_models.models import write
from tests.e2e.support import HERE, build_preload, execute, link_flags, normal, system_c_command

CORES = len(os.sched_getaffinity(0))
ONE, ANY = "100000 100000", "max 100000"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    model = write(folder, "net (float[4000000] x) => (float[?] y) { y = Mul(x, x) }")
    support.ingot("compile", model, "--name=net", "-o", folder / "net")
    source = HERE / "programs/host_process.c"
    execute(*system_c_command(), source, *link_flags(folder / "net", "net"), "-o", folder / "main")
    return folder / "main"


def test_the_callers_flush_to_zero_changes_no_result(program):
    assert execute(program).split()[1] == "0"


@pytest.mark.skipif(CORES < 2, reason="a quota of one core changes nothing here")
@pytest.mark.parametrize(
    "membership, files, threads",
    [
        ("0::/", {"cpu.max": ONE}, 1),
        ("0::/a/b", {"a/b/cpu.max": ONE}, 1),
        ("0::/a/b", {"a/cpu.max": ONE, "a/b/cpu.max": ANY}, 1),
        ("0::/a/b", {"a/c/cpu.max": ONE, "a/b/cpu.max": ANY}, CORES),
        ("0::/container/a", {"a/cpu.max": ONE}, 1),
        (
            "5:memory:/\n4:cpu,cpuacct:/a/b",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "50", "cpu,cpuacct/a/cpu.cfs_period_us": "100"},
            1,
        ),
    ],
)
def test_threads_follow_the_control_groups(tmp_path, program, membership, files, threads):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    environment = {"LD_PRELOAD": build_preload(tmp_path, "other_root")}
    assert int(execute(program, cwd=tmp_path, env=environment).split()[0]) == threads


def test_a_read_only_input_through_dlpack(tmp_path):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = normal(3)
    x.flags.writeable = False
    model = write(tmp_path, "net (float[3] x) => (float[3] y) { y = Neg(x) }")
    net = ingot.load(ingot.compile(model, tmp_path / "net"))
    assert (net.run(x=Foreign(x))["y"] == -x).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_during_a_run_does_not_hang(tmp_path):
    x = normal(512, 512)
    model = write(tmp_path, "net (float[512, 512] x) => (float[?, ?] y) { y = MatMul(x, w) }", w=x)
    support.ingot("compile", model, "--optimizer=sgd", "--loss=mse", "-o", tmp_path / "net")
    net, feed = ingot.load(tmp_path / "net"), {"x": x, "label": x, "train.rate": 0.0}
    has_run, stops = threading.Event(), threading.Event()

    def keep_running():
        while not stops.is_set():
            net.run(feed)
            has_run.set()

    (worker := threading.Thread(target=keep_running)).start()
    has_run.wait()
    endings = []
    for _ in range(5):
        if (child := os.fork()) == 0:
            signal.alarm(20)
            try:
                os._exit(not np.allclose(net.run(feed)["y"], np.einsum("ij,jk", x, x), atol=1e-3))
            finally:
                os._exit(1)
        endings.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    stops.set()
    worker.join()
    assert endings == [0] * 5
