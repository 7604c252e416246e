"""What a peer and a benchmark are, and the helpers that peers are written with."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cupy
from numpy.typing import NDArray

from portbench import Params
from portbench.model.values import Value, show_params

Arrays = Mapping[str, Any]
Run = Callable[[], object]


@dataclass(frozen=True)
class Peer:
    """`prepare` returns one run. Peers of one name are configurations, and the best one counts."""

    name: str
    prepare: Callable[[Params, Arrays], Run]
    tuning: Mapping[str, int] = field(default_factory=dict)
    reset: Callable[[Arrays], object] = lambda arrays: None  # for a peer that works in place


@dataclass(frozen=True)
class Mean:
    """The least geometric mean of all the ratios that name it, warm and cold apart."""

    name: str
    at_least: float


@dataclass(frozen=True)
class Target:
    """The least rate, as a multiple of the peer's, for a variant or else for the best one.

    Three peers need no declaring: `memcpy` of as many bytes, `ceiling`, the best WGSL copy, and
    `best`, the fastest of the shaders. With `advised`, it is for what the report says to ship.
    """

    peer: str
    at_least: float | None = None
    variant: str | None = None
    mean: Mean | None = None
    by_card: Mapping[str, float] = field(default_factory=dict)
    advised: bool = False

    def on(self, card: str) -> float | None:
        return next((least for name, least in self.by_card.items() if name in card), self.at_least)


NEAR_OUR_BEST = Target("best", 0.85, advised=True)


@dataclass(frozen=True)
class Benchmark:
    """With `finalists`, a short trial picks that many shaders for the rounds. Otherwise all go."""

    kernel: str
    sizes: Mapping[str, Value]
    peers: Sequence[Peer]
    targets: Sequence[Target]
    cold: bool = False
    finalists: int | None = None

    @property
    def title(self) -> str:
        return f"{self.kernel} {show_params(self.sizes)}{', cold' if self.cold else ''}"


@functools.cache
def _module(file: str, defines: tuple[str, ...]) -> Any:
    code = Path(__file__).with_name(file).read_text(encoding="utf-8")
    return cupy.RawModule(code=code, options=("--std=c++17", *defines))


def cuda_function(file: str, name: str, **defines: object) -> Any:
    options = tuple(f"-D{key}={value}" for key, value in defines.items())
    return _module(file, options).get_function(name)


def by_value(fields: NDArray[Any]) -> NDArray[Any]:
    """CuPy passes an array of one record to a kernel as a struct."""
    return fields.view([("fields", fields.dtype, fields.shape)])
