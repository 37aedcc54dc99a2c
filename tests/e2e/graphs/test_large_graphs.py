"""Long and wide graphs compile in reasonable time, and stay right."""

from tests.e2e.support import ingot, inspect
from tools.support.graphs import Graph


def test_a_long_chain(tmp_path):
    g = Graph()
    x = g.variable("x")
    for i in range(9000):
        x = g.op(["tanh", "transpose", "sin"][i % 3], x)
    assert "ok:" in ingot("check", g.save(tmp_path / "g.json", x), "--shape=x=4,5")


def test_views_that_never_cancel(tmp_path):
    g = Graph()
    x = g.variable("x")
    for i in range(1000):
        x = g.op("Reshape", g.op("transpose", x), shape=(6, 10) if i % 2 else (4, 15))
    assert "ok:" in ingot("check", g.save(tmp_path / "g.json", x), "--shape=x=6,10")


def test_a_wide_concat(tmp_path):
    g = Graph()
    x = g.variable("x")
    parts = [g.op("_mul_scalar", x, scalar=i) for i in range(400)]
    graph = g.save(tmp_path / "g.json", g.op("Concat", *parts, num_args=len(parts)))
    assert "ok:" in ingot("check", graph, "--shape=x=4,5", "--grad=x")


def test_one_value_many_times_in_a_concat(tmp_path):
    g = Graph()
    joined = g.op("Concat", *[g.op("tanh", g.variable("x"))] * 5000, num_args=5000, dim=0)
    flags = [g.save(tmp_path / "g.json", joined), "--shape=x=4,5"]
    assert "ok:" in ingot("check", *flags)
    assert len({step["name"] for step in inspect(*flags)["steps"]}) < 5
