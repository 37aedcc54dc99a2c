"""Every format of weights gives the same numbers, and a damaged file gives an error."""

import json
import re
import struct

import numpy as np
import pytest

from tests.e2e.support import attempt, refusal, run
from tools.support.graphs import Graph

WEIGHT = np.float32([[1, 0, -2.5], [0, 0, 0], [4, 0.125, 0]])
TYPE_FLAGS = {"float32": 0, "float64": 1, "float16": 2, "int64": 6}


def pack_shape(shape):
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def params_file(*records, names=("arg:w",)):
    head = struct.pack("<QQQ", 0x112, 0, len(records)) + b"".join(records)
    listed = b"".join(struct.pack("<Q", len(name)) + name.encode() for name in names)
    return head + struct.pack("<Q", len(names)) + listed


def dense_record(version, array):
    start = {
        0: struct.pack("<3I", 2, *array.shape),
        1: struct.pack("<I", 0xF993FAC8) + pack_shape(array.shape),
        2: struct.pack("<Ii", 0xF993FAC9, 0) + pack_shape(array.shape),
        3: struct.pack("<Ii", 0xF993FACA, 0) + pack_shape(array.shape),
    }[version]
    return start + struct.pack("<3i", 2, 0, TYPE_FLAGS[array.dtype.name]) + array.tobytes()


def safetensors(dtype, data):
    entry = {"dtype": dtype, "shape": [3, 3], "data_offsets": [0, len(data)]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "w": entry}).encode()
    return struct.pack("<Q", len(header)) + header + data


def saved_by_mxnet(storage):
    def write(path):
        mx = pytest.importorskip("mxnet")
        array = mx.nd.array(WEIGHT).tostype(storage)
        array.wait_to_read()  # Saving reads a sparse array's shape without waiting for it.
        mx.nd.save(str(path), {"aux:w": array})

    return write


def npz(save, array):
    def write(path):
        with path.open("wb") as file:
            save(file, w=array)

    return write


PLACEHOLDER = struct.pack("<Iii", 0xF993FAC9, 0, 0)
FILES = {
    **{f"params-v{version}": params_file(dense_record(version, WEIGHT)) for version in range(4)},
    "params-f16": params_file(dense_record(2, WEIGHT.astype(np.float16))),
    "params-placeholder": params_file(PLACEHOLDER, dense_record(2, WEIGHT), names=["none", "w"]),
    "mxnet-dense": saved_by_mxnet("default"),
    "mxnet-row-sparse": saved_by_mxnet("row_sparse"),
    "mxnet-csr": saved_by_mxnet("csr"),
    "safetensors": safetensors("F32", WEIGHT.tobytes()),
    "safetensors-bf16": safetensors(
        "BF16", (WEIGHT.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    ),
    "npz": npz(np.savez, WEIGHT),
    "npz-deflated": npz(np.savez_compressed, WEIGHT),
    "npz-fortran-f64": npz(np.savez, np.asfortranarray(WEIGHT, np.float64)),
    "npz-big-endian": npz(np.savez, WEIGHT.astype(">f4")),
}


@pytest.fixture
def graph(tmp_path):
    g = Graph()
    return g.save(
        tmp_path / "g.json", g.op("elemwise_add", g.variable("x"), g.variable("w"), name="y")
    )


def write(folder, kind):
    path = folder / "weights.bin"
    FILES[kind](path) if callable(FILES[kind]) else path.write_bytes(FILES[kind])
    return path


@pytest.mark.parametrize("kind", FILES)
def test_format(tmp_path, graph, kind):
    y = run(tmp_path, graph, {"x": np.ones((3, 3), np.float32)}, "--params", write(tmp_path, kind))[
        "y"
    ]
    assert y.dtype == np.float32
    np.testing.assert_array_equal(y, WEIGHT + 1)


@pytest.mark.parametrize("kind", ["params-v0", "mxnet-csr", "safetensors", "npz-deflated"])
def test_damage(tmp_path, graph, kind):
    path = write(tmp_path, kind)
    whole = path.read_bytes()
    arguments = ["convert", graph, "--shape=x=3,3", "--params", path, "-o", tmp_path / "read.json"]
    for at in range(0, len(whole), 5):
        path.write_bytes(whole[:at])
        assert "weights.bin" in refusal(*arguments)
        path.write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        done = attempt(*arguments)
        if done.returncode == 0:
            # A byte spoils one value, or in a sparse array moves one. An archive has a checksum.
            read = np.frombuffer((tmp_path / "read.safetensors").read_bytes()[-36:], np.float32)
            most = {"mxnet-csr": 2, "npz-deflated": 0}.get(kind, 1)
            assert np.count_nonzero(read != WEIGHT.ravel()) <= most, at
        else:
            causes = (
                rf"{re.escape(str(path))}: \w+ \S|.*: node 'w': this (weight|variable) .*--params"
            )
            assert done.returncode == 1 and re.match(f"ingot: error: ({causes})", done.stderr), (
                done.stderr
            )


def test_git_lfs_pointer(tmp_path, graph):
    (tmp_path / "w.params").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal("inspect", graph, "--params", tmp_path / "w.params")
