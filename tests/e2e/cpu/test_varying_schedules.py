"""Each schedule with sizes that vary. `ingot check` tries the bounds, and sizes around the widths
of vectors and tiles."""

import pytest

from tests.e2e.support import ingot, inspect, normal, save
from tools.support.graphs import Graph


def check(folder, g, head, kernel, *flags, weights=None):
    """With vectors of four lanes, and with this machine's."""
    flags = [g.save(folder / "g.json", head), *flags]
    flags += [f"--params={save(folder / 'w.npz', weights)}"] if weights else []
    steps = inspect(*flags, "--cpu=x86-64")["steps"]
    assert any(step["name"].startswith(kernel) for step in steps)
    for cpu in "x86-64", "native":
        assert "ok:" in ingot("check", *flags, f"--cpu={cpu}", "--threads=3", "--tolerance=5e-5")


@pytest.mark.parametrize(
    "data, weight, attributes, kernel",
    [
        ("1,24,3..19,1..19", (28, 24, 3, 3), {"pad": (1, 1)}, "winograd"),
        ("0..3,24,13,9..14", (24, 24, 5, 5), {"pad": (2, 1)}, "winograd"),
        ("1..2,3,1..18,5..18", (20, 3, 7, 7), {"pad": (3, 1), "stride": (2, 2)}, "matmul"),
        ("1,48,9..30,11..21", (48, 24, 3, 3), {"num_group": 2, "dilate": (2, 3)}, "winograd"),
        ("1..2,32,20..200", (32, 32, 7), {"pad": (3,)}, "winograd"),
        ("1,24,3..9,1..35", (24, 4, 3, 3), {"num_group": 6, "pad": (1, 1)}, "conv"),
        ("1,2048,1..9,4", (9, 2048, 1, 1), {}, "matmul"),
        ("2,19,0..5,0..35", (19, 1, 3, 3), {"num_group": 19, "pad": (2, 2)}, "conv"),
        ("1,8,7,1..35", (8, 1, 5, 5), {"num_group": 8, "pad": (2, 2), "stride": (2, 2)}, "conv"),
    ],
)
def test_convolution(tmp_path, data, weight, attributes, kernel):
    g = Graph()
    inputs = [g.variable(name) for name in "xwb"]
    y = g.op("Convolution", *inputs, kernel=weight[2:], num_filter=weight[0], **attributes)
    head = g.op("transpose", g.op("softsign", y), axes=(0, *range(2, len(weight)), 1))
    weights = {"w": normal(*weight) / weight[1] ** 0.5, "b": normal(weight[0])}
    check(tmp_path, g, head, kernel, f"--shape=x={data}", weights=weights)


def test_a_repeated_last_row_does_not_add_twice_in_place(tmp_path):
    g = Graph()
    x = g.op("softmax", g.variable("x"))
    y = g.op("FullyConnected", g.variable("z"), g.variable("w"), num_hidden=40, no_bias=True)
    head = g.op("softmax", g.op("elemwise_add", x, y))
    flags = "--dim=n=0..70", "--shape=x=n,40", "--shape=z=n,9"
    check(tmp_path, g, head, "matmul", *flags, weights={"w": normal(40, 9)})


def test_every_size_of_a_product(tmp_path):
    g = Graph()
    head = g.op("tanh", g.op("batch_dot", g.variable("x"), g.variable("y"), transpose_b=True))
    flags = "--dim=k=0..20", "--shape=x=2,1..20,k", "--shape=y=2,0..70,k", "--grad=x,y"
    check(tmp_path, g, head, "matmul", *flags)


@pytest.mark.parametrize("queries, keys, width", [("0..20", "0..70", 16), ("9", "1..35", 6)])
def test_attention(tmp_path, queries, keys, width):
    g = Graph()
    q, k, v, mask = map(g.variable, ["q", "k", "v", "mask"])
    scores = g.op("broadcast_add", g.op("batch_dot", q, k, transpose_b=True), mask)
    head = g.op("batch_dot", g.op("softmax", scores), v)
    flags = [f"--shape=q=2,{queries},{width}", f"--shape=k=2,n,{width}", "--shape=v=2,n,19"]
    flags += ["--shape=mask=2,1,n", f"--dim=n={keys}"]
    check(tmp_path, g, head, "matmul", *flags)
    assert len(inspect(tmp_path / "g.json", *flags)["steps"]) == 1


@pytest.mark.parametrize(
    "op, attributes, shape, kernel",
    [
        ("softmax", {}, "0..3,0..140", "reduce"),
        ("transpose", {"axes": (0, 2, 1)}, "2,0..35,1..35", "transpose"),
        ("_np_cumsum", {"axis": 0}, "0..9,0..35", "scan"),
        ("topk", {"k": 3}, "1..3,3..70", "argsort"),
        ("argsort", {}, "2,0..70", "argsort"),
        ("_contrib_box_nms", {"overlap_thresh": 0.1}, "1..2,1..35,6", "nms"),
    ],
)
def test_other_schedules(tmp_path, op, attributes, shape, kernel):
    g = Graph()
    check(tmp_path, g, g.op(op, g.variable("x"), **attributes), kernel, f"--shape=x={shape}")


@pytest.mark.parametrize("op", ["sum", "max"])
def test_a_reduction_in_chunks(tmp_path, op):
    g = Graph()
    check(tmp_path, g, g.op(op, g.variable("x"), axis=0), "reduce", "--shape=x=1..300000,20")


def test_scatter(tmp_path):
    g = Graph()
    head = g.op("take", g.variable("x"), g.variable("at"))
    flags = "--shape=x=1..9,0..35", "--shape=at=0..9", "--dtype=at=i32", "--grad=x"
    check(tmp_path, g, head, "scatter", *flags)


@pytest.mark.parametrize("rows", ["1..512", "1..4000000"])
def test_no_row_is_clamped_inside_the_sum(tmp_path, rows):
    """LLVM leaves an address there if its formula has an unsigned division by a variable."""
    g = Graph()
    y = g.op("FullyConnected", g.variable("x"), g.variable("w"), num_hidden=2304, no_bias=True)
    params = save(tmp_path / "w.npz", {"w": normal(2304, 768)})
    flags = f"--params={params}", f"--shape=x={rows},768", "--cpu=x86-64-v3", "--emit=asm"
    blocks = ingot("compile", g.save(tmp_path / "g.json", y), *flags).split("\n.LBB")
    loops = [block.rpartition("vfmadd")[0] for block in blocks if block.count("vfmadd") > 24]
    assert loops and not any("cmov" in loop for loop in loops)


def test_the_gradient_of_an_image_that_is_all_padding(tmp_path):
    g = Graph()
    inputs = [g.variable(name) for name in "xwb"]
    head = g.op("Convolution", *inputs, kernel=(3, 3), pad=(2, 2), num_filter=4)
    weights = {"w": normal(4, 2, 3, 3), "b": normal(4)}
    check(tmp_path, g, head, "matmul", "--shape=x=1,2,0..5,3", "--grad=x", weights=weights)
