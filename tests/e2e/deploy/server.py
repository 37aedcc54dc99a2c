"""The example server, built as its users would, and clients for it on loopback."""

import contextlib
import functools
import http.client
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.e2e.deploy.models import SHAPE, predict, write_sources
from tests.e2e.deploy.project import BUILD_TREE
from tests.e2e.support import ROOT, execute, normal

INFER = "/v2/models/model/infer"
MOST_BYTES = 400_000


def build(folder, *flags):
    graph, params = write_sources(folder)
    return build_for(folder, *flags, f"-DGRAPH={graph}", f"-DPARAMS={params}", f"-DOPTIONS={SHAPE}")


def build_for(folder, *flags):
    flags += (f"-DCMAKE_PREFIX_PATH={BUILD_TREE}", "-DCMAKE_CXX_COMPILER=clang++", "-GNinja")
    execute("cmake", "-S", ROOT / "examples/server", "-B", folder / "build", *flags)
    execute("cmake", "--build", folder / "build")
    return folder / "build/server"


class Server:
    def __init__(self, process):
        self.process = process
        self.host, port = re.search(r"http://(.*):(\d+)", process.stdout.readline()).groups()
        self.port = int(port)

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(self.host, self.port, timeout=60))

    def ask(self, path, body=None):
        with self.connect() as connection:
            return ask(connection, path, body)

    def resident_kib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1])


@contextlib.contextmanager
def start(program):
    command = [program, "--port", "0", "--contexts", "2", "--max-bytes", str(MOST_BYTES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
    assert process.returncode == 0


def ask(connection, path, body=None):
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    # The server stops reading a body that is too large, but has answered by then.
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        connection.request("GET" if body is None else "POST", path, body)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def make_request(array, **changes):
    tensor = {
        "name": "data",
        "datatype": "FP32",
        "shape": array.shape,
        "data": array.ravel().tolist(),
    }
    return {"inputs": [tensor | changes]}


@functools.cache
def make_cases():
    batches = [normal(1 + i % 5, 16, 12, 12, seed=i) for i in range(41)]
    return [(json.dumps(make_request(data)).encode(), predict(data)) for data in batches]


def apply_load(server, goes_on, connections=32):
    """Each connection asks while `goes_on(its count)`, wrongly one time in ten. Gives the total."""
    cases = make_cases()

    def work(number):
        count = 0
        with server.connect() as connection:
            while goes_on(count):
                body, expected = cases[(number + 7 * count) % len(cases)]
                count += 1
                if count % 10 == 0:
                    assert ask(connection, INFER, body[:-9])[0] == 400
                    continue
                status, answer = ask(connection, INFER, body)
                assert status == 200, answer
                y = np.reshape(answer["outputs"][0]["data"], answer["outputs"][0]["shape"])
                assert y.shape == expected.shape and np.abs(y - expected).max() < 1e-4
        return count

    with ThreadPoolExecutor(connections) as pool:
        return sum(pool.map(work, range(connections)))
