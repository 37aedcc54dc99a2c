"""Each CUDA schedule at sizes that reach its branches: compiled by NVRTC, and run emulated."""

import pytest

from tests.e2e.support import ingot, inspect, save, shape_flags, wide
from tools.bench import networks, workloads
from tools.support.graphs import Graph

GPU = ["--device=cuda:0", "--backend=generated"]
CONV = {"kernel": (3, 3), "pad": (1, 1), "no_bias": True}

# Operator, its inputs' shapes, its attributes, and what its CUDA source must hold.
KERNELS = [
    ("tanh", [(1003,)], {}, "loadPack<4>"),
    ("transpose", [(3, 70, 45)], {"axes": (0, 2, 1)}, "__shared__ float tile0[1056]"),
    ("sum", [(5, 100)], {"axis": 1}, "reduceInGroup<8>"),
    ("max", [(3, 5001)], {"axis": 1}, "reduceInGroup<256>"),
    ("mean", [(100_003,)], {}, "reduceInGroup<256>"),
    ("min", [(1009, 6, 40)], {"axis": (0, 1)}, "loadPack<4>"),
    ("softmax", [(7, 1000)], {}, "reduceInGroup<64>"),
    ("log_softmax", [(2, 30_001)], {}, "reduceInGroup<512>"),
    ("softmax", [(3, 70, 5)], {"axis": 1}, "reduceInGroup<16>"),
    ("LayerNorm", [(9, 768), (768,), (768,)], {}, "reduceInGroup<64>"),
    ("dot", [(1, 700), (333, 700)], {"transpose_b": True}, "reduceInGroup<32>"),
    ("dot", [(33, 37), (37, 35)], {}, "Tile<32, 32, 16, 4, 4>, AlongDepth<1>, Across<1>, 1>"),
    ("dot", [(20, 700), (20, 698)], {"transpose_a": True}, "Tile<64, 64, 16, 4, 4>, Across<4>"),
    ("dot", [(40, 1024), (1024, 24)], {}, "(40u, 24u, 128u, left0"),
    ("batch_dot", [(55, 250, 12), (55, 12, 252)], {}, "Tile<128, 128, 8, 8, 8>"),
    ("batch_dot", [(110, 255, 6), (110, 6, 60)], {}, "Tile<128, 64, 16, 8, 4>, AlongDepth<2>"),
    ("Convolution", [(2, 32, 9, 11), (24, 32, 3, 3)], CONV | {"num_filter": 24}, "AlongDepth<4>"),
    (
        "Convolution",
        [(1, 12, 15, 14), (18, 4, 3, 3)],
        CONV | {"num_filter": 18, "num_group": 3, "stride": (2, 2), "dilate": (1, 2)},
        "multiplyTiles",
    ),
    ("Embedding", [(300,), (5000, 36)], {"input_dim": 5000, "output_dim": 36}, "loadPack<4>"),
]


def name_inputs(shapes):
    return {f"x{i}": shape for i, shape in enumerate(shapes)}


def save_op(op, inputs, attributes, path):
    g = Graph()
    return g.save(path, g.op(op, *map(g.variable, inputs), **attributes))


@pytest.mark.parametrize("op, shapes, attributes, expected", KERNELS)
def test_kernel(tmp_path, op, shapes, attributes, expected):
    named = name_inputs(shapes)
    graph = save_op(op, named, attributes, tmp_path / "g.json")
    flags = [graph, *shape_flags(named), *GPU, "--cuda-arch=sm_90"]
    assert expected in ingot("compile", *flags, "--emit=cuda").partition('extern "C"')[2]
    assert "ok:" in ingot("check", *flags, f"--grad={','.join(named)}")
    if op in ("softmax", "log_softmax", "LayerNorm"):
        assert inspect(*flags)["kernels"] == 1


@pytest.mark.parametrize("transposed", [(a, b) for a in (False, True) for b in (False, True)])
@pytest.mark.parametrize("rows, depth, columns", [(5, 7, 3), (1, 7, 1), (5, 1, 3)])
def test_cublas_layouts(tmp_path, rows, depth, columns, transposed):
    g = Graph()
    y = g.op(
        "batch_dot", *map(g.variable, "ab"), transpose_a=transposed[0], transpose_b=transposed[1]
    )
    shapes = {
        name: (2, *(matrix[::-1] if flip else matrix))
        for name, matrix, flip in zip(
            "ab", [(rows, depth), (depth, columns)], transposed, strict=True
        )
    }
    flags = [g.save(tmp_path / "g.json", y), *shape_flags(shapes), "--device=cuda:0"]
    assert inspect(*flags, "--backend=cublas")["steps"][0]["implementation"] == "cublas"
    assert "ok:" in ingot("check", *flags, "--backend=cublas")


def test_indices_widen_and_grids_stay_within_their_limit(tmp_path):
    g = Graph()
    flags = [g.save(tmp_path / "g.json", g.op("transpose", g.variable("x"))), *GPU]
    assert (
        "u64"
        in ingot("compile", *flags, "--shape=x=70000,70000", "--emit=cuda").partition('extern "C"')[
            2
        ]
    )
    assert inspect(*flags, "--shape=x=70000,70000")["steps"][0]["blocks"] == 2188**2


def assert_no_spills(manifest):
    kernels = [step for step in manifest["steps"] if step["implementation"] == "generated"]
    assert kernels and all(step["registers"] > 0 and step["spilled_bytes"] == 0 for step in kernels)


QUICK_NETWORKS = ["mobilenet-v2", "conv3x3", "lstm", "gelu-chain", "mlp", "train-mlp"]
NETWORKS = [name for name in workloads.NETWORKS if "152" not in name]


@pytest.mark.parametrize("name", [x if x in QUICK_NETWORKS else wide(x) for x in NETWORKS])
def test_the_benchmarks_kernels_do_not_spill(tmp_path, name):
    manifest = inspect(*workloads.write(name, tmp_path).ingot_arguments(), *GPU)
    (tmp_path / "weights.npz").unlink()
    assert_no_spills(manifest)


@pytest.mark.wide
def test_resnet50_forward_and_backward_compile(tmp_path):
    net = networks.resnet((3, 4, 6, 3), 8)
    flags = [
        net.save(tmp_path / "g.json", net.top),
        "--params",
        save(tmp_path / "w.npz", net.weights),
    ]
    flags += ["--shape=data=8,3,224,224", "--training", "--grad=params"]
    manifest = inspect(*flags, *GPU, "--cuda-arch=sm_90")
    assert manifest["copies"] == 0
    assert_no_spills(manifest)
