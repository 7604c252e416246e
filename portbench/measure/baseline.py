"""Makes the baseline's output the reference, where a declaration has none."""

from collections.abc import Callable, Mapping

import numpy as np

from portbench.errors import Shortage
from portbench.model.fields import Array
from portbench.model.mismatch import mismatch
from portbench.model.reference import bounds_around
from portbench.model.resources import Memory, poison
from portbench.plan.problem import Problem

_RUNS = 3


class Unrepeatable(Shortage):
    """The baseline ran and wrote, but something else each time."""


def reference_from(
    problem: Problem, run: Callable[[], Mapping[str, Array]]
) -> dict[str, tuple[Array, Array]]:
    """The bounds of each output. Raises Shortage where they could not tell right from wrong."""
    baseline, memories = problem.kernel.variants[0].name, problem.memories
    first = run()
    if _is_untouched(problem, first):
        raise Shortage(
            f"the baseline, {baseline}, changed no output, so there is nothing to check; "
            "see to its grid, its uniforms and its inputs"
        )
    bounds = {
        name: bounds_around(values, memories[name], problem.kernel.tolerance)
        for name, values in first.items()
    }
    for _ in range(_RUNS - 1):
        for name, values in run().items():
            if found := mismatch(values, *bounds[name]):
                raise Unrepeatable(
                    f"the baseline, {baseline}, does not repeat itself, so it is no reference: "
                    + found.describe(name, memories[name])
                )
    return bounds


def _is_untouched(problem: Problem, outputs: Mapping[str, Array]) -> bool:
    starts = {name: _blank(problem.memories[name]) for name in outputs}
    if any(problem.memories[name].start == "data" for name in outputs):
        for name, part, offset, values in problem.pieces():
            if part == "data" and name in starts:
                first = offset * values.itemsize
                starts[name][first : first + values.nbytes] = values.view(np.uint8)
    return all(np.array_equal(starts[name], each.view(np.uint8)) for name, each in outputs.items())


def _blank(memory: Memory) -> Array:
    contents = poison(memory.element, memory.padded_count).view(np.uint8)
    if memory.start == "zero":
        contents[: memory.count * memory.element.itemsize] = 0
    return contents
