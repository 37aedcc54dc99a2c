"""examples/server. tests/slow has its minute of load."""

import subprocess

import numpy as np
import pytest

from tests.e2e.deploy import server as example
from tests.e2e.deploy.models import assert_predicts
from tests.e2e.deploy.server import INFER, MOST_BYTES, make_request
from tests.e2e.support import normal
from tools.support.graphs import Graph

DATA = normal(2, 16, 12, 12)
GOOD = make_request(DATA)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with example.start(example.build(tmp_path_factory.mktemp("server"))) as started:
        yield started


def test_health_and_metadata(server):
    assert server.host == "127.0.0.1"
    for path in [
        "",
        "/health/live",
        "/health/ready",
        "/models/model/ready",
        "/models/model/versions/1",
    ]:
        assert server.ask(f"/v2{path}")[0] == 200
    assert server.ask("/v2/models/model")[1] == {
        "name": "model",
        "versions": ["1"],
        "platform": "ingot",
        "inputs": [{"name": "data", "datatype": "FP32", "shape": [-1, 16, 12, 12]}],
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 50]}],
    }
    for path in ["/", "/v2/models/other", "/v2/models/model/versions/2", "/v2/models/%FF/ready"]:
        status, answer = server.ask(path)
        assert status == 404 and answer["error"]


def test_nested_data_an_id_and_chosen_outputs(server):
    request = make_request(DATA, data=DATA.tolist()) | {"id": "7", "outputs": [{"name": "y"}]}
    status, answer = server.ask(INFER, request)
    assert (status, answer["id"], answer["model_name"]) == (200, "7", "model")
    assert_predicts(np.reshape(answer["outputs"][0]["data"], (2, 50)), DATA)


def test_an_output_whose_size_the_data_decides(tmp_path):
    g = Graph()
    x = g.variable("x")
    graph = g.save(tmp_path / "g.json", g.op("_contrib_boolean_mask", x, x))
    program = example.build_for(tmp_path, f"-DGRAPH={graph}", "-DOPTIONS=--shape=x=4")
    with example.start(program) as server:
        assert server.ask("/v2/models/model")[1]["outputs"][0]["shape"] == [-1]
        for data, kept in [([3, 0, 0, 5], [3, 5]), ([0] * 4, [])]:
            request = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [4], "data": data}]}
            (output,) = server.ask(INFER, request)[1]["outputs"]
            assert (output["shape"], output["data"]) == ([len(kept)], kept)


BAD_REQUESTS = [
    (b"", 400, "not JSON"),
    (b"\xff{", 400, "not JSON"),
    (b"[1e999]", 400, "not JSON"),
    (b"[" * 100_000, 400, "nested too deeply"),
    (b"7", 400, "'inputs' is missing"),
    ({"inputs": []}, 400, "'data' is missing"),
    ({"inputs": [7]}, 400, "not one of 'data'"),
    ({"inputs": GOOD["inputs"] * 2}, 400, "given twice"),
    (GOOD | {"id": 7}, 400, "must be a string"),
    (GOOD | {"outputs": [{"name": "z"}]}, 400, "not one of 'y'"),
    (make_request(DATA, datatype="FP64"), 400, "datatype FP32"),
    (make_request(DATA, shape=[2, 16, 144]), 400, "was compiled for"),
    (make_request(DATA, shape=[-2, 16, 12, 12]), 400, "not a list of sizes"),
    (make_request(DATA, shape=[1] * 99), 400, "too many axes"),
    (make_request(DATA, shape=[3, 16, 12, 12]), 400, "needs 6912 of f32, not 4608"),
    (make_request(DATA, shape=[999_999, 16, 12, 12]), 413, "outputs would be too large"),
    (make_request(DATA, data=[]), 400, "not 0"),
    (make_request(DATA, data=["1"]), 400, "not FP32"),
    (make_request(DATA, data=[1e300]), 400, "not FP32"),
    (b" " * (MOST_BYTES + 1), 413, "has over"),
    ([b" " * 1000] * (MOST_BYTES // 1000 + 1), 413, "has over"),  # In chunks, with no length.
]


@pytest.mark.parametrize("body, status, message", BAD_REQUESTS, ids=range(len(BAD_REQUESTS)))
def test_bad_requests(server, body, status, message):
    refused, answer = server.ask(INFER, body)
    assert refused == status and message in answer["error"]
    assert server.ask(INFER, GOOD)[0] == 200


def test_32_connections_at_once(server):
    assert example.apply_load(server, lambda count: count < 10) == 320


def test_wrong_flags_and_a_port_in_use(server):
    for flags, message in [
        (["--contexts", "0"], "usage"),
        (["--port", str(server.port)], "cannot listen"),
    ]:
        done = subprocess.run(
            [server.process.args[0], *flags], capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 1 and message in done.stderr
