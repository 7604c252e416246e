"""Peers of the stencils: the plain CUDA kernel, and ports of the tiled and window shaders.

They run on the same slabs as the shaders do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuda_peers.peer import Arrays, Benchmark, Peer, Run, Target, by_value, cuda_function
from portbench import Params, ceil_div
from portbench.kernels import diffusion, laplacian
from portbench.model.resources import NUMPY_TYPES

_REALS = {"f32": "float", "f64": "double"}
_PLAIN_SHAPES = ((128, 2), (256, 1), (32, 8), (64, 4))


def _launcher(function: Any, launches: Sequence[tuple[Any, ...]]) -> Run:
    def run() -> None:
        for launch in launches:
            function(*launch)

    return run


def _diffusion(name: str, wx: int, wy: int, rows: int = 1, shuffle: int = 0) -> Peer:
    def prepare(p: Params, arrays: Arrays) -> Run:
        weights = np.array([diffusion.WEIGHT_X, diffusion.WEIGHT_Y], NUMPY_TYPES[p.dtype])
        launches = [
            (
                (ceil_div(p.nx, wx), ceil_div(len(slab), wy * rows)),
                (wx, wy),
                (
                    *(arrays[f"{array}{number}"] for array in ("t", "ci", "next")),
                    *weights,
                    *np.array([p.nx, len(slab)], np.uint32),
                ),
            )
            for number, slab in enumerate(diffusion.grid(p).slabs)
        ]
        defines = {"Real": _REALS[p.dtype], "ROWS": rows, "SHUFFLE": shuffle}
        return _launcher(cuda_function("diffusion.cu", name, **defines), launches)

    return Peer(name, prepare, {"wx": wx, "wy": wy, "rows": rows, "shuffle": shuffle})


def _laplacian(
    function: str, groups: Callable[[Params, int], tuple[int, int, int]], **tuning: int
) -> Peer:
    def prepare(p: Params, arrays: Arrays) -> Run:
        weights = by_value(np.array(laplacian.weights(p.order), NUMPY_TYPES[p.dtype]))
        launches = [
            (
                groups(p, len(slab)),
                (p.wx, p.wy),
                (
                    *(arrays[f"u{number}"], arrays[f"f{number}"], weights),
                    by_value(np.array([p.nx, p.ny, len(slab)], np.uint32)),
                ),
            )
            for number, slab in enumerate(laplacian.grid(p).slabs)
        ]
        defines = {name.upper(): value for name, value in tuning.items() if function != "plain"}
        kernel = cuda_function(
            "laplacian.cu", function, Real=_REALS[p.dtype], RADIUS=p.order // 2, **defines
        )
        return _launcher(kernel, launches)

    return Peer("plain" if function == "plain" else "port", prepare, tuning)


def _plain_groups(p: Params, nz: int) -> tuple[int, int, int]:
    return ceil_div(p.nx, p.wx), ceil_div(p.ny, p.wy), nz


def _tiled_groups(p: Params, nz: int) -> tuple[int, int, int]:
    across = ceil_div(p.nx, p.wx)
    if p.band:
        return across * p.band // (p.wy * p.ty), ceil_div(nz, p.tz), ceil_div(p.ny, p.band)
    return across, ceil_div(p.ny, p.wy * p.ty), ceil_div(nz, p.tz)


def _window_groups(p: Params, nz: int) -> tuple[int, int, int]:
    across = ceil_div(p.nx, p.wx * p.width)
    return across, ceil_div(p.ny, p.wy * p.rows), ceil_div(nz - p.order, p.depth)


_DIFFUSION = [
    *(_diffusion("plain", wx, wy) for wx, wy in _PLAIN_SHAPES),
    _diffusion("port", 512, 1, rows=4, shuffle=1),
    _diffusion("port", 256, 2, rows=4),
]
_PLAIN = [_laplacian("plain", _plain_groups, wx=wx, wy=wy) for wx, wy in _PLAIN_SHAPES]
_TILED = [
    _laplacian("tiled", _tiled_groups, wx=64, wy=4, ty=2, tz=2, band=0, prefetch=0),
    _laplacian("tiled", _tiled_groups, wx=128, wy=4, ty=2, tz=2, band=256, prefetch=0),
    _laplacian("tiled", _tiled_groups, wx=128, wy=2, ty=2, tz=4, band=256, prefetch=6),
]
_WINDOW = [_laplacian("window", _window_groups, wx=32, wy=4, width=4, rows=1, depth=8)]


def _targets(share_of_copy: float, against_plain: float, **by_card: float) -> list[Target]:
    return [
        Target("ceiling", share_of_copy, by_card=by_card),
        Target("plain", against_plain),
        Target("port"),
    ]


def _cube(side: int, dtype: str, order: int) -> dict[str, int | str]:
    return {"nx": side, "ny": side, "nz": side, "dtype": dtype, "order": order}


BENCHMARKS = [
    Benchmark(
        "diffusion", {"nx": 16384, "ny": 16384, "dtype": "f32"}, _DIFFUSION, _targets(0.98, 1.1)
    ),
    Benchmark(
        "diffusion", {"nx": 16383, "ny": 16385, "dtype": "f32"}, _DIFFUSION, _targets(0.93, 1.1)
    ),
    Benchmark("laplacian", _cube(512, "f64", 2), _PLAIN + _TILED, _targets(0.94, 1.04)),
    Benchmark("laplacian", _cube(512, "f32", 2), _PLAIN + _TILED, _targets(0.92, 1.04)),
    Benchmark("laplacian", _cube(512, "f32", 8), _PLAIN + _WINDOW, _targets(0.85, 1.3, H200=0.75)),
    Benchmark("laplacian", _cube(1024, "f64", 2), _PLAIN + _TILED, _targets(0.90, 1.0)),
]
