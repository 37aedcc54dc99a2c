"""`ingot tune`, and the files that `--tuning` takes."""

import json
import os
import signal
import subprocess
import time

import pytest

from tests.e2e.support import attempt, ingot, inspect, refusal, save
from tools.bench import networks
from tools.support.tuning import write_tuning

CPU = "x86-64"


def write_network(folder, side=20):
    net = networks.Network(1, 32, side, side)
    net.conv(32, 3)
    net.relu()
    net.conv(48, 1)
    folder.mkdir(exist_ok=True)
    flags = [net.save(folder / "g.json", net.top), f"--shape=data=1,32,{side},{side}"]
    return [*flags, "--params", save(folder / "w.npz", net.weights), f"--cpu={CPU}"]


@pytest.fixture
def graph(tmp_path):
    return write_network(tmp_path)


@pytest.fixture
def direct(tmp_path, graph):
    """A file that takes Winograd's algorithm from the first layer."""
    decisions = json.loads(ingot("inspect", *graph, "--decisions"))
    (subject,) = (key for key, answers in decisions.items() if answers[0].startswith("winograd"))
    return write_tuning(tmp_path / "direct.json", {subject: "direct"}, CPU)


def kinds(*flags):
    return {step["kind"] for step in inspect(*flags)["steps"]}


def test_what_is_tuned_compiles_to_the_same_right_bytes(tmp_path, graph):
    done = attempt("tune", *graph, "--seconds=4", "--threads=1", "--progress", "-o", tmp_path / "t")
    assert done.returncode == 0 and "tuning [==" in done.stderr
    words = done.stdout.split()
    assert float(words[4]) <= float(words[1])
    file = json.loads((tmp_path / "t").read_text())
    assert (file["format_version"], file["cpu"]) == (1, CPU)
    flags = [*graph, "--tuning", tmp_path / "t"]
    for name in "ab":
        assert attempt("compile", *flags, "-o", tmp_path / name).stderr == ""
    for name in "libg.so", "g.weights":
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert "ok:" in ingot("check", *flags)


def test_a_decision_is_obeyed_and_an_empty_file_changes_nothing(tmp_path, graph, direct):
    assert "winograd" in kinds(*graph) - kinds(*graph, "--tuning", direct)
    empty = write_tuning(tmp_path / "empty.json", {}, CPU)
    assert inspect(*graph, "--tuning", empty) == inspect(*graph)


def test_strict_math_overrules_a_file(tmp_path, graph, direct):
    (subject,) = json.loads(direct.read_text())["decisions"]
    other = json.loads(ingot("inspect", *graph, "--decisions"))[subject][1]
    tuning = write_tuning(tmp_path / "other.json", {subject: other}, CPU)
    assert "winograd" not in kinds(*graph, "--tuning", tuning, "--strict-math")


def test_a_file_for_another_graph_or_cpu_is_used_where_it_fits(tmp_path, graph, direct):
    other = write_network(tmp_path / "other", side=24)
    done = attempt("inspect", *other, "--tuning", direct)
    assert done.returncode == 0
    assert f"{direct} was tuned for another graph or other options; 0 of its 1" in done.stderr

    decisions = json.loads(direct.read_text())["decisions"] | {"panel of f32 1x400x32x48": "4000"}
    foreign = write_tuning(tmp_path / "foreign.json", decisions, "znver4")
    done = attempt("inspect", *graph, "--tuning", foreign, "--json")
    assert f'the CPU "znver4", not for {CPU}; 1 of its 2 decisions fit' in done.stderr
    assert '"winograd"' not in done.stdout


def test_of_several_cpus_only_its_own_takes_it(graph, direct):
    manifest = inspect(*graph, "--cpu=x86-64-v3", "--tuning", direct)
    has_winograd = {
        each["cpu"]: any(step["kind"] == "winograd" for step in each["steps"])
        for each in [manifest, *manifest["other_cpus"]]
    }
    assert has_winograd == {CPU: False, "x86-64-v3": True}


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"format": "ingot-artifact"}, "not a file that `ingot tune` wrote"),
        ({"format_version": 2}, "version 2 is from a newer Ingot"),
        ({"format_version": "1"}, "needs a number `format_version`"),
        ({"decisions": []}, "an object `decisions`"),
        ({"decisions": {"tile": 4}}, 'the decision "tile" is 4, but must be a string'),
    ],
)
def test_a_damaged_file_is_named(graph, direct, change, cause):
    direct.write_text(json.dumps(json.loads(direct.read_text()) | change))
    message = refusal("inspect", *graph, "--tuning", direct)
    assert str(direct) in message and cause in message


def test_an_interrupted_run_leaves_a_file_that_works(tmp_path, graph):
    (scratch := tmp_path / "scratch").mkdir()
    command = [os.environ["INGOT"], "tune", *graph, "--seconds=600", "-o", tmp_path / "t"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        while not (tmp_path / "t").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT and not [*scratch.iterdir()]
    assert "ok:" in ingot("check", *graph, "--tuning", tmp_path / "t")


def test_what_does_not_combine(tmp_path, graph):
    output = "-o", tmp_path / "t"
    assert "does not combine with a GPU" in refusal("tune", *graph, "--device=cuda:0", *output)
    assert "one CPU at a time" in refusal("tune", *graph, "--cpu=native", *output)
    assert "would overwrite" in refusal("tune", *graph, "-o", graph[0])
    assert not (tmp_path / "t").exists()


def test_the_depfile_lists_it(tmp_path, graph, direct):
    ingot(
        "compile", *graph, "--tuning", direct, "-o", tmp_path / "out", "--depfile", tmp_path / "d"
    )
    assert str(direct) in (tmp_path / "d").read_text().split()
