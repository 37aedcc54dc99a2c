"""The graphs in cases/, each aimed at a kind of fault that some compiler has shipped."""

import json

import numpy as np
import pytest

from tests.e2e.support import HERE, run, save

CASES = sorted(path.name for path in (HERE / "cases").iterdir())
VARIANTS = {
    "generated": ["--backend=generated"],
    "onednn": ["--backend=onednn"],
    "baseline-cpu": ["--cpu=x86-64"],
    "unoptimised": ["--no-fuse", "--no-reuse"],
}


def flags_for(case):
    added = case.get("grad_add", [])
    flags = [
        f"--grad-add={name}" if name in added else f"--grad={name}" for name in case.get("grad", [])
    ]
    flags += [f"--device={group}={device}" for group, device in case.get("devices", {}).items()]
    return flags + ["--training"] * case.get("train", False)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", CASES)
def test_case(tmp_path, name, variant):
    folder = HERE / "cases" / name
    case = json.loads((folder / "case.json").read_text())
    inputs = dict(np.load(folder / "inputs.npz"))
    runs = [(inputs, [])]
    if "grad" not in case and len(inputs) > 1:
        first, *others = inputs
        weights = save(tmp_path / "weights.npz", {other: inputs[other] for other in others})
        runs.append(({first: inputs[first]}, ["--params", weights]))

    for given, params in runs:
        flags = [*flags_for(case), *VARIANTS[variant], *params]
        outputs = run(tmp_path, folder / "graph.json", given, *flags)
        outputs |= {f"output.{i}": array for i, array in enumerate(outputs.values())}
        for key, expected in np.load(folder / "expected.npz").items():
            assert (outputs[key].shape, outputs[key].dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(
                outputs[key], expected, case["rtol"], case["atol"], err_msg=key
            )
