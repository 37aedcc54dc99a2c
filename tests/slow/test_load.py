"""The example server under a minute of load."""

import time

from tests.e2e.deploy import server as example


def test_answers_stay_right_and_memory_flat(tmp_path):
    with example.start(example.build(tmp_path, "-DCMAKE_BUILD_TYPE=Release")) as server:
        requests, resident = 0, []
        for _ in range(6):
            end = time.monotonic() + 10
            requests += example.apply_load(server, lambda _, end=end: time.monotonic() < end)
            resident.append(server.resident_kib())
    print(f"{requests} requests; resident KiB every ten seconds: {resident}")
    assert max(resident[2:]) <= 1.1 * resident[1]
