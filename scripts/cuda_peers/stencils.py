"""Peers of the stencils: the plain CUDA kernel, and ports of the tiled and window shaders.

They run on the same slabs as the shaders do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuda_peers.peer import (
    NEAR_OUR_BEST,
    Arrays,
    Benchmark,
    Peer,
    Run,
    Target,
    by_value,
    cuda_function,
)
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


def _fused_diffusion(threads: int, points: int, ahead: int, rows: int) -> Peer:
    """All the steps in one launch, in f32."""
    tuning = {"threads": threads, "points": points, "ahead": ahead}

    def prepare(p: Params, arrays: Arrays) -> Run:
        stored_columns = (threads - 2 * ceil_div(p.steps, points)) * points
        launches = [
            (
                (ceil_div(p.nx - 1, stored_columns), ceil_div(len(slab) - 2, rows)),
                (threads,),
                (
                    *(arrays[f"{array}{number}"] for array in ("t", "ci", "next")),
                    *np.array([diffusion.WEIGHT_X, diffusion.WEIGHT_Y], np.float32),
                    *np.array([p.nx, len(slab), rows], np.uint32),
                ),
            )
            for number, slab in enumerate(diffusion.grid(p).slabs)
        ]
        defines = {name.upper(): value for name, value in tuning.items()}
        defines |= {"STEPS": p.steps, "ALIGNED": int(p.nx % points == 0)}
        return _launcher(cuda_function("fused_diffusion.cu", "fused", **defines), launches)

    return Peer("port", prepare, tuning | {"rows": rows})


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
_FUSED = [
    # The best of a sweep on an H100, with no care for the registers of other GPUs.
    _fused_diffusion(threads=32, points=4, ahead=8, rows=96),
    _fused_diffusion(threads=32, points=4, ahead=6, rows=128),
    _fused_diffusion(threads=32, points=4, ahead=4, rows=128),
    _fused_diffusion(threads=64, points=4, ahead=6, rows=96),
]
_FUSED_TARGETS = [
    Target("ceiling", 3.5, advised=True),
    Target("ceiling", 3.5),
    Target("ceiling", variant="fused-memory"),
    Target("port"),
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


def _plane(nx: int, ny: int, steps: int) -> dict[str, int | str]:
    return {"nx": nx, "ny": ny, "dtype": "f32", "steps": steps}


def _cube(side: int, dtype: str, order: int) -> dict[str, int | str]:
    return {"nx": side, "ny": side, "nz": side, "dtype": dtype, "order": order}


def _odd_laplacian(order: int, share_of_copy: float) -> Benchmark:
    sizes = _cube(501, "f32", order) | {"ny": 499, "nz": 503}
    targets = [Target("ceiling"), Target("ceiling", share_of_copy, advised=True), NEAR_OUR_BEST]
    return Benchmark("laplacian", sizes, _PLAIN, [*targets, Target("plain")], finalists=1)


BENCHMARKS = [
    Benchmark("diffusion", _plane(16384, 16384, steps=1), _DIFFUSION, _targets(0.98, 1.1)),
    Benchmark("diffusion", _plane(16383, 16385, steps=1), _DIFFUSION, _targets(0.93, 1.1)),
    Benchmark("diffusion", _plane(8192, 8192, steps=8), _FUSED, _FUSED_TARGETS),
    Benchmark("diffusion", _plane(8191, 8193, steps=8), _FUSED, _FUSED_TARGETS),
    Benchmark("laplacian", _cube(512, "f64", 2), _PLAIN + _TILED, _targets(0.94, 1.04)),
    Benchmark(
        "laplacian", _cube(512, "f32", 2), _PLAIN + _TILED, [*_targets(0.92, 1.04), NEAR_OUR_BEST]
    ),
    Benchmark(
        "laplacian",
        _cube(512, "f32", 8),
        _PLAIN + _WINDOW,
        [*_targets(0.85, 1.3, H200=0.75), NEAR_OUR_BEST],
    ),
    _odd_laplacian(2, 0.85),
    _odd_laplacian(8, 0.75),
    Benchmark("laplacian", _cube(1024, "f64", 2), _PLAIN + _TILED, _targets(0.90, 1.0)),
]
