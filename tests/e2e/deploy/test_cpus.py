"""Several CPUs in one artifact, and other targets. tests/slow runs Arm code."""

import json
import os

import pytest

from tests.e2e.deploy.models import SHAPE, assert_predicts, compile_net, write_sources
from tests.e2e.support import attempt, execute, ingot, inspect, normal, refusal, run, save

DATA = normal(5, 16, 12, 12)
LEVELS = {"x86-64": "sse2", "x86-64-v3": "avx2", "x86-64-v4": "avx512f"}
with open("/proc/cpuinfo") as file:
    FEATURES = file.read().split()


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return compile_net(tmp_path_factory.mktemp("cpus"), "--cpu=x86-64-v3,x86-64-v4,x86-64")


@pytest.mark.parametrize(
    "disabled, best", [("", "x86-64-v4"), ("avx512f", "x86-64-v3"), ("avx512bw,avx2", "x86-64")]
)
def test_the_best_code_that_runs_is_chosen(tmp_path, monkeypatch, net, disabled, best):
    allowed = list(LEVELS)[: list(LEVELS).index(best) + 1]
    expected = [cpu for cpu in allowed if LEVELS[cpu] in FEATURES][-1]
    monkeypatch.setenv("INGOT_DISABLE_CPU_FEATURES", disabled)
    report = json.loads(ingot("bench", net, "--seconds=0.01", "--profile", "--json"))
    assert {step["cpu"] for step in report["steps"]} == {expected}

    y = run(tmp_path, net, {"data": DATA})["y"]
    assert_predicts(y, DATA)
    alone = compile_net(tmp_path, f"--cpu={expected}")
    assert y.tobytes() == run(tmp_path, alone, {"data": DATA})["y"].tobytes()


def test_the_header_has_room_for_every_cpu(net):
    manifest = inspect(net)
    cpus = [manifest, *manifest["other_cpus"]]
    assert [cpu["cpu"] for cpu in cpus] == ["x86-64-v3", "x86-64-v4", "x86-64"]
    largest = max(cpu["arena_bytes"] for cpu in cpus)
    assert f"NET_ARENA_BYTES {largest}\n" in (net / "net.h").read_text()
    assert "net, for x86-64-v4" in ingot("inspect", net)


def test_a_cpu_below_all_is_told_what_the_least_needs(tmp_path):
    net = compile_net(tmp_path, "--cpu=x86-64-v4,x86-64-v3")
    done = attempt("bench", net, env=os.environ | {"INGOT_DISABLE_CPU_FEATURES": "fma"})
    assert done.returncode == 1 and "CPU with fma" in done.stderr


def test_gradients_and_a_gpu_for_several_cpus(tmp_path):
    graph, params = write_sources(tmp_path)
    flags = [graph, "--params", params, "--shape=data=2,16,12,12", "--cpu=x86-64,native"]
    assert "ok:" in ingot("check", *flags, "--grad=params", "--training")
    assert "ok:" in ingot("check", *flags, "--device=cuda:0", "--cuda-arch=sm_80")


def test_arm_code_is_neon_and_does_not_run_here(tmp_path):
    net = compile_net(tmp_path, "--target=aarch64-linux-gnu")
    for library in ["libnet.so", "libnet.a"]:
        lines = execute("llvm-objdump", "-d", net / library).splitlines()
        assert {line.split()[-1] for line in lines if "file format" in line} == {
            "elf64-littleaarch64"
        }
        assert any("fmla" in line and ".4s" in line for line in lines)
    flags = [
        "--inputs",
        save(tmp_path / "in.npz", {"data": DATA}),
        "--outputs",
        tmp_path / "out.npz",
    ]
    assert "cannot run code for aarch64-linux-gnu" in refusal("run", net, *flags)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--cpu=x86-64,pentium9"], "there is no CPU 'pentium9'"),
        (["--cpu=neoverse-n1"], "needs --target aarch64-linux-gnu"),
        (["--target=aarch64-linux-gnu", "--cpu=x86-64-v3"], "needs --target x86_64-linux-gnu"),
        (["--target=aarch64-linux-musl"], "there is no target"),
        (["--target=aarch64-linux-gnu", "--backend=onednn"], "only for x86_64"),
    ],
)
def test_wrong_choices(tmp_path, flags, message):
    graph, params = write_sources(tmp_path)
    assert message in refusal(
        "compile", graph, "--params", params, SHAPE, *flags, "-o", tmp_path / "out"
    )
