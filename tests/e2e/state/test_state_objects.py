"""What a caller can do with a state, from Python, C and C++."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot as runtime
from tests.compat.checks.test_stored_files import RELEASES
from tests.e2e.state import graphs
from tests.e2e.state.graphs import CAPACITY, TOKENS, assert_close, predict, project, step_inputs
from tests.e2e.support import HERE, build_and_run, link_flags


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    return graphs.compile_decoder(tmp_path_factory.mktemp("decoder"))


@pytest.fixture
def model(artifact):
    """It has read the first five tokens."""
    model = runtime.load(artifact, threads=2)
    model.run(step_inputs(TOKENS[:5], 0))
    return model


def assert_continues(model, state, held, more=TOKENS[-3:]):
    assert state.length == len(held)
    logits = model.run_with(step_inputs(more, len(held)), state=state)["logits"]
    assert_close(logits[0], predict([*held, *more])[len(held) :])


def test_the_caches_are_neither_inputs_nor_outputs(model):
    assert list(model.inputs) == ["input_ids", "attention_mask"]
    assert list(model.outputs) == ["logits"]
    assert list(model.state.tensors) == ["present.key", "present.value"]
    assert all(info.is_cache for info in model.state.tensors.values())
    with pytest.raises(runtime.TensorNameError):
        model.run(step_inputs([1], 5) | {"past_key_values.key": project(TOKENS[:5], "k")})
    with pytest.raises(runtime.TensorNameError):
        model.state.read("logits")


def test_reset_and_truncate(model):
    for length in [6, -1, 2**64 + 2]:
        with pytest.raises(runtime.Error):
            model.state.truncate(length)
    model.state.truncate(5)
    model.state.truncate(2)
    assert_continues(model, model.state, TOKENS[:2])
    model.reset_state()
    assert model.state.read("present.key").shape == (1, graphs.HEADS, 0, graphs.HEAD_SIZE)
    assert_continues(model, model.state, [])


def test_copies_share_nothing(model):
    for state in [model.state.copy(), copy.copy(model.state), copy.deepcopy(model.state)]:
        assert_continues(model, state, TOKENS[:5])
        state.truncate(1)
        assert_continues(model, state, TOKENS[:1])
    assert_continues(model, model.new_state(), [])
    assert_continues(model, model.state, TOKENS[:5])


def test_caches_are_written_at_any_length(model):
    for held in [TOKENS[10:17], []]:
        model.write_state({"present.key": project(held, "k"), "present.value": project(held, "v")})
        assert_continues(model, model.state, held)
    saved = model.state.save()
    for wrong in [project(TOKENS.repeat(2), "v"), project([1], "v")[:, :1], project([1], "v")[0]]:
        with pytest.raises(runtime.ShapeError, match=r"present\.value"):
            model.write_state({"present.key": project([1], "k"), "present.value": wrong})
    assert model.state.save() == saved

    model.write_state({"present.key": project([1], "k")})
    with pytest.raises(runtime.Error):
        model.run(step_inputs([1], 3))


def test_another_model_restores_what_was_saved(model, artifact):
    saved, other = model.state.save(), runtime.load(artifact)
    assert len(saved) < 5 * 2 * graphs.WIDTH * 4 + 256
    for form in [bytes, bytearray, memoryview]:
        other.state.restore(form(saved))
        assert_continues(other, other.state, TOKENS[:5])
    other.state.restore(model.new_state().save())
    assert_continues(other, other.state, [])
    with pytest.raises(runtime.Error, match="this model's"):
        model.run_with(step_inputs([1], 0), state=other.new_state())


def test_a_bad_save_changes_nothing(model, tmp_path, monkeypatch):
    saved = model.state.save()
    flipped = [saved[:i] + bytes([byte ^ 0x10]) + saved[i + 1 :] for i, byte in enumerate(saved)]
    cut = [saved[:length] for length in range(len(saved))]
    # The other artifact differs only in its weights.
    monkeypatch.setitem(graphs.WEIGHTS, "wk", -graphs.WEIGHTS["wk"])
    foreign = runtime.load(graphs.compile_decoder(tmp_path)).state.save()
    monkeypatch.undo()

    model.state.truncate(3)
    for bad in [*flipped, *cut, saved + b"\0", foreign]:
        with pytest.raises(runtime.Error):
            model.state.restore(bad)
    assert_continues(model, model.state, TOKENS[:3])


def test_a_failed_run_loses_nothing(model):
    def assert_fails(inputs, error, words):
        saved = model.state.save()
        with pytest.raises(error, match=words):
            model.run(inputs)
        assert model.state.save() == saved

    assert_fails(step_inputs([1, graphs.VOCABULARY], 5), runtime.Error, "outside an axis")
    assert_fails(step_inputs([1], 4), runtime.ShapeError, "total_sequence_length = 5")
    assert_fails(step_inputs(TOKENS[:9], 5), runtime.ShapeError, "input_ids")
    for past in [5, 13]:
        assert_continues(model, model.state, TOKENS[:past], TOKENS[past : past + 8])
    assert_fails(step_inputs(TOKENS[:4], 21), runtime.CacheFullError, str(CAPACITY))
    assert_continues(model, model.state, TOKENS[:21], TOKENS[21:CAPACITY])
    assert_fails(step_inputs([1], CAPACITY), runtime.CacheFullError, str(CAPACITY))
    model.state.truncate(20)
    assert_continues(model, model.state, TOKENS[:20])


def test_each_thread_holds_a_conversation(model):
    def converse(seed):
        state, tokens = model.state.copy(), [*TOKENS[:5], *np.roll(TOKENS, seed)]
        for past in range(5, CAPACITY):
            assert_continues(model, state, tokens[:past], tokens[past : past + 1])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(16)))


def test_threads_take_turns_at_one_state(tmp_path):
    model = runtime.load(graphs.compile_decoder(tmp_path, spelling="attention"))

    def use(token):
        try:
            model.run(input_ids=[[token, token]])
        except runtime.CacheFullError:
            model.reset_state()
        return model.state.copy().read_all() if token % 2 else model.read_state()

    with ThreadPoolExecutor(8) as pool:
        snapshots = list(pool.map(use, range(200)))
    keys = project(range(200), "k")[0, 0]
    for snapshot in snapshots:
        held = [np.abs(keys - key).sum(1).argmin() for key in snapshot["present.key"][0, 0]]
        assert held[::2] == held[1::2]
        assert_close(snapshot["present.value"], project(held, "v"))


def test_a_state_outlives_its_closed_model(model):
    state = model.state
    model.close()
    gc.collect()
    assert_close(state.copy().read("present.key"), project(TOKENS[:5], "k"))
    with pytest.raises(runtime.Error, match="closed"):
        model.run_with(step_inputs([1], 5), state=state)


def test_the_first_release_says_what_it_lacks():
    model = runtime.load(
        next(release for release in RELEASES if release.name == "53ca6a1") / "stripes"
    )
    assert model.new_state().length == 0
    with pytest.raises(runtime.Error, match="compile it again"):
        model.state.save()


@pytest.mark.parametrize(
    "compiler, source, standard", [("gcc", "cache.c", "c11"), ("g++", "conversations.cpp", "c++20")]
)
def test_a_program(tmp_path, artifact, compiler, source, standard):
    flags = [f"-std={standard}", "-pthread", *link_flags(artifact, "net")]
    printed = build_and_run(tmp_path, compiler, HERE / "programs" / source, *flags)
    assert_close(np.float32(printed.split()), predict(np.arange(CAPACITY) * 11)[-1])
