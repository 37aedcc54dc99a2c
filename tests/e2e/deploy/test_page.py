"""What `inspect --html` is drawn from. tests/slow opens the page in a browser."""

import json
from html.parser import HTMLParser

import pytest

from tests.e2e.deploy.models import compile_net
from tests.e2e.support import ingot, inspect, refusal
from tools.support.graphs import Graph

MARKUP = [
    '</script><script>document.title="run"</script>',
    "<!--<script>",
    "<img src=x>&amp;\u2028",
]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.plans = [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "plans" and data.strip():
            self.plans = json.loads(data)


def write_diamond(folder):
    """Four kernels unfused: a, b and c from it, and their sum."""
    g = Graph()
    a = g.op("exp", g.variable("x"), name=MARKUP[0])
    b, c = g.op("sin", a, name=MARKUP[1]), g.op("cos", a, name=MARKUP[2])
    return [
        g.save(folder / "g.json", g.op("elemwise_add", b, c, name="y")),
        "--shape=x=16",
        "--no-fuse",
    ]


def test_edges_lifetimes_and_ties(tmp_path):
    manifest = inspect(*write_diamond(tmp_path))
    assert [sorted(step["after"]) for step in manifest["steps"]] == [[], [0], [0], [1, 2]]
    assert (manifest["steps"][0]["reads"], manifest["steps"][3]["writes"]) == (["x"], ["y"])
    a, b, c = manifest["buffers"]
    assert [(each["first_step"], each["last_step"]) for each in (a, b, c)] == [
        (0, 2),
        (1, 3),
        (2, 3),
    ]
    assert (
        c["takes_over"] == 0 and c["offset"] == a["offset"] != b["offset"] and "takes_over" not in b
    )


def test_names_stay_data_and_nothing_is_fetched(tmp_path):
    page = Page(ingot("inspect", *write_diamond(tmp_path), "--html"))
    assert {step["nodes"][0] for step in page.plans[0]["steps"]} == {*MARKUP, "y"}
    assert [tag for tag, _ in page.tags].count("script") == 2
    assert not any("src" in attributes or "href" in attributes for _, attributes in page.tags)


@pytest.mark.parametrize("form", ["trace", "report"])
def test_times_come_from_a_profile_of_the_same_artifact(tmp_path, form):
    net, profile = compile_net(tmp_path), tmp_path / "profile.json"
    report = ingot("bench", net, "--seconds=0.01", "--json", "--trace", profile)
    if form == "report":
        profile.write_text(report)
    ingot("inspect", net, "--html", tmp_path / "plan.html", "--profile", profile)
    timed, untimed = Page((tmp_path / "plan.html").read_text()).plans
    assert [step["ms"] for step in timed["steps"]] == [
        step["ms"] for step in json.loads(report)["steps"]
    ]
    assert not any("ms" in step for step in untimed["steps"])

    flags = ["--html", "--profile", profile]
    assert "not a profile of this artifact" in refusal("inspect", *write_diamond(tmp_path), *flags)
    profile.write_text("[]")
    assert "has no times" in refusal("inspect", net, *flags)
