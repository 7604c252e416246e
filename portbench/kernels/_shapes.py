"""The shapes that a study times beside a kernel's round one, so that advice holds on them too."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from portbench.model.experiments import Experiment, Lineup, Study
from portbench.model.values import Value

Shape = tuple[int, ...]


def _large(study: Study) -> int:
    """In elements. A quarter of a default array is still past the cache, and quicker to make."""
    return study.array_bytes // 4 // 4


def _cached(study: Study) -> int:
    return study.array_bytes // 4 // 32


def _odd(extent: float) -> int:
    return round(extent) | 1


def lengths(study: Study) -> list[Shape]:
    """Odd, small enough for the cache, and so short that the launch counts."""
    return [(_odd(_large(study)),), (_cached(study),), (_odd(_cached(study) / 7),)]


def planes(study: Study, narrow: int) -> list[Shape]:
    """Odd, skinny both ways, and small enough for the cache."""
    side, long = _odd(math.sqrt(_large(study))), _odd(_large(study) / narrow)
    small = math.isqrt(2 * _cached(study))
    return [(side - 2, side), (narrow, long), (long, narrow), (small, small)]


def volumes(study: Study, narrow: int) -> list[Shape]:
    """Odd, thin along the first axis and along the last, and small enough for the cache."""
    side, long = _odd(math.cbrt(_large(study))), _odd(math.sqrt(_large(study) / narrow))
    small = round(math.cbrt(_cached(study)))
    return [(side - 6,) * 3, (narrow, long, long), (long, long, narrow), (small,) * 3]


def at_shapes(
    sizes: Mapping[str, Value], names: Sequence[str], shapes: Iterable[Shape], *lineups: Lineup
) -> Iterator[Experiment]:
    """`lineups` has the variants that can win on some shape."""
    for shape in shapes:
        yield Experiment({**sizes, **dict(zip(names, shape, strict=True))}, lineups, "shape")
