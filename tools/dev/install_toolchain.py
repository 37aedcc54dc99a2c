"""Installs an environment.yml with py-rattler, on machines that have no conda."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


def to_match_spec(dependency: str) -> str:
    """Spells conda's `name=version=build`, whose version is a prefix, strictly."""
    name, *rest = dependency.split("=")
    return " ".join([name, *(f"{version}.*" for version in rest[:1]), *rest[1:]])


async def install(environment: Path, prefix: Path) -> None:
    description = yaml.safe_load(environment.read_text())
    records = await rattler.solve(
        description["channels"],
        [to_match_spec(dependency) for dependency in description["dependencies"]],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
