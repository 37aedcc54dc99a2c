"""Each way to spell state gives, in any parts, what the whole sequence gives at once."""

import numpy as np
import pytest

import ingot as runtime
from tests.e2e.state import graphs
from tests.e2e.state.graphs import CAPACITY, TOKENS, WINDOW, assert_close, predict, project
from tests.e2e.support import normal

#: Each adds up to the capacity.
PARTITIONS = [[1] * CAPACITY, [8, 8, 8], [3, 1, 1, 7, 2, 8, 1, 1]]


def read_in_parts(model, lengths):
    model.reset_state()
    parts, past = [], 0
    for length in lengths:
        outputs = model.run(graphs.step_inputs(TOKENS[past : past + length], past, model.inputs))
        assert list(outputs) == ["logits"]
        parts.append(outputs["logits"][0])
        past += length
    return np.concatenate(parts)


@pytest.mark.parametrize("lengths", ["1..8", "1|2..8"])
@pytest.mark.parametrize("spelling", graphs.SPELLINGS)
def test_a_cache(tmp_path, spelling, lengths):
    artifact = graphs.compile_decoder(tmp_path, spelling=spelling, sequence_length=lengths)
    model, tokens = runtime.load(artifact), TOKENS[:CAPACITY]
    kept = WINDOW if spelling == "window" else CAPACITY
    for partition in PARTITIONS:
        assert_close(read_in_parts(model, partition), predict(tokens, window=kept))
        assert_close(model.state.read("present.key"), project(tokens[-kept:], "k"))
        assert_close(model.state.read("present.value"), project(tokens[-kept:], "v"))
    assert model.state.length == (0 if spelling == "scatter" else kept)

    copy = model.new_state()
    copy.restore(model.state.save())
    assert_close(copy.read("present.key"), project(tokens[-kept:], "k"))
    if spelling in ("scatter", "window"):
        with pytest.raises(runtime.Error):
            model.state.truncate(1)


@pytest.mark.parametrize("spelling", graphs.SPELLINGS)
def test_a_bad_token_loses_nothing(tmp_path, spelling):
    model = runtime.load(graphs.compile_decoder(tmp_path, spelling=spelling))
    read_in_parts(model, [7])
    saved = model.state.save()
    with pytest.raises(runtime.Error, match="outside an axis"):
        model.run(graphs.step_inputs([1, graphs.VOCABULARY], 7, model.inputs))
    assert model.state.save() == saved


@pytest.mark.parametrize("spelling", ["attention", "scatter"])
def test_a_full_cache_loses_nothing(tmp_path, spelling):
    model = runtime.load(graphs.compile_decoder(tmp_path, spelling=spelling))
    read_in_parts(model, PARTITIONS[-1])
    saved = model.state.save()
    with pytest.raises(runtime.CacheFullError if spelling == "attention" else runtime.Error):
        model.run(graphs.step_inputs([1, 2], CAPACITY - 1, model.inputs))
    assert model.state.save() == saved


def test_only_the_last_position(tmp_path):
    graph = graphs.write_decoder(tmp_path)
    dims = dict(flag.split("=")[1:] for flag in graphs.dimension_flags())
    state = {"present.*": "past_key_values.*"}
    model = runtime.load(
        runtime.compile(graph, tmp_path / "net", dims=dims, state=state, last="logits")
    )
    for partition in PARTITIONS:
        expected = predict(TOKENS[:CAPACITY])[np.cumsum(partition) - 1]
        assert_close(read_in_parts(model, partition), expected)


def test_a_streaming_convolution_and_lstm(tmp_path):
    graph, state = graphs.write_stream(tmp_path), ["recent=history", "new_*=old_*"]
    model = runtime.load(
        runtime.compile(graph, tmp_path / "net", dims={"steps": [1, 3]}, state=state)
    )
    assert (list(model.inputs), list(model.outputs)) == (["x"], ["y"])
    x = normal(1, graphs.CHANNELS, 9)
    expected = graphs.predict_stream(x)

    def stream(start, stop, length, state=None):
        parts = [x[..., step : step + length] for step in range(start, stop, length)]
        return np.concatenate([model.run_with({"x": p}, state=state)["y"][:, 0, 0] for p in parts])

    assert_close(stream(0, 9, 1), expected)
    model.reset_state()
    assert not any(tensor.any() for tensor in model.read_state().values())
    assert_close(stream(0, 3, 3), expected[:3])
    assert_close(model.state.read("recent"), x[..., 1:3])

    restored = model.new_state()
    restored.restore(model.state.save())
    for state in [model.state.copy(), restored, model.state]:
        assert_close(stream(3, 9, 3, state), expected[3:])
    assert model.state.length == 0
    with pytest.raises(runtime.Error):
        model.state.truncate(0)
