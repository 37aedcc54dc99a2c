"""The archive, its names and its errors."""

import collections
import json
import pickle
import zipfile

import numpy as np
import pytest
import torch
from torch import nn

from tests.e2e.support import ingot, inspect, refusal, run, save
from tests.e2e.torch_models.programs import Function, assert_agrees, build, check, export, randn
from tests.random_torch import damage


@torch.library.custom_op("acme::scale", mutates_args=())
def scale(x: torch.Tensor, factor: float, offsets: list[int]) -> torch.Tensor:
    return x * factor + offsets[0]


scale.register_fake(lambda x, factor, offsets: torch.empty_like(x))


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    torch.manual_seed(0)
    return export(
        tmp_path_factory.mktemp("linear"), nn.Sequential(nn.Linear(3, 2), nn.ReLU()), randn(4, 3)
    )


def rewrite(source, target, change, compression=zipfile.ZIP_STORED):
    """`change` takes a member's name and its bytes, and gives new bytes or None."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            if (data := change(own := name.partition("/")[2], old.read(name))) is not None:
                new.writestr(f"another folder/{own}", data)
    return target


def test_inputs_and_outputs_keep_their_names(tmp_path):
    Pair = collections.namedtuple("Pair", "low high")
    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")

    class Net(nn.Module):
        def forward(self, Image, batch, flag=True, *, input):
            return {
                "scores": Image + input,
                "bounds": Pair(batch["ids"].min(), batch["ids"].max()),
                "rest": (None, -Image),
            }

    program = torch.export.export(Net(), (randn(2), {"ids": randn(3)}, False), {"input": randn(2)})
    torch.export.save(program, graph := tmp_path / "named.PT2.bin")
    model = build(graph)
    assert list(model.inputs) == ["Image", "batch_ids", "input"]
    assert list(model.outputs) == ["scores", "bounds.low", "bounds.high", "rest.1"]
    assert [
        each["name"] for each in inspect(graph, "--output=bounds.high", "--output=neg")["outputs"]
    ] == ["bounds.high", "neg"]


def test_weights_as_they_lie_in_memory(tmp_path):
    torch.manual_seed(0)
    embed, head, table = nn.Embedding(4000, 8), nn.Linear(8, 4000, bias=False), randn(6, 5)
    head.weight = embed.weight
    conv = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    parts = {
        "embed": embed,
        "head": head,
        "conv": conv,
        "part": table[1:, ::2],
        "wide": table[0].expand(3, 5),
        "turn": torch.polar(table[0].abs(), table[1]),
    }
    module = Function(
        lambda m, x, i: (m.head(m.embed(i)), m.conv(x), m.part @ m.wide, m.turn * 2), **parts
    )
    graph = check(tmp_path, module, randn(1, 3, 5, 5), torch.tensor([3, 7]))
    assert (graph.with_suffix("") / "g.weights").stat().st_size < 1.5 * 4000 * 8 * 4


def test_a_file_that_was_zipped_again_and_has_no_pickle(tmp_path, linear):
    class Bomb:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    def change(name, data):
        return pickle.dumps(Bomb()) if "sample_inputs" in name else data

    again, inputs = (
        rewrite(linear, tmp_path / "again.zip", change, zipfile.ZIP_DEFLATED),
        {"input": randn(4, 3).numpy()},
    )
    np.testing.assert_array_equal(
        run(tmp_path, again, inputs)["output"], run(tmp_path, linear, inputs)["output"]
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("member", "change", "words"),
    [
        (
            "weights_config.json",
            lambda data: data.replace(b'"use_pickle": false', b'"use_pickle": true'),
            "'0.weight' is pickled",
        ),
        ("weight_0", lambda data: data[:-4], "reaches beyond the end"),
        ("weight_0", lambda data: b"", "no values, as on the meta device"),
        ("weight_1", lambda data: None, "the archive lacks it"),
        ("model.json", lambda data: None, "holds no graph"),
        ("model.json", lambda data: data[:-9], "models/model.json: invalid JSON"),
        ("model.json", lambda data: data.replace(b'"major": 8', b'"major": 9'), "version 9"),
        (
            "model.json",
            lambda data: data.replace(b'"bias"', b'"tilt"'),
            "node 'linear': aten.linear: 'tilt' is not supported",
        ),
        ("byteorder", lambda data: b"big", "little-endian"),
    ],
)
def test_a_bad_archive(tmp_path, linear, member, change, words):
    bad = rewrite(
        linear,
        tmp_path / "bad.pt2",
        lambda name, data: change(data) if name.endswith(member) else data,
    )
    message = refusal("compile", bad, "-o", tmp_path / "out")
    assert f"{bad}: " in message and words in message


def test_other_files_of_pytorch(tmp_path, linear):
    (short := tmp_path / "short.pt2").write_bytes(linear.read_bytes()[:-200])
    assert "damaged or cut short" in refusal("check", short)
    torch.save({"w": randn(2)}, weights := tmp_path / "weights.pt")
    assert "torch.save" in refusal("check", weights)
    assert "program of torch.export" in refusal("check", linear, "--inputs", linear)


def test_damaged_programs_never_crash(tmp_path):
    assert [problem for seed in range(150) if (problem := damage.judge(seed, tmp_path))] == []


def test_other_weights(tmp_path, linear):
    torch.manual_seed(1)
    other = nn.Sequential(nn.Linear(3, 2), nn.ReLU())
    ingot("compile", linear, "-o", artifact := tmp_path / "net")
    ingot("repack", artifact, "--params", export(tmp_path, other, randn(4, 3)))
    x = randn(4, 3)
    np.testing.assert_allclose(
        run(tmp_path, artifact, {"input": x.numpy()})["output"], other(x).detach(), atol=1e-6
    )
    arrays = save(
        tmp_path / "w.npz", {name: each.numpy() for name, each in other.state_dict().items()}
    )
    assert_agrees(
        build(export(tmp_path, other.to("meta"), x.to("meta"), name="meta"), params=arrays),
        lambda x: torch.from_numpy(run(tmp_path, artifact, {"input": x.numpy()})["output"]),
        x,
    )


def test_converting_and_placing(tmp_path, linear):
    inputs = {"input": randn(4, 3).numpy()}
    ingot("convert", linear, "-o", converted := tmp_path / "net.json")
    expected = run(tmp_path, linear, inputs)["output"]
    np.testing.assert_array_equal(
        run(tmp_path, converted, inputs, "--params", tmp_path / "net.safetensors")["output"],
        expected,
    )
    assert "cuda:0" in ingot("inspect", linear, "--device=0=cuda:0")


def test_errors_name_the_module_and_the_line(tmp_path):
    class Block(nn.Module):
        def forward(self, x):
            return torch.linalg.inv(scale(x, 2.0, [1]))

    graph = export(
        tmp_path, nn.Sequential(nn.Identity(), nn.Sequential(Block(), Block())), randn(2, 2)
    )
    message = refusal("check", graph)
    assert (
        "acme.scale, at node 'scale' and 1 more" in message
        and "aten.linalg_inv, at node" in message
    )
    assert (
        "in the module 1.0" in message
        and "test_torch_files.py:" in message
        and "return torch.linalg.inv" in message
    )
    assert "--define acme.scale=body.json" in message and '"$factor" or "$offsets"' in message

    graph = export(
        tmp_path, Function(lambda m, x: m.inner(x), inner=Function(lambda x: x.histc(3))), randn(4)
    )
    assert "aten.histc: it needs a minimum below its maximum\n    in the module inner" in refusal(
        "check", graph
    )


@pytest.mark.parametrize("name", ["acme::scale", "torch.ops.acme.scale.default", "scale"])
def test_a_defined_operator(tmp_path, name):
    nodes = [
        {"name": "scaled", "op": "mul", "inputs": ["x", "$factor"]},
        {"name": "y", "op": "add", "inputs": ["scaled", 3]},
    ]
    body = {
        "ingot": 1,
        "attributes": {"offsets": [3]},
        "inputs": [{"name": "x"}],
        "nodes": nodes,
        "outputs": ["y"],
    }
    (definition := tmp_path / "scale.json").write_text(json.dumps(body))
    check(
        tmp_path, lambda x: scale(x.sin(), 2.5, [3]).relu(), randn(2, 3), define={name: definition}
    )
