"""The generated schedules at the sizes where tiles, panels and blocks have ragged edges."""

import pytest

from tests.e2e.support import ingot, inspect, normal, save, shape_flags
from tools.bench import networks
from tools.support.graphs import Graph

with open("/proc/cpuinfo") as file:
    CPUS = ["x86-64", "native", *(["x86-64-v3"] if "avx512f" in file.read() else [])]

# Data, weight, attributes, and the kernel that must compute it.
CONVOLUTIONS = [
    ((1, 64, 14, 14), (72, 64, 3, 3), {"pad": (1, 1)}, "winograd"),
    ((3, 35, 29, 22), (43, 35, 3, 3), {}, "winograd"),
    ((1, 200, 5, 6), (130, 200, 3, 3), {"pad": (2, 1)}, "winograd"),
    ((1, 48, 13, 17), (50, 48, 5, 5), {"pad": (2, 2)}, "winograd"),
    ((2, 3, 33, 31), (20, 3, 7, 7), {"pad": (3, 3), "stride": (2, 2)}, "winograd"),
    ((2, 3, 33, 31), (20, 3, 7, 7), {"pad": (3, 3), "stride": (4, 4)}, "matmul"),
    ((1, 700, 7, 7), (300, 700, 1, 1), {}, "matmul"),
    ((1, 2048, 5, 7), (40, 2048, 1, 1), {}, "matmul"),
    ((1, 480, 13, 11), (36, 240, 3, 3), {"num_group": 2, "stride": (2, 2)}, "matmul"),
    ((2, 24, 40, 39), (18, 8, 3, 3), {"num_group": 3, "dilate": (2, 3)}, "matmul"),
    ((2, 19, 9, 43), (19, 1, 3, 3), {"num_group": 19, "pad": (1, 1)}, "conv"),
    ((1, 32, 20, 37), (32, 1, 5, 5), {"num_group": 32, "pad": (5, 2), "stride": (2, 2)}, "conv"),
    ((1, 8, 11, 30), (8, 1, 3, 3), {"num_group": 8, "pad": (3, 8), "dilate": (3, 4)}, "conv"),
]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("data, weight, attributes, kernel", CONVOLUTIONS)
def test_convolution(tmp_path, data, weight, attributes, kernel, cpu):
    g = Graph()
    inputs = [g.variable(name) for name in "xwb"]
    y = g.op(
        "Convolution", *inputs, name="y", kernel=weight[2:], num_filter=weight[0], **attributes
    )
    # The epilogue has a second result, and one result may take the addend's memory.
    total = g.op("elemwise_add", y, g.op("Pooling", g.variable("skip"), kernel=(1, 1)))
    heads = [
        g.op("Pooling", value, kernel=(2, 2), pool_type="avg")
        for value in (total, g.op("softsign", total))
    ]
    weights = {"w": normal(*weight) / weight[1] ** 0.5, "b": normal(weight[0])}
    alone = g.save(tmp_path / "alone.json", y)
    flags = ["--params", save(tmp_path / "w.npz", weights), f"--shape=x={data}", f"--cpu={cpu}"]
    manifest = inspect(alone, *flags)
    if cpu != "native":  # The cost model's choice depends on the width of a vector.
        assert any(step["name"].startswith(kernel) and step["flops"] for step in manifest["steps"])

    flags += [*shape_flags({"skip": manifest["outputs"][0]["shape"]}), "--threads=3"]
    graph = g.save(tmp_path / "g.json", *heads)
    assert "ok:" in ingot("check", graph, *flags, "--tolerance=2e-5")
    assert "ok:" in ingot("check", graph, *flags, "--grad=x,w,b")


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    "rows, depth, columns",
    [(1, 700, 333), (2, 64, 1), (13, 1, 7), (50, 2100, 97), (21, 230, 190)],
)
def test_matmul(tmp_path, rows, depth, columns, cpu):
    g = Graph()
    y = g.op("FullyConnected", g.variable("x"), g.variable("w"), num_hidden=columns, no_bias=True)
    graph = g.save(tmp_path / "g.json", g.op("softsign", y))
    params = save(tmp_path / "w.npz", {"w": normal(columns, depth) / depth**0.5})
    for flags in ([], ["--grad=x,w"]):
        assert "ok:" in ingot(
            "check", graph, "--params", params, f"--shape=x={rows},{depth}", f"--cpu={cpu}", *flags
        )


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", ["f16", "f32", "f64"])
def test_transposes(tmp_path, dtype, cpu):
    g = Graph()
    x = g.op("transpose", g.op("negative", g.variable("x")), axes=(2, 0, 3, 1))
    padded = g.op("Pad", x, mode="constant", constant_value=2, pad_width=(0, 0, 0, 0, 3, 1, 2, 0))
    flags = ["--shape=x=2,37,3,21", f"--dtype=x={dtype}", f"--cpu={cpu}", "--threads=3"]
    for head in (x, padded):
        graph = g.save(tmp_path / "g.json", head)
        assert "gather" not in ingot("compile", graph, *flags[:3], "--emit=llvm")
        assert "error 0.0e+00" in ingot("check", graph, *flags).lower()


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    "dtype, shape",
    [("f32", "2,1031,2"), ("f32", "1,2500,3"), ("f16", "3,1024,4"), ("f64", "1,1100,2")],
)
def test_tall_tables(tmp_path, dtype, shape, cpu):
    g = Graph()
    x = g.variable("x")
    by_row = g.op("broadcast_sub", x, g.op("max", x, axis=2, keepdims=True))
    graph = g.save(
        tmp_path / "g.json", g.op("softmax", x, axis=1), g.op("min", by_row, axis=1), by_row
    )
    flags = [graph, f"--shape=x={shape}", f"--dtype=x={dtype}", f"--cpu={cpu}"]
    assert "ok:" in ingot("check", *flags, "--threads=3")


