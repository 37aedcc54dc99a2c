"""Installs an environment.yml with py-rattler, on machines that have no conda.

usage: install_toolchain.py ENVIRONMENT PREFIX [BARE]

The file BARE lists packages that are installed without their dependencies.
"""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


def to_match_spec(dependency: str) -> str:
    """Spells conda's `name=version=build`, whose version is a prefix, strictly."""
    name, *rest = dependency.split("=")
    return " ".join([name, *(f"{version}.*" for version in rest[:1]), *rest[1:]])


async def install(environment: Path, prefix: Path, bare_list: Path | None = None) -> None:
    description = yaml.safe_load(environment.read_text())

    async def solve(dependencies: list[str]) -> list[rattler.RepoDataRecord]:
        specs, machine = [*map(to_match_spec, dependencies)], rattler.VirtualPackage.detect()
        return list(await rattler.solve(description["channels"], specs, virtual_packages=machine))

    records = await solve(description["dependencies"])
    if bare_list:
        bare = [line for line in bare_list.read_text().splitlines() if not line.startswith("#")]
        names = {dependency.partition("=")[0] for dependency in bare}
        records += [record for record in await solve(bare) if record.name.normalized in names]
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(*map(Path, sys.argv[1:])))
