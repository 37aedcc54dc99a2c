"""What a bundle times: PyTorch modules whose weights follow from a seed, wherever they are made.

usage: workloads.py NAME FILE.pt2
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

#: Far more than a GPU's cache holds, so that a kernel's speed is that of its memory.
ROWS, COLUMNS = 65536, 1024
#: A decoder's cache has this many tokens.
CONTEXT = 256


class GeluChain(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.shift = (nn.Parameter(torch.randn(COLUMNS) / 10 + mean) for mean in (1, 0))

    def forward(self, x):
        return functional.gelu(x * self.scale + self.shift, approximate="tanh") + x


def resnet50():
    import torchvision

    return torchvision.models.resnet50().to(memory_format=torch.channels_last)


def split_heads(x, width=64):
    return x.unflatten(-1, (-1, width)).transpose(1, 2)


class BertLayer(nn.Module):
    def __init__(self, width=768, inner=3072):
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, inner), nn.Linear(inner, width)
        self.first, self.second = nn.LayerNorm(width, 1e-12), nn.LayerNorm(width, 1e-12)

    def forward(self, x):
        mixed = functional.scaled_dot_product_attention(*map(split_heads, self.qkv(x).chunk(3, -1)))
        x = self.first(x + self.out(mixed.transpose(1, 2).flatten(2)))
        return self.second(x + self.down(functional.gelu(self.up(x))))


class Bert(nn.Module):
    """BERT-base on 128 tokens of one segment, with no padding."""

    def __init__(self, width=768):
        super().__init__()
        self.words, self.places = nn.Embedding(30522, width), nn.Embedding(128, width)
        self.norm = nn.LayerNorm(width, 1e-12)
        self.layers = nn.Sequential(*(BertLayer() for _ in range(12)))

    def forward(self, tokens):
        return self.layers(self.norm(self.words(tokens) + self.places.weight))


class DecoderLayer(nn.Module):
    def __init__(self, width=576, shared=192, inner=1536):
        super().__init__()
        self.parts = width, shared, shared
        self.qkv = nn.Linear(width, sum(self.parts), bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.up = nn.Linear(width, 2 * inner, bias=False)
        self.down = nn.Linear(inner, width, bias=False)
        self.first, self.second = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        for name in ("keys", "values"):
            self.register_buffer(name, torch.randn(1, shared // 64, CONTEXT, 64))

    def forward(self, x, position, cos, sin, visible):
        def turn(heads):
            low, high = heads.chunk(2, -1)
            return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

        q, k, v = map(split_heads, self.qkv(self.first(x)).split(self.parts, -1))
        self.keys.index_copy_(2, position, turn(k))
        self.values.index_copy_(2, position, v)
        mixed = functional.scaled_dot_product_attention(
            turn(q), self.keys, self.values, visible, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.up(self.second(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


class Decoder(nn.Module):
    """One token of SmolLM2-135M. The cache is of fixed size, which suits torch.compile best."""

    def __init__(self, width=576):
        super().__init__()
        self.words, self.norm = nn.Embedding(49152, width), nn.RMSNorm(width, 1e-5)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(30))
        angles = torch.outer(torch.arange(CONTEXT), 1e5 ** -(torch.arange(32) / 32))
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, token, position):
        x = self.words(token)
        visible = (torch.arange(CONTEXT, device=position.device) <= position)[None]
        for layer in self.layers:
            x = layer(x, position, self.cos[position], self.sin[position], visible)
        return functional.linear(self.norm(x), self.words.weight)


@dataclass
class Workload:
    make_module: Callable
    #: For a batch.
    make_inputs: Callable
    #: By batch, how many times as fast as torch.compile Ingot is to be. Without any, the goal is
    #: `BANDWIDTH_GOAL`.
    goals: dict
    dtype: torch.dtype = torch.bfloat16

    def module(self):
        torch.manual_seed(0)
        return self.make_module().eval().requires_grad_(False).to(self.dtype)

    def inputs(self, batch):
        torch.manual_seed(1)
        return tuple(
            x.to(self.dtype) if x.is_floating_point() else x for x in self.make_inputs(batch)
        )


def on_rows(make_module):
    return Workload(make_module, lambda _: [torch.randn(ROWS, COLUMNS)], {}, torch.float32)


BANDWIDTH_GOAL = 0.85
WORKLOADS = {
    "gelu-chain": on_rows(GeluChain),
    "softmax": on_rows(lambda: nn.Softmax(-1)),
    "layer-norm": on_rows(lambda: nn.LayerNorm(COLUMNS)),
    "resnet50": Workload(resnet50, lambda n: [torch.randn(n, 3, 224, 224)], {1: 1.3, 64: 1}),
    "bert-base": Workload(Bert, lambda n: [torch.randint(30522, (n, 128))], {1: 1.3, 64: 1}),
    "smollm2": Workload(
        Decoder, lambda _: [torch.randint(49152, (1, 1)), torch.tensor([CONTEXT - 1])], {1: 2}
    ),
}


def export(name, path):
    """Prints the flags that compile the file."""
    workload = WORKLOADS[name]
    inputs, varies = workload.inputs(2), len(workload.goals) > 1
    sizes = [{0: torch.export.Dim("batch", min=1, max=max(workload.goals))}] if varies else None
    program = torch.export.export(workload.module(), inputs, dynamic_shapes=sizes)
    torch.export.save(program, path)
    if varies:
        shape = ["|".join(map(str, workload.goals)), *map(str, inputs[0].shape[1:])]
        print(f"--shape={program.graph_signature.user_inputs[0]}={','.join(shape)}")


if __name__ == "__main__":
    export(*sys.argv[1:])
