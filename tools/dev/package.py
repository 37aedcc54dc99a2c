"""Makes a conda package of the build folder.

usage: package.py RATTLER_BUILD TOOLCHAIN BUILD OUTPUT
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def list_requirements(program: Path, toolchain: Path) -> list[str]:
    """The toolchain's packages that `program` loads, within the minor versions that it has."""
    dynamic = subprocess.check_output(["llvm-readelf", "--dynamic", program], text=True)
    needed = {f"lib/{name}" for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic)}
    needed |= {f"lib/{path.name}" for path in toolchain.glob("lib/libnvrtc.so.*")}
    requirements = ["__glibc >=2.28"]
    for path in sorted((toolchain / "conda-meta").glob("*.json")):
        package = json.loads(path.read_text())
        if needed.intersection(package["files"]):
            name, version = package["name"], package["version"]
            is_stable = name in ("libgcc", "libstdcxx")
            series = "" if is_stable else f",{'.'.join(version.split('.')[:2])}.*"
            requirements.append(f"{name} >={version}{series}")
    return requirements


def make_recipe(toolchain: Path, build: Path) -> dict[str, Any]:
    program = build / "bin" / "ingot"
    install = shlex.join([str(toolchain / "bin" / "cmake"), "--install", str(build)])
    example = "$PREFIX/share/ingot/examples/stripes/stripes.json"
    return {
        "package": {
            "name": "ingot",
            "version": subprocess.check_output([program, "--version"], text=True).split()[1],
        },
        "build": {
            "script": [f'{install} --prefix "$PREFIX"'],
            # The programs find all that they need from where they are.
            "dynamic_linking": {"binary_relocation": False},
            "prefix_detection": {"ignore": True},
        },
        "requirements": {"run": list_requirements(program, toolchain)},
        "tests": [{"script": [f'ingot check "{example}" --dim batch=2']}],
        "about": {"summary": "An ahead-of-time compiler for model graphs", "license": "Apache-2.0"},
    }


def main() -> int:
    builder, toolchain, build, output = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        recipe = Path(folder) / "recipe.yaml"
        recipe.write_text(json.dumps(make_recipe(toolchain, build), indent=1))
        flags = ["--no-include-recipe", "--package-format=conda:9", "--channel=conda-forge"]
        done = subprocess.run(
            [builder, "build", "--recipe", recipe, "--output-dir", output, *flags]
        )
    if done.returncode == 0:
        print(*output.glob("linux-64/ingot-*.conda"), sep="\n")
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