def test_narrow_rows_fill_whole_registers(tmp_path):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("softmax", g.variable("x"), axis=0))
    code = ingot("compile", graph, "--shape=x=4096,3", "--cpu=x86-64-v3", "--emit=llvm")
    assert "<30 x float>" in code or "<15 x float>" in code
    assert "gather" not in code


# The input's shape, and the depthwise convolution of an inverted residual block.
BLOCKS = [
    ((1, 8, 61, 257), {"kernel": (3, 3), "pad": (1, 1)}),
    ((2, 8, 90, 241), {"kernel": (5, 5), "pad": (2, 2), "stride": (2, 2)}),
    ((1, 8, 75, 230), {"kernel": (3, 3), "pad": (0, 2), "dilate": (2, 2)}),
    ((1, 8, 100, 190), {"kernel": (2, 2), "stride": (3, 1)}),
    ((23, 8, 19, 41), {"kernel": (3, 3), "pad": (1, 1)}),
]


@pytest.mark.parametrize("data, depthwise", BLOCKS)
def test_bands(tmp_path, data, depthwise):
    net = networks.Network(*data)
    skip = net.top
    net.conv(48, 1)
    net.add("elemwise_mul", net.op("sigmoid", net.top))
    filters = net.weight(48, 1, *depthwise["kernel"], spread=1)
    net.add("Convolution", filters, num_filter=48, num_group=48, no_bias=True, **depthwise)
    net.relu()
    net.conv(8, 1, normalised=True)
    if depthwise.get("pad") == (1, 1):
        net.add("elemwise_add", skip)
    flags = [net.save(tmp_path / "g.json", net.top), f"--shape=data={data}", "--cpu=x86-64"]
    flags += ["--params", save(tmp_path / "w.npz", net.weights)]
    assert sum(step["name"].startswith("conv") for step in inspect(*flags)["steps"]) > 1
    assert "ok:" in ingot("check", *flags, "--threads=3", "--tolerance=1e-5")
    assert "ok:" in ingot("check", *flags, "--grad=data")
