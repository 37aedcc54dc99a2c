"""Small graphs that remember, and what NumPy makes of a whole sequence at once."""

import numpy as np

from tests.e2e.onnx_models.models import write
from tests.e2e.support import ingot, normal

VOCABULARY, HEADS, HEAD_SIZE, CAPACITY, LONGEST_PART, WINDOW = 272, 2, 8, 24, 8, 5
WIDTH = HEADS * HEAD_SIZE
WEIGHTS = {
    "embedding": normal(VOCABULARY, WIDTH),
    "head": normal(WIDTH, VOCABULARY),
    **{f"w{name}": normal(WIDTH, WIDTH, seed=i) / 3 for i, name in enumerate("qkv")},
}
CONSTANTS = {
    "split": [0, 0, HEADS, HEAD_SIZE],
    "merged": [0, 0, WIDTH],
    "row": [0, 1, 1, -1],
    "column": [-1, 1],
    "zero": np.int64(0),
    "one": np.int64(1),
    "reach": np.int64(WINDOW + 1),
    "back": [-WINDOW],
    "end": [2**63 - 1],
    "time": [2],
    "scale": np.float32(HEAD_SIZE**-0.5),
    "never": np.float32(-np.inf),
}
TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=CAPACITY + LONGEST_PART)
STATE = "--state=present.*=past_key_values.*"

KEYS, VALUES = '"past_key_values.key"', '"past_key_values.value"'
NEW_KEYS, NEW_VALUES = '"present.key"', '"present.value"'
MASK = "int64[batch, total_sequence_length] attention_mask,"
PAST_LENGTH = f"start = Shape<start = 2, end = 3>({KEYS})"


def attend(keys, values, restriction):
    """Causal attention, whose first query is at `start`. `restriction` gives `allowed`."""
    return f"""
        count = Shape<start = 1>(input_ids) stop = Add(start, count)
        first = Squeeze(start) last = Squeeze(stop) queries = Range(first, last, one)
        length = Shape<start = 2, end = 3>({keys}) total = Squeeze(length)
        columns = Range(zero, total, one) rows = Reshape(queries, column)
        age = Sub(rows, columns) causal = GreaterOrEqual(age, zero) {restriction}
        turned = Transpose<perm = [0, 1, 3, 2]>({keys}) raw = MatMul(q, turned)
        scores = Mul(raw, scale) masked = Where(allowed, scores, never)
        shares = Softmax(masked) mixed = MatMul(shares, {values})"""


READ_MASK = "flags = Cast<to = 9>(attention_mask) wanted = Reshape(flags, row)"
#: For each way to spell a cache: its further input, the past's length, and its nodes.
SPELLINGS = {
    "concat": (
        MASK,
        "past_sequence_length",
        f"""{NEW_KEYS} = Concat<axis = 2>({KEYS}, k) {NEW_VALUES} = Concat<axis = 2>({VALUES}, v)
        {PAST_LENGTH} {READ_MASK}
        {attend(NEW_KEYS, NEW_VALUES, "allowed = And(causal, wanted)")}""",
    ),
    "attention": (
        "",
        "past_sequence_length",
        f"mixed, {NEW_KEYS}, {NEW_VALUES} = Attention<is_causal = 1>(q, k, v, , {KEYS}, {VALUES})",
    ),
    "scatter": (
        "int64[1] start,",
        CAPACITY,
        f"""{NEW_KEYS} = TensorScatter({KEYS}, k, start)
        {NEW_VALUES} = TensorScatter({VALUES}, v, start)
        size = Shape<start = 1>(input_ids) filled = Add(start, size)
        mixed = Attention<is_causal = 1>(q, {NEW_KEYS}, {NEW_VALUES}, , , , filled)""",
    ),
    "window": (
        "",
        "past_sequence_length",
        f"""keys = Concat<axis = 2>({KEYS}, k) values = Concat<axis = 2>({VALUES}, v)
        {NEW_KEYS} = Slice(keys, back, end, time) {NEW_VALUES} = Slice(values, back, end, time)
        {PAST_LENGTH}
        {attend("keys", "values", "near = Less(age, reach) allowed = And(causal, near)")}""",
    ),
}


