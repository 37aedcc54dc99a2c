"""What the compiler makes of the relations that a graph needs between its sizes."""

import numpy as np
import pytest

from tests.e2e.support import attempt, ingot, normal, refusal, run, save
from tools.support.graphs import Graph


@pytest.fixture
def skip_connection(tmp_path):
    """Halves an image twice, doubles it twice and adds it to itself, so 4 must divide its sides."""
    g = Graph()
    y = x = g.variable("x")
    for _ in range(2):
        y = g.op("Pooling", y, kernel=(2, 2), stride=(2, 2), pool_type="max")
    y = g.op("UpSampling", y, scale=4, sample_type="nearest", num_args=1, name="double")
    return g.save(tmp_path / "g.json", g.op("elemwise_add", x, y, name="join"))


def test_a_solved_requirement_leaves_no_slice_but_is_still_checked(tmp_path, skip_connection):
    ranged = skip_connection, "--shape=x=1,2,1..50,1..50"
    assert "ingot.slice" not in ingot("compile", *ranged, "--emit=simplify")
    ingot("compile", *ranged, "-o", tmp_path / "out")

    x = normal(1, 2, 12, 48)
    largest = x.reshape(1, 2, 3, 4, 12, 4).max((3, 5)).repeat(4, 2).repeat(4, 3)
    np.testing.assert_array_equal(run(tmp_path, tmp_path / "out", {"x": x})["join"], x + largest)
    for width, words in (50, ["node 'join'", "x[3] = 50"]), (51, ["'x'", "axis 3", "51", "50"]):
        inputs = save(tmp_path / "x.npz", {"x": normal(1, 2, 12, width)})
        message = refusal(
            "run", tmp_path / "out", "--inputs", inputs, "--outputs", tmp_path / "y.npz"
        )
        assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "sides, words",
    [
        ("8,5..7", "(1, 2, 8, x[3])"),
        ("8,5..11", "cannot take the range 5..11; only 8 would work"),
    ],
)
def test_a_range_that_the_graph_cannot_take(skip_connection, sides, words):
    message = refusal("inspect", skip_connection, f"--shape=x=1,2,{sides}")
    assert "node '" in message and words in message


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--shape=x=1,2,8,9..4"], "the range 9..4 is empty"),
        (["--shape=x=1,2,8,4.."], "is not a list of sizes"),
        (["--shape=x=1,2,8,n", "--dim=n=-1..4"], "or a range such as 1..512"),
        (["--shape=x=1,2,8,4..999999999999999999"], "the limit is 2^48"),
        (["--shape=x=1,2,4..99999999,4..99999999"], "is too large"),
    ],
)
def test_bad_ranges(tmp_path, skip_connection, flags, words):
    done = attempt("compile", skip_connection, *flags, "-o", tmp_path / "out")
    assert done.returncode > 0 and words in done.stderr


def test_any_batch_beside_ranges(tmp_path, skip_connection):
    ingot("compile", skip_connection, "--shape=x=2,1,4..16,4..16", "-o", tmp_path / "out")
    assert "any batch" in ingot("inspect", tmp_path / "out")
    for batch in 1, 5:
        x = normal(batch, 1, 4, 8)
        largest = x.reshape(batch, 1, 1, 4, 2, 4).max((3, 5)).repeat(4, 2).repeat(4, 3)
        np.testing.assert_array_equal(
            run(tmp_path, tmp_path / "out", {"x": x})["join"], x + largest
        )


def test_the_first_row_of_nothing_broadcasts_to_nothing(tmp_path):
    g = Graph()
    x = g.variable("x")
    first = g.op("slice", x, begin=(0,), end=(1,))
    graph = g.save(tmp_path / "g.json", g.op("broadcast_sub", x, first, name="y"))
    ingot("compile", graph, "--shape=x=0..9,3", "-o", tmp_path / "out")
    for rows in 0, 1, 4:
        x = normal(rows, 3)
        np.testing.assert_array_equal(run(tmp_path, tmp_path / "out", {"x": x})["y"], x - x[:1])


def test_a_size_whose_formula_doubles_at_each_node_is_refused(tmp_path):
    g = Graph()
    y = g.variable("x")
    for count in range(400, 310, -3):
        y = g.op("slice", y, begin=(-count,), end=(-1,))
    message = refusal("inspect", g.save(tmp_path / "g.json", y), "--shape=x=1..500")
    assert "node 'slice" in message and "over 1000 parts" in message
