"""The loop around the step: data, logs, checkpoints, ranks, and all that can go wrong with them."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from tests.e2e.support import attempt, ingot, normal, refusal, run, save
from tests.e2e.training import models
from tests.e2e.training.models import (
    assert_close,
    load_weights,
    prepare,
    read_checkpoint,
    read_log,
    samples,
    train,
)


@pytest.fixture
def command(tmp_path):
    return prepare(tmp_path, models.mlp(), samples(50))


@pytest.fixture
def long_run(tmp_path):
    """With statistics, dropout, a schedule, a short batch and a short update."""
    command = prepare(tmp_path, models.normalised(), samples(203, 2, 8, 8))
    flags = ["--optimizer=adam", "--schedule=cosine", "--batch=8", "--accumulate=3", "--epochs=30"]
    return [*command, *flags, "--validation", tmp_path / "data.npz", "--checkpoint-every=7"]


def start(*arguments, launcher=()):
    command = [*launcher, os.environ["INGOT"], *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_step(process, folder, step):
    while (
        not (folder / "checkpoint.safetensors").exists()
        or int(read_checkpoint(folder)[0]["step"]) < step
    ):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def assert_same_run(folder, other):
    for name in ("checkpoint.safetensors", "weights.safetensors", "weights.params", "loss.svg"):
        assert (folder / name).read_bytes() == (other / name).read_bytes()
    assert read_log(folder) == read_log(other)
    assert sorted(os.listdir(folder)) == sorted(os.listdir(other))


def test_the_seed_decides_the_start_and_the_order(tmp_path, command):
    first, same, other = (
        train(tmp_path / str(i), *command, f"--seed={seed}", "--steps=0")
        for i, seed in enumerate([1, 1, 2])
    )
    assert_close(first, same, 0)
    assert (first["fc1_weight"] != other["fc1_weight"]).all() and not first["fc1_bias"].any()
    assert 0.95 < abs(first["fc1_weight"]).max() / (6 / (12 + 24)) ** 0.5 <= 1

    # The weights hardly move, so each loss tells its sample.
    flags = [
        "--params",
        tmp_path / "0/weights.safetensors",
        "--batch=1",
        "--lr=1e-30",
        "--epochs=2",
    ]
    train(tmp_path / "plain", *command, *flags, "--no-shuffle")
    train(tmp_path / "shuffled", *command, *flags)
    plain, shuffled = (read_log(tmp_path / name)["loss"] for name in ("plain", "shuffled"))
    assert plain[:50] == plain[50:] != shuffled[:50] != shuffled[50:]
    assert sorted(plain[:50]) == sorted(shuffled[:50]) == sorted(shuffled[50:])


@pytest.mark.parametrize(
    "flags, rates",
    [
        ([], [1] * 6),
        (["--schedule=linear", "--warmup=2"], [0.5, 1, 1, 0.75, 0.5, 0.25]),
        (["--schedule=cosine"], [1, 0.9330127, 0.75, 0.5, 0.25, 0.0669873]),
        (
            ["--schedule=step", "--drop-epochs=1,2", "--drop-factor=0.5"],
            [1, 1, 0.5, 0.5, 0.25, 0.25],
        ),
    ],
)
def test_schedules(tmp_path, command, flags, rates):
    train(tmp_path / "out", *command, "--lr=1", "--steps=6", *flags)
    log = read_log(tmp_path / "out")
    assert log["learning_rate"] == pytest.approx(rates)
    assert log["epoch"] == [1, 1, 2, 2, 3, 3]


def test_validation_runs_as_inference_does(tmp_path):
    unseen = samples(37, 2, 8, 8)
    np.save(tmp_path / "x.npy", unseen["data"].astype(np.float64))
    np.save(tmp_path / "y.npy", unseen["label"])
    command = prepare(tmp_path, models.normalised(), samples(64, 2, 8, 8))
    flags = [f"--validation=data={tmp_path}/x.npy", f"--validation=top_label={tmp_path}/y.npy"]
    printed = ingot(*command, *flags, "--epochs=2", "-o", tmp_path / "out")
    p = run(tmp_path, command[1], unseen, "--params", tmp_path / "out/weights.safetensors")["top"]
    loss, accuracy = (
        -np.log(p[range(37), unseen["label"]]).mean(),
        (p.argmax(1) == unseen["label"]).mean(),
    )
    log = read_log(tmp_path / "out")
    assert log["validation_loss"][2:] == [None, pytest.approx(loss, 1e-5)]
    assert log["validation_accuracy"][-1] == pytest.approx(accuracy)
    assert f"accuracy {accuracy:.2%}" in printed.splitlines()[-1]
    lines = ElementTree.parse(tmp_path / "out/loss.svg").findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [4, 2]


def test_a_terminal_gets_a_progress_bar(tmp_path, command):
    screen, terminal = pty.openpty()
    subprocess.run(
        [os.environ["INGOT"], *command, "-o", tmp_path / "out"], stderr=terminal, check=True
    )
    shown = os.read(screen, 4096).decode()
    assert "epoch 1/1 [============            ] 1/2 loss " in shown and "samples/s" in shown


def test_fine_tuning_with_a_new_last_layer(tmp_path, command):
    old = train(tmp_path / "old", *command)
    prepare(tmp_path, models.mlp(classes=7), samples(50, classes=7))
    flags = ["--params", tmp_path / "old/weights.params", "--freeze=fc1_*"]
    assert "fc2" in refusal(*command, *flags, "-o", tmp_path / "new")
    new = train(tmp_path / "new", *command, *flags, "--init=fc2_*", "--wd=0.1")
    assert (new["fc1_weight"] == old["fc1_weight"]).all() and new["fc2_bias"].shape == (7,)


def test_data_that_nothing_reads_gets_a_note(tmp_path):
    unread = {"extra": np.zeros(3), "names": np.array(["cat", "dog"])}
    command = prepare(tmp_path, models.mlp(), samples(50) | unread)
    done = attempt(*command, "-o", tmp_path / "out")
    assert done.returncode == 0 and "extra" in done.stderr


def test_naming_what_is_trained(tmp_path, command):
    old = train(tmp_path / "old", *command)
    command += ["--params", tmp_path / "old/weights.params"]
    new = train(tmp_path / "new", *command, "--train=fc2_*", "--freeze=*_bias")
    assert [name for name in old if (new[name] != old[name]).any()] == ["fc2_weight"]
    for flag in ["--train", "--freeze", "--init"]:
        problem = refusal(*command, f"{flag}=head.*", "-o", tmp_path / "none")
        assert "matches no weight" in problem and all(name in problem for name in old)


def test_an_export_for_one_sample_says_how_to_export_again(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        line (float[1, 2] x) => (float[1, 2] y) <float[2] w = {0, 0}> { y = Mul(x, w) }""")
    onnx.save(model, tmp_path / "line.onnx")
    data = save(tmp_path / "data.npz", {"x": normal(9, 2), "label": normal(9, 2)})
    flags = ["--data", data, "--loss=mse", "-o", tmp_path / "out"]
    assert "dynamic_shapes" in refusal("train", tmp_path / "line.onnx", *flags)


