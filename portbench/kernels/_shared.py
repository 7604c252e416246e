"""What the built-in families have in common."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from portbench.model.kernel import Params, Tuning
from portbench.model.streaming import ahead
from portbench.wgsl import SHADERS

T = TypeVar("T")

WORKGROUPS = (32, 64, 128, 256, 512, 1024)

# Small enough that numpy's temporaries stay in cache, large enough to keep Python out of the way.
PIECE_ELEMENTS = 2**18


def workgroups(*default: int) -> Tuning:
    return Tuning(WORKGROUPS, default, "threads in a workgroup")


def shader(folder: str, name: str) -> Path:
    return SHADERS / folder / f"{name}.wgsl"


def saved_constants(p: Params) -> dict[str, int]:
    """The whole numbers and booleans that a user's copy of a shader declares, if this is one.

    The copy keeps the form that it was printed in, whatever a rule would choose for its shape now.
    """
    spellings = {"true": "1", "false": "0"}
    declared = getattr(p, "DECLARED", {}).items()
    plain = ((name, spellings.get(value, value).rstrip("u")) for name, value in declared)
    return {name: int(value) for name, value in plain if value.isdecimal()}


def small_integers(rng: np.random.Generator, shape: int | tuple[int, int]) -> NDArray[np.int8]:
    """From -4 to 4 but never 0. As floats they sum exactly in any order, so one dropped shows."""
    values = rng.integers(-4, 4, shape, np.int8)
    values += values >= 0
    return values


def vector_of(scalar: str, width: int) -> str:
    return scalar if width == 1 else f"vec{width}<{scalar}>"


def in_pieces(
    make: Callable[[range, np.random.Generator], T],
    count: int,
    step: int,
    rng: np.random.Generator,
) -> Iterator[T]:
    """Calls `make` on each `step` of `count` items, with a generator of its own, on a few threads.

    Results come in order and only a few exist at once, so memory does not grow with `count`.
    """
    spans = (range(start, min(start + step, count)) for start in range(0, count, step))
    return ahead(lambda task: make(*task), ((span, rng.spawn(1)[0]) for span in spans))


def random_floats(rng: np.random.Generator, count: int) -> Iterator[NDArray[np.float32]]:
    return in_pieces(
        lambda span, rng: rng.random(len(span), np.float32), count, PIECE_ELEMENTS, rng
    )
