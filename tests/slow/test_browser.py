"""The page of `inspect --html`, in Firefox."""

import base64
import http.client
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.deploy.test_page import MARKUP, write_diamond
from tests.e2e.support import HERE, ingot, inspect
from tools.bench import workloads


class Browser:
    """The little of WebDriver that the tests need."""

    def __init__(self, port):
        self.connection, self.session = (
            http.client.HTTPConnection("127.0.0.1", port, timeout=120),
            "",
        )
        options = {"moz:firefoxOptions": {"args": ["-headless", "-width=1280", "-height=860"]}}
        self.session = "/" + self.call("", {"capabilities": {"alwaysMatch": options}})["sessionId"]

    def call(self, command, body=None, method=None):
        method = method or ("GET" if body is None else "POST")
        text = None if body is None else json.dumps(body)
        self.connection.request(
            method, f"/session{self.session}{command}", text, {"Content-Type": "application/json"}
        )
        response = self.connection.getresponse()
        value = json.loads(response.read())["value"]
        assert response.status == 200, value
        return value

    def open(self, path, *arguments):
        ingot("inspect", *arguments, "--html", path)
        self.call("/url", {"url": path.as_uri()})

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
        return self.call("/execute/sync", {"script": script, "args": [selector]})

    def act(self, selector, action, **body):
        [element] = self.call("/element", {"using": "css selector", "value": selector}).values()
        self.call(f"/element/{element}/{action}", body)

    def save_picture(self, path):
        path.write_bytes(base64.b64decode(self.call("/screenshot")))


@pytest.fixture(scope="module")
def browser():
    command = [Path(shutil.which("geckodriver")), "--port=0"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(command[0].parents[1] / "lib")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as driver:
        try:
            started = Browser(int(re.search(r":(\d+)$", driver.stdout.readline())[1]))
            yield started
            started.call("", method="DELETE")
        finally:
            driver.terminate()


def test_markup_in_names_is_shown_as_text(tmp_path, browser):
    browser.open(tmp_path / "plan.html", *write_diamond(tmp_path))
    assert sorted(browser.texts(".nodes")[:3]) == sorted(MARKUP)
    assert MARKUP[0] in browser.texts("#details li")
    assert (browser.call("/title"), browser.texts("img"), len(browser.texts("script"))) == (
        "g",
        [],
        2,
    )
    assert [len(browser.texts(part)) for part in ["#graph path", "#chart rect", "#chart .tie"]] == [
        4,
        3,
        1,
    ]


def test_devices_copies_and_variants(tmp_path, browser):
    graph = HERE / "cases/device-add-before-loss-batch-1/graph.json"
    flags = [
        "--shape=left=1|2,200",
        "--grad=left,right",
        "--device=front=cpu:1",
        "--device=back=cuda:0",
    ]
    browser.open(tmp_path / "plan.html", graph, *flags)
    assert {"cpu:1 → cuda:0", "cuda:0 → cpu:1"} <= set(browser.texts(".row span"))
    browser.act("#plan option:last-child", "click")
    browser.act("#device option:last-child", "click")
    assert "left: f32 (2, 200)" in browser.texts("#details li")
    assert browser.texts("#chart title")[0].startswith("f32 (2, 200)")


def test_resnet152_with_its_times(tmp_path, browser):
    net, trace = tmp_path / "net", tmp_path / "trace.json"
    ingot(
        "compile",
        *workloads.write("resnet152", tmp_path).ingot_arguments(),
        "--name=resnet152",
        "-o",
        net,
    )
    ingot("bench", net, "--seconds=1", "--threads=1", "--trace", trace)
    browser.open(tmp_path / "plan.html", net, "--profile", trace)
    manifest = inspect(net)
    assert len(browser.texts("#chart rect")) == len(manifest["buffers"])
    browser.act(".row:nth-child(8)", "click")
    assert "Step 7" in browser.texts("h3") and "GFLOP/s" in browser.texts("#details")[0]
    browser.save_picture(tmp_path / "plan.png")

    last = manifest["steps"][-1]
    assert last["name"] not in browser.texts(".row .kernel")
    browser.act("#search", "value", text=last["name"])
    assert browser.texts(".row.selected .kernel") == browser.texts("h2") == [last["name"]]