def test_an_onnx_model_learns_a_line(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        line (float[n, 2] x) => (float[n, 1] y) <float[2, 1] w = {0, 0}, float[1] b = {0}> {
            product = MatMul(x, w)
            y = Add(product, b)
        }""")
    onnx.save(model, tmp_path / "line.onnx")
    x = normal(100, 2)
    data = save(tmp_path / "data.npz", {"x": x, "label": x @ [2, -3] + 1})
    flags = ["--data", data, "--validation", data, "--loss=mse", "--lr=0.2", "--epochs=20"]
    weights = train(tmp_path / "out", "train", tmp_path / "line.onnx", *flags)
    assert_close(weights, {"w": [[2], [-3]], "b": [1]})
    assert read_log(tmp_path / "out")["validation_loss"][-1] < 1e-9


def test_a_graph_that_takes_no_range_of_batches_trains_alike(tmp_path):
    """The last batch has one sample, and `squeeze` takes no range with 1 in it."""

    def head(x, name):
        squeezed = models.mx.sym.squeeze(x).reshape((-1, 5))
        return models.mx.sym.SoftmaxOutput(squeezed, name=name)

    plain, squeezing = (
        train(tmp_path / str(i), *prepare(tmp_path, net, samples(9)), "--batch=4", "--epochs=2")
        for i, net in enumerate([models.mlp(), models.mlp(head=head)])
    )
    assert_close(squeezing, plain, 1e-6)


def test_resuming_after_kills_gives_the_same_bits(tmp_path, long_run):
    train(tmp_path / "whole", *long_run)
    folder = tmp_path / "broken"
    for step, how in [(7, signal.SIGKILL), (50, signal.SIGTERM), (120, signal.SIGKILL)]:
        process = start(*long_run, "--resume", "-o", folder)
        wait_for_step(process, folder, step)
        process.send_signal(how)
        assert process.wait() == (1 if how == signal.SIGTERM else -how)
    (folder / ".ingot-a1b2c3").mkdir()
    train(folder, *long_run, "--resume")
    assert_same_run(folder, tmp_path / "whole")


def test_a_full_disk_loses_no_checkpoint(tmp_path, long_run):
    train(tmp_path / "whole", *long_run)
    folder = tmp_path / "broken"
    process = start(*long_run, "-o", folder)
    wait_for_step(process, folder, 20)
    assert "another run" in refusal_while_stopped(process, *long_run, "--resume", "-o", folder)
    half = (folder / "checkpoint.safetensors").stat().st_size // 2
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (half, half))
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 1
    message = process.stderr.read()
    assert (
        "cannot write" in message
        and f"still holds step {read_checkpoint(folder)[0]['step']}" in message
    )
    train(folder, *long_run, "--resume")
    assert_same_run(folder, tmp_path / "whole")


def refusal_while_stopped(process, *arguments):
    process.send_signal(signal.SIGSTOP)
    return refusal(*arguments)


def test_a_loss_that_is_not_finite_keeps_the_last_checkpoint(tmp_path):
    data = samples(50)
    data["data"][45, 3] = np.nan
    command = [*prepare(tmp_path, models.mlp(), data), "--batch=10", "--no-shuffle"]
    message = refusal(*command, "--checkpoint-every=3", "-o", tmp_path / "out")
    assert "step 5: the loss is nan" in message and "still holds step 3" in message
    train(tmp_path / "good", *command, "--steps=3")
    assert read_checkpoint(tmp_path / "out") == read_checkpoint(tmp_path / "good")


def test_weights_that_overflow_are_not_saved(tmp_path, command):
    message = refusal(*command, "--lr=1e38", "--wd=1e3", "--steps=1", "-o", tmp_path / "out")
    assert "is no longer finite; there is no checkpoint yet" in message


def test_only_the_same_run_resumes(tmp_path, command):
    command += ["-o", tmp_path / "out"]
    ingot(*command)
    before = read_checkpoint(tmp_path / "out")
    assert before[0]["format_version"] == "1"
    assert "add --resume" in refusal(*command)
    assert "that run had --lr 0.01, but this one has 0.5" in refusal(
        *command, "--resume", "--lr=0.5"
    )
    save(tmp_path / "data.npz", samples(51))
    assert "differs from this one in its data" in refusal(*command, "--resume")
    assert read_checkpoint(tmp_path / "out") == before

    save(tmp_path / "data.npz", samples(50))
    path = tmp_path / "out/checkpoint.safetensors"
    whole = path.read_bytes()
    for content, words in [
        (whole[:-9], "truncated"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
        (whole.replace(b'"format_version":"1"', b'"format_version":"2"'), "newer version"),
        ((tmp_path / "out/weights.safetensors").read_bytes(), "not a checkpoint"),
    ]:
        path.write_bytes(content)
        assert words in refusal(*command, "--resume")
    path.write_bytes(whole)
    assert "resuming after step 2" in ingot(*command, "--resume", "--epochs=2")


@pytest.mark.parametrize(
    "change, flags, words",
    [
        ({"label": np.zeros(49)}, [], "'label' has 49 samples, but 'data' has 50"),
        ({"label": np.full(50, 5)}, [], "step 1: node 'top': a label is not a class from 0 to 4"),
        ({"label": np.full(50, -1)}, ["--loss=cross-entropy"], "a label is not a class"),
        ({"label": np.full(50, 0.5)}, ["--loss=cross-entropy"], "cannot hold its value 0.5"),
        ({"label": np.zeros((50, 2))}, ["--loss=mse"], "needs a label of shape (32, 5)"),
        ({"label": None}, [], "there is no array 'top_label'"),
        ({"data": None}, [], "the data has no array 'data'"),
        ({"data": np.zeros((0, 12))}, [], "no samples"),
        ({}, ["--freeze=conv*"], "--freeze 'conv*' matches no weight"),
        ({}, ["--freeze=*"], "no weight to train"),
        ({}, ["--lr-mult=fc1_bias=fast"], "is not PATTERN=FACTOR"),
        ({}, ["--init=x"], "--init 'x' matches no weight"),
        ({}, ["--output=fc2"], "no variable 'label'"),
        ({"label": None}, ["--output=fc2"], "no loss head; add --loss"),
        ({}, ["--batch=64", "--drop-last"], "leaves no batch"),
    ],
)
def test_bad_input(tmp_path, change, flags, words):
    data = {name: array for name, array in (samples(50) | change).items() if array is not None}
    assert words in refusal(*prepare(tmp_path, models.mlp(), data), *flags, "-o", tmp_path / "out")


@pytest.mark.parametrize(
    "flag",
    ["--lr=nan", "--momentum=1", "--batch=0", "--beta1=0.5", "--schedule=step", "--epochs=-1"],
)
def test_bad_usage(tmp_path, command, flag):
    assert refusal(*command, flag, "-o", tmp_path / "out", status=2)


def mpirun(ranks):
    # The ranks talk through shared memory alone.
    settings = ["--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--bind-to", "none"]
    return [
        shutil.which("mpirun"),
        "--allow-run-as-root",
        "--oversubscribe",
        *settings,
        "-n",
        str(ranks),
    ]


def train_on_ranks(ranks, folder, *arguments):
    process = start(*arguments, "-o", folder, launcher=mpirun(ranks))
    assert process.wait(timeout=300) == 0, process.stderr.read()
    return load_weights(folder)


@pytest.mark.parametrize(
    "ranks, flags",
    [
        (2, ["--momentum=0.9"]),
        (4, ["--momentum=0.9"]),
        # With the usual epsilon, Adam blows up the rounding of a gradient that is nearly zero.
        (3, ["--optimizer=adam", "--epsilon=1e-4", "--accumulate=2", "--clip-norm=0.5"]),
        (2, ["--device=cuda:0", "--steps=2"]),
        (2, ["--dtype=data=f64", "--no-reuse"]),
    ],
)
def test_ranks_reach_the_weights_of_one(tmp_path, ranks, flags):
    # The gradients fill several buckets, and the last batch has fewer samples than four ranks.
    command = prepare(tmp_path, models.mlp(hidden=200, classes=100), samples(3 * 14 + 3, 100))
    command += ["--batch=14", "--epochs=3", *flags]
    alone = train(tmp_path / "alone", *command)
    assert_close(train_on_ranks(ranks, tmp_path / "shared", *command), alone, 1e-5)
    assert read_log(tmp_path / "shared")["loss"] == pytest.approx(
        read_log(tmp_path / "alone")["loss"], 1e-5
    )


def test_a_lost_rank_ends_the_job_and_it_resumes(tmp_path, long_run):
    train_on_ranks(2, tmp_path / "whole", *long_run)
    folder = tmp_path / "broken"
    job = start(*long_run, "-o", folder, launcher=mpirun(2))
    wait_for_step(job, folder, 20)
    ranks = [
        int(pid)
        for task in Path(f"/proc/{job.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]
    os.kill(max(ranks), signal.SIGKILL)
    assert job.wait(timeout=60) != 0
    assert not (folder / "weights.params").exists()
    train_on_ranks(2, folder, *long_run, "--resume")
    assert_same_run(folder, tmp_path / "whole")


@pytest.mark.parametrize(
    "variables", [{"SLURM_STEP_NUM_TASKS": "4"}, {"PMIX_RANK": "2"}, {"PMI_SIZE": "2"}]
)
def test_tasks_of_another_launcher_do_not_each_train_alone(tmp_path, command, variables):
    done = attempt(*command, "-o", tmp_path / "out", env=os.environ | variables)
    assert done.returncode == 1 and "mpirun" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
def test_a_rank_that_is_bound_to_one_core_gets_a_note(tmp_path, command):
    core = str(min(os.sched_getaffinity(0)))
    job = start(*command, "-o", tmp_path / "out", launcher=[*mpirun(1), "taskset", "-c", core])
    assert "--bind-to none" in job.communicate(timeout=300)[1] and job.returncode == 0


def test_mpi_is_loaded_only_under_mpirun(tmp_path, command):
    done = attempt(*command, "-o", tmp_path / "out", env=os.environ | {"LD_DEBUG": "files"})
    assert done.returncode == 0 and "libmodel.so" in done.stderr and "libmpi" not in done.stderr
