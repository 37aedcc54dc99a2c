"""Random PyTorch programs that view tensors and write through the views."""

import random
import shutil
import traceback

import torch

from tests.e2e.torch_models.programs import assert_agrees, build, export, randn


def choose_view(chance, x):
    """Python for what may or may not share the memory of `x`."""
    axis, other = chance.randrange(x.ndim), chance.randrange(x.ndim)
    size, before = x.shape[axis], ":, " * axis
    start = chance.randrange(size)
    choices = [
        f"[{before}{start}:{chance.randint(start + 1, size)}:{chance.choice([1, 1, 2])}]",
        f"[{before}{start - size}:]",
        f".transpose({axis}, {other})",
        f".chunk(2, {axis})[-1]",
        f".reshape(-1, {size})",
        f".flatten({min(axis, other)}, {max(axis, other)})",
        chance.choice(
            [
                ".contiguous()",
                ".clone()",
                ".float()",
                ".double().float()",
                ".detach()",
                f".flip({axis})",
            ]
        ),
    ]
    choices += [f".unsqueeze({axis})"] * (x.ndim < 5) + [f".select({axis}, {start})"] * (x.ndim > 1)
    choices += [f".diagonal({chance.randrange(x.shape[other])}, {axis}, {other})"] * (axis != other)
    return chance.choice(choices)


def choose_write(chance, name, x, source):
    axis, number = chance.randrange(x.ndim), chance.randint(-3, 3)
    at = f"torch.tensor({chance.sample(range(x.shape[axis]), (x.shape[axis] + 1) // 2)})"
    return chance.choice(
        [
            f"{name}.fill_({number})",
            f"{name} += {source}.mean()",
            f"{name}.mul_({number}).tanh_()",
            f"{name}.copy_({name}.cumsum({axis}))",
            f"{name}[{name} > {number + 0.321}] = {number}",
            f"{name}[{':, ' * axis}{at}] *= 2",
            f"{name}.index_fill_({axis}, {at}, {number})",
        ]
    )


def generate(seed):
    """The source of a function `program`, and its input."""
    chance = random.Random(seed)
    x = randn(*(chance.randint(2, 6) for _ in range(3)))
    lines, values = ["v0 = x * 2"], {"torch": torch, "v0": x * 2}
    for _ in range(24):
        names = [name for name in values if name.startswith("v")]
        name = chance.choice(names)
        if chance.random() < 0.6:
            lines.append(f"v{len(names)} = {name}{choose_view(chance, values[name])}")
        else:
            lines.append(choose_write(chance, name, values[name], chance.choice(names)))
        exec(lines[-1], values)
    results = ", ".join(name for name in values if name.startswith("v"))
    return "\n    ".join(["def program(x):", *lines, f"return {results},"]), x


def judge(seed, folder, *flags):
    """What went wrong, or None. What fails stays in `folder`."""
    source, x = generate(seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.py").write_text(source)
    exec(source, scope := {"torch": torch})
    options = {key[2:]: value or True for key, _, value in (flag.partition("=") for flag in flags)}
    try:
        graph = export(folder, scope["program"], x, decomposes=seed % 3 == 2)
    except Exception:  # PyTorch cannot decompose some writes through views.
        graph = export(folder, scope["program"], x)
    try:
        assert_agrees(build(graph, **options), scope["program"], x, tolerance=1e-3)
    except Exception:
        return traceback.format_exc(limit=-1)
    shutil.rmtree(folder)
    return None
