"""Prints docs/mxnet-operators.md, from MXNet's registry and from what `ingot` says of each name."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable

import mxnet as mx

from tools.compare.oracle import ingot


def paragraph(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(names), 100, break_long_words=False) + "\n"


def write_page() -> str:
    registered = sorted(mx.operator.get_all_registered_operators())
    by_verdict = defaultdict(list)
    for line in ingot("operators", *registered).splitlines():
        name, _, verdict = line.partition(": ")
        by_verdict[verdict].append(name)
    supported = by_verdict.pop("supported")
    groups = sorted(
        (line.split() for line in ingot("operators").splitlines()),
        key=lambda names: names[0].lstrip("_").lower(),
    )
    parts = [
        "# MXNet's operators\n",
        "<!-- Written by `./dev docs`. -->\n",
        f"Ingot has {len(supported)} of the {len(registered)} names that MXNet 1.9.1 registers.\n"
        "[MXNet models](mxnet.md#operators) says where they differ.\n",
        "## Supported\n",
        "Names that are joined by `=` are one operator.\n",
        paragraph(" = ".join(f"`{name}`" for name in names) for names in groups),
        "## Left out\n",
    ]
    for reason, names in sorted(by_verdict.items()):
        parts.append(f"### {reason[0].upper()}{reason[1:]}\n")
        if all("backward" in name for name in names):
            parts.append(f"The {len(names)} names with `backward` in them.\n")
        else:
            parts.append(paragraph(f"`{name}`" for name in names))
    return "\n".join(parts)


if __name__ == "__main__":
    print(write_page(), end="")
