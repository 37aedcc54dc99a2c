"""Compiles a model for the shapes that it meets, where nobody has said which those will be."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from ingot._errors import CompileError, ShapeError
from ingot._library import Shape
from ingot._model import Model
from ingot._tensors import Arrays

#: By input, a number or the name of a dimension for each axis.
Patterns = dict[str, tuple[int | str, ...]]
Shapes = tuple[Shape, ...]
MOST_EXACT_MODELS = 4


class Specializer:
    """The first shapes get a model of their own. When others come, the axes that have changed get
    ranges, with room to grow. Shapes that no range serves get a model of their own again."""

    def __init__(
        self,
        names: list[str],
        compile: Callable[[Patterns, dict[str, str], Mapping[str, Any]], Model],
    ) -> None:
        """`compile` also takes the dimensions' ranges, and the inputs that it is asked for."""
        self.names, self.compile = names, compile
        self.exact: dict[Shapes, Model] = {}
        self.ranged: Model | None = None
        self.takes_ranges = True
        self.seen: list[Shapes] = []
        self.compiling = threading.Lock()

    def run(self, inputs: Mapping[str, Any]) -> Arrays:
        shapes = tuple([inputs[name].shape for name in self.names])
        while (model := self.exact.get(shapes)) is None:
            ranged = self.ranged
            try:
                if ranged:
                    return ranged.run(inputs)
            except ShapeError:
                pass
            with self.compiling:
                if ranged is self.ranged and shapes not in self.exact:
                    self.extend(shapes, inputs)
        return model.run(inputs)

    def propose_ranges(self) -> tuple[Patterns, dict[str, str]]:
        """Axes that have always been equal share a dimension."""
        patterns, names = Patterns(), dict[tuple[int, ...], str]()
        for name, shapes in zip(self.names, zip(*self.seen, strict=True), strict=True):
            patterns[name] = tuple(
                sizes[0] if len(set(sizes)) == 1 else names.setdefault(sizes, f"n{len(names)}")
                for sizes in zip(*shapes, strict=True)
            )
        return patterns, {
            name: f"{min(1, *sizes)}..{2 << (max(sizes) - 1).bit_length()}"
            for sizes, name in names.items()
        }

    def extend(self, shapes: Shapes, inputs: Mapping[str, Any]) -> None:
        is_alike = self.seen and list(map(len, shapes)) == list(map(len, self.seen[0]))
        if is_alike and self.takes_ranges and shapes not in self.seen:
            self.seen.append(shapes)
            try:
                self.ranged = self.compile(*self.propose_ranges(), inputs)
                return
            except CompileError:
                self.seen.pop()
                self.takes_ranges = False
        model = self.compile(dict(zip(self.names, map(tuple, shapes), strict=True)), {}, inputs)
        self.exact = dict([*self.exact.items(), (shapes, model)][-MOST_EXACT_MODELS:])
        self.seen = self.seen or [shapes]
