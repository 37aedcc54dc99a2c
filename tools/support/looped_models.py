"""Two seeded models with their control flow inside the graph, written in ONNX's text form."""

from typing import Any

import numpy as np
import onnx

VOCABULARY, WIDTH, HEADS, LAYERS, POSITIONS = 8000, 256, 4, 4, 256


class Literals:
    """The initializers of a model. Each method gives the name of a new one."""

    def __init__(self) -> None:
        self.random, self.arrays = np.random.default_rng(0), dict[str, Any]()

    def add(self, array: Any) -> str:
        name = f"w{len(self.arrays)}"
        self.arrays[name] = np.asarray(array)
        return name

    def sizes(self, *numbers: int) -> str:
        return self.add(np.array(numbers, np.int64))

    def weight(self, *shape: int, terms: int) -> str:
        return self.add(self.random.normal(0, terms**-0.5, shape).astype(np.float32))

    def parse(self, text: str) -> onnx.ModelProto:
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]>' + text)
        tensors = (onnx.numpy_helper.from_array(x, name) for name, x in self.arrays.items())
        model.graph.initializer.extend(tensors)
        return model


def describe_listener(w: Literals, frame: int) -> str:
    """A spectrogram by a convolution, four more of those, and an LSTM. `$` keeps names apart."""
    bins, hop = frame // 2 + 1, frame // 2
    text = f"""
        $cut = Slice(input, {w.sizes(0)}, {w.sizes(frame * 9 // 4)}, {w.sizes(1)})
        $padded = Pad<mode = "reflect">($cut, {w.sizes(0, 0, 0, frame // 4)})
        $signal = Unsqueeze($padded, {w.sizes(1)})
        $waves = Conv<strides = [{hop}]>($signal, {w.weight(2 * bins, 1, frame, terms=1)})
        $squares = Mul($waves, $waves)
        $real, $imaginary = Split<axis = 1, num_outputs = 2>($squares)
        $power = Add($real, $imaginary)
        $x0 = Sqrt($power)"""
    layers = [(bins, 128, 1), (128, 64, 2), (64, 64, 2), (64, 128, 1)]
    for i, (before, after, stride) in enumerate(layers):
        filters, bias = w.weight(after, before, 3, terms=before), w.weight(after, terms=100)
        text += f"""
            $c{i} = Conv<strides = [{stride}], pads = [1, 1]>($x{i}, {filters}, {bias})
            $x{i + 1} = Relu($c{i})"""
    cell = ", ".join(
        [*(w.weight(1, 512, 128, terms=128) for _ in "wr"), w.weight(1, 1024, terms=100)]
    )
    return f"""side () => (float[1, 1] $speech, float[2, 1, 128] $state) {{ {text}
        $steps = Transpose<perm = [2, 0, 1]>($x4)
        $h, $c = Split<axis = 0, num_outputs = 2>(state)
        $all, $next_h, $next_c = LSTM<hidden_size = 128>($steps, {cell}, "", $h, $c)
        $state = Concat<axis = 0>($next_h, $next_c)
        $active = Relu($next_h)
        $row = Squeeze($active, {w.sizes(0)})
        $score = MatMul($row, {w.weight(128, 1, terms=16)})
        $speech = Sigmoid($score)
    }}""".replace("$", f"f{frame}_")


def voice_detector() -> onnx.ModelProto:
    """It has the layers and sizes of Silero's, with one network for each of two sample rates."""
    w = Literals()
    return w.parse(f"""detector (float[1, 576] input, float[2, 1, 128] state, int64 rate)
            => (float[1, 1] speech, float[2, 1, 128] next_state) {{
        is_wide = Equal(rate, {w.add(np.int64(16000))})
        speech, next_state = If(is_wide)
            <then_branch = {describe_listener(w, 256)}, else_branch = {describe_listener(w, 128)}>
    }}""")


def describe_layer(w: Literals, number: int) -> str:
    """A transformer's layer for one token. It adds a position to its keys and values."""

    def norm(x: str) -> str:
        return f"LayerNormalization({x}, {w.add(np.ones(WIDTH, np.float32))})"

    def product(x: str, before: int, after: int) -> str:
        return f"MatMul({x}, {w.weight(before, after, terms=before)})"

    return f"""
        $normed = {norm(f"x{number}")}
        $packed = {product("$normed", WIDTH, 3 * WIDTH)}
        $heads = Reshape($packed, {w.sizes(3 * HEADS, 1, -1)})
        $q, $k, $v = Split<axis = 0, num_outputs = 3>($heads)
        $next_keys = Concat<axis = 1>($keys, $k)
        $next_values = Concat<axis = 1>($values, $v)
        $turned = Transpose<perm = [0, 2, 1]>($next_keys)
        $scores = MatMul($q, $turned)
        $scaled = Mul($scores, {w.add(np.float32((WIDTH // HEADS) ** -0.5))})
        $shares = Softmax($scaled)
        $mixed = MatMul($shares, $next_values)
        $joined = Reshape($mixed, {w.sizes(1, WIDTH)})
        $attended = {product("$joined", WIDTH, WIDTH)}
        $middle = Add(x{number}, $attended)
        $again = {norm("$middle")}
        $wide = {product("$again", WIDTH, 4 * WIDTH)}
        $active = Relu($wide)
        $narrow = {product("$active", 4 * WIDTH, WIDTH)}
        x{number + 1} = Add($middle, $narrow)""".replace("$", f"l{number}_")


def greedy_decoder() -> onnx.ModelProto:
    """It reads a prompt, and then writes tokens until it has `most` more or writes the token 0."""
    w = Literals()
    caches = [(f"l{i}_", kind) for i in range(LAYERS) for kind in ("keys", "values")]
    cache = f"float[{HEADS}, ?, {WIDTH // HEADS}]"
    empty = w.add(np.zeros((HEADS, 0, WIDTH // HEADS), np.float32))
    return w.parse(f"""decoder (int64[1, length] prompt, int64 most) => (int64[?, 1] tokens) {{
        length = Size(prompt)
        last = Sub(length, {w.add(np.int64(1))})
        steps = Add(length, most)
        final, {"".join(f"{layer}all_{kind}, " for layer, kind in caches)} tokens
            = Loop(steps, {w.add(np.True_)}, {w.sizes(1)} {f", {empty}" * len(caches)})
        <body = step (int64 i, bool goes, int64[1] written
                      {"".join(f", {cache} {layer}{kind}" for layer, kind in caches)})
                => (bool again, int64[1] best
                    {"".join(f", {cache} {layer}next_{kind}" for layer, kind in caches)},
                    int64[1] token) {{
            reads = Less(i, length)
            at = Min(i, last)
            given = Gather<axis = 1>(prompt, at)
            token = Where(reads, given, written)
            meaning = Gather({w.weight(VOCABULARY, WIDTH, terms=1)}, token)
            place = Gather({w.weight(POSITIONS, WIDTH, terms=1)}, i)
            x0 = Add(meaning, place)
            {"".join(describe_layer(w, i) for i in range(LAYERS))}
            logits = MatMul(x{LAYERS}, {w.weight(WIDTH, VOCABULARY, terms=WIDTH)})
            best = ArgMax<axis = 1, keepdims = 0>(logits)
            number = Squeeze(token)
            again = Cast<to = 9>(number)
        }}>
    }}""")