def write_decoder(folder, spelling="concat"):
    further_input, past, attention = SPELLINGS[spelling]
    cache = f"float[batch, {HEADS}, {past}, {HEAD_SIZE}]"
    projections = "".join(
        f"{n}1 = MatMul(x, w{n}) {n}2 = Reshape({n}1, split) "
        f"{n} = Transpose<perm = [0, 2, 1, 3]>({n}2) "
        for n in "qkv"
    )
    text = f"""
        net (int64[batch, sequence_length] input_ids, {further_input}
             {cache} {KEYS}, {cache} {VALUES})
            => (float[] {NEW_KEYS}, float[] logits, float[] {NEW_VALUES}) {{
        x = Gather(embedding, input_ids) {projections} {attention}
        heads = Transpose<perm = [0, 2, 1, 3]>(mixed) joined = Reshape(heads, merged)
        hidden = Add(x, joined) logits = MatMul(hidden, head) }}"""
    return write(folder, text, 24, **WEIGHTS, **CONSTANTS)


def dimension_flags(spelling="concat", **changes):
    sizes = {"batch": 1, "sequence_length": f"1..{LONGEST_PART}"}
    if spelling != "scatter":
        sizes["past_sequence_length"] = f"0..{WINDOW if spelling == 'window' else CAPACITY - 1}"
    if spelling == "concat":
        sizes["total_sequence_length"] = f"1..{CAPACITY}"
    return [f"--dim={name}={size}" for name, size in (sizes | changes).items()]


def compile_decoder(folder, *flags, spelling="concat", **sizes):
    graph, dimensions = write_decoder(folder, spelling), dimension_flags(spelling, **sizes)
    ingot("compile", graph, STATE, *dimensions, *flags, "--name=net", "-o", folder / "net")
    return folder / "net"


def step_inputs(tokens, past, names=("input_ids", "attention_mask")):
    inputs = {
        "input_ids": np.int64([tokens]),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "start": np.int64([past]),
    }
    return {name: inputs[name] for name in names}


def project(tokens, name):
    """The queries, keys or values, in the layout of a cache."""
    flat = WEIGHTS["embedding"][np.int64(tokens)] @ WEIGHTS[f"w{name}"]
    return flat.reshape(1, len(tokens), HEADS, HEAD_SIZE).transpose(0, 2, 1, 3)


def predict(tokens, window=np.inf):
    """A row of logits for each token."""
    q, k, v = (project(tokens, name)[0].astype(float) for name in "qkv")
    age = np.subtract.outer(*[np.arange(len(tokens))] * 2)
    shares = np.exp(q @ k.transpose(0, 2, 1) * HEAD_SIZE**-0.5) * ((age >= 0) & (age <= window))
    mixed = shares @ v / shares.sum(-1, keepdims=True)
    joined = mixed.transpose(1, 0, 2).reshape(-1, WIDTH)
    return (WEIGHTS["embedding"][tokens] + joined) @ WEIGHTS["head"]


def assert_close(got, expected):
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


CHANNELS, TAPS, CELLS = 4, 3, 6
STREAM_WEIGHTS = {
    "taps": normal(CHANNELS, CHANNELS, TAPS) / 3,
    "w": normal(1, 4 * CELLS, CHANNELS) / 2,
    "r": normal(1, 4 * CELLS, CELLS) / 2,
}


def write_stream(folder):
    """A causal convolution and then an LSTM, both of whose state is replaced whole."""
    cell = f"float[1, 1, {CELLS}]"
    text = f"""
        net (float[1, {CHANNELS}, steps] x, float[1, {CHANNELS}, {TAPS - 1}] history,
             {cell} old_h, {cell} old_c)
            => (float[] y, float[] recent, float[] new_h, float[] new_c) {{
        joined = Concat<axis = 2>(history, x) recent = Slice(joined, back, end, time)
        filtered = Conv(joined, taps) sequence = Transpose<perm = [2, 0, 1]>(filtered)
        y, new_h, new_c = LSTM<hidden_size = {CELLS}>(sequence, w, r, , , old_h, old_c) }}"""
    return write(folder, text, **STREAM_WEIGHTS, back=[1 - TAPS], end=[2**63 - 1], time=[2])


def predict_stream(x):
    """A row of the LSTM's output for each step."""
    taps, w, r = STREAM_WEIGHTS.values()
    padded, h, c, rows = np.pad(x[0], [(0, 0), (TAPS - 1, 0)]), np.zeros(CELLS), 0, []
    for step in range(x.shape[2]):
        gates = (w[0] @ np.tensordot(taps, padded[:, step : step + TAPS]) + r[0] @ h).reshape(4, -1)
        enter, leave, keep = 1 / (1 + np.exp(-gates[:3]))
        c = keep * c + enter * np.tanh(gates[3])
        rows.append(h := leave * np.tanh(c))
    return np.array(rows)
