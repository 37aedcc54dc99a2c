"""A folder of artifacts for cuda:0, with all that checks and times them."""

import json
import lzma
import os
import re
import shutil
import tarfile
from pathlib import Path

from tests.e2e.support import execute, ingot, inspect

HERE = Path(__file__).resolve().parent
#: Larger prepared weights are made again where the bundle runs.
MOST_WEIGHT_BYTES = 100_000


class Bundle:
    def __init__(self, folder, architectures, device):
        self.folder, self.contents = folder, folder / "contents"
        self.architectures, self.device = architectures, device
        if (folder / "run.sh").exists():
            shutil.rmtree(folder)
        self.contents.mkdir(parents=True)
        shutil.copy(HERE / "run.sh", folder)
        for script in ["run_checks.py", "time_workload.py", "workloads.py"]:
            shutil.copy(HERE / script, self.contents)
        self.install_tools(self.contents / "ingot")

    @staticmethod
    def install_tools(prefix):
        """`ingot`, without what only compiling needs."""
        build = Path(os.environ["INGOT"]).parents[1]
        for component in ["Unspecified", "libraries"]:
            execute("cmake", "--install", build, "--prefix", prefix, "--component", component)
        for pattern in ["bin/ingot-opt", "lib/ingot/libraries/libnvrtc*"]:
            for unneeded in prefix.glob(pattern):
                unneeded.unlink()
        for pattern in ["lib/ingot/*64", "share/ingot/docs", "share/ingot/examples"]:
            for unneeded in prefix.glob(pattern):
                shutil.rmtree(unneeded)
        execute("llvm-strip", prefix / "bin/ingot", *prefix.glob("lib/ingot/libraries/*"))

    def compile(self, name, arguments):
        """Gives the artifact's folder and its manifest."""
        folder = self.contents / name
        flags = [f"--cuda-arch={self.architectures}", "--cpu=x86-64-v3"]
        if not any(str(flag).startswith(("--device=cpu:", "--device=cuda:")) for flag in arguments):
            flags.append(f"--device={self.device}")
        ingot("compile", *arguments, *flags, "--name=model", "-o", folder, timeout=1800)
        for unneeded in [folder / "libmodel.a", *folder.glob("*.h*")]:
            unneeded.unlink()
        shutil.rmtree(folder / "dlpack")
        return folder, inspect(folder)

    def add(self, name, arguments, checking=(), expected=None, tolerances=None):
        """`checking` has the flags that only running it takes. Without the file `expected`, the
        interpreter is the judge."""
        folder, manifest = self.compile(name, arguments)

        def take_along(flag):
            option, _, value = str(flag).partition("=")
            if option not in ("--params", "--inputs"):
                return flag
            return f"{option}={Path(shutil.copyfile(value, folder / Path(value).name)).name}"

        # `ingot check` refuses a file of which the artifact reads nothing.
        has_weights = re.search(r"role<weight>|ingot\.stored", (folder / "graph.mlir").read_text())
        params = [flag for flag in arguments if has_weights and str(flag).startswith("--params")]
        flags = list(map(take_along, [*params, *checking]))
        (folder / "check.json").write_text(json.dumps({"flags": flags, "tolerances": tolerances}))
        if expected:
            shutil.copyfile(expected, folder / "expected.npz")
        if params and manifest["weights_bytes"] > MOST_WEIGHT_BYTES:
            (folder / "model.weights").unlink()

    def pack(self):
        """As one stream, which finds the runtime that every library repeats."""
        filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2}]
        with (
            lzma.open(self.folder / "contents.tar.xz", "w", filters=filters) as packed,
            tarfile.open(fileobj=packed, mode="w|") as archive,
        ):
            archive.add(self.contents, self.contents.name)
        shutil.rmtree(self.contents)
