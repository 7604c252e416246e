"""One explicit step of 2-D heat diffusion."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from portbench.errors import require
from portbench.kernels._shapes import at_shapes, planes
from portbench.kernels._shared import shader, vector_of, workgroups
from portbench.kernels._stencil import DTYPE, Floats, Grid, Shifted, real, rounding_bound
from portbench.model.experiments import Experiment, Study, every, first
from portbench.model.kernel import (
    Dispatch,
    Expected,
    Given,
    Kernel,
    Launch,
    Params,
    Size,
    Tuning,
    Variant,
    ceil_div,
    fold,
)
from portbench.model.resources import element_bytes
from portbench.model.values import Work

LAM, DX, DY = 1.0, 0.01, 0.0125
DT = min(DX, DY) ** 2 / LAM / 4.1  # stable for Ci up to 1
WEIGHT_X, WEIGHT_Y = DT * LAM / DX**2, DT * LAM / DY**2

_INPUTS = ("t", "ci")


def step(t: Shifted, ci: Floats, dx: float = DX, dy: float = DY) -> Floats:
    centre = t(0, 0)
    twice = 2 * centre
    d2x = (t(0, -1) + t(0, 1) - twice) * dx**-2
    d2y = (t(1, -1) + t(1, 1) - twice) * dy**-2
    return centre + (d2x + d2y) * ci * (DT * LAM)


def grid(p: Params) -> Grid:
    return Grid((p.nx, p.ny), 1, p.dtype, p.max_binding_bytes)


def _data(p: Params, rng: np.random.Generator) -> Iterable[Given | Expected]:
    # No term passes through more than 8 roundings.
    tolerance = rounding_bound(p.dtype, 8, 1 + 4 * (WEIGHT_X + WEIGHT_Y))
    return grid(p).data(rng, _INPUTS, "next", step, tolerance)


def _default_extent(p: Params, array_bytes: int) -> int:
    side = math.isqrt(array_bytes // 4)
    given = getattr(p, "nx", None) or getattr(p, "ny", side)
    return max(3, min(side, side * side // given))


def _launch(
    p: Params,
    groups: Callable[[int], tuple[int, ...]],
    workgroup: tuple[int, ...],
    *,
    workgroup_reals: int = 0,
    **constants: int | str,
) -> Launch:
    """`groups` gives the grid for a slab of so many rows."""
    require(32 <= math.prod(workgroup) <= 1024, "a workgroup has 32 to 1024 threads")
    return Launch(
        [
            Dispatch(
                groups(len(slab)),
                (real(p, WEIGHT_X), real(p, WEIGHT_Y), p.nx, len(slab)),
                bind={name: f"{name}{number}" for name in (*_INPUTS, "next")}
                | {"t_points": f"t{number}"},
            )
            for number, slab in enumerate(grid(p).slabs)
        ],
        workgroup=workgroup,
        workgroup_bytes=workgroup_reals * element_bytes(p.dtype),
        constants={"Real": p.dtype, "Chunk": p.dtype, **constants},
    )


def _in_blocks(
    p: Params, workgroup: tuple[int, int], rows: int = 1, workgroup_reals: int = 0
) -> Launch:
    def groups(ny: int) -> tuple[int, ...]:
        return ceil_div(p.nx, workgroup[0]), *fold(ceil_div(ny, workgroup[1] * rows))

    return _launch(p, groups, workgroup, workgroup_reals=workgroup_reals)


def _in_vectors(p: Params) -> Launch:
    return _launch(
        p,
        lambda ny: fold(ceil_div(p.nx * ny, p.workgroup * p.width)),
        (p.workgroup,),
        Chunk=vector_of(p.dtype, p.width),
        SKEW=p.nx % p.width,
    )


def _shape(wx: tuple[int, ...], wy: tuple[int, ...]) -> dict[str, Tuning]:
    return {
        "wx": Tuning((16, 32, 64, 128, 256, 512), wx, "threads along x"),
        "wy": Tuning((1, 2, 4, 8, 16), wy, "threads along y"),
    }


_ROWS = Tuning((1, 2, 4, 8, 16), (2, 4), "points per thread, along y")


def experiments(study: Study) -> Iterator[Experiment]:
    (sizes,) = study.sizes(dtype="f32")
    yield Experiment(sizes, [study.defaults, first("plain,tile", study.all_checks)])
    contenders = every("plain,rows,shuffle,vec4")
    yield from at_shapes(sizes, ["nx", "ny"], planes(study, narrow=67), contenders)


kernel = Kernel(
    name="diffusion",
    doc="Takes one explicit step of 2-D heat diffusion",
    note="Rates count three arrays: T and Ci read once, and the new T written.",
    sizes={
        "nx": Size(_default_extent, "points along x", minimum=3, maximum=2**20),
        "ny": Size(_default_extent, "points along y", minimum=3, maximum=2**24),
        "dtype": DTYPE,
    },
    buffers=lambda p: grid(p).buffers(_INPUTS, "next"),
    data=_data,
    work=lambda p: Work(3 * p.nx * p.ny * element_bytes(p.dtype)),
    awkward=(
        {"nx": 3, "ny": 3, "dtype": "f32"},
        {"nx": 133, "ny": 21, "dtype": "f32"},
        {"nx": 68, "ny": 35, "dtype": "f32"},
        {"nx": 38, "ny": 19, "dtype": "f64"},
    ),
    variants=(
        Variant(
            "plain",
            shader("diffusion", "plain"),
            lambda p: _in_blocks(p, (p.wx, p.wy)),
            _shape((32, 128), (2, 8)),
            "a thread per point",
            template=True,
        ),
        Variant(
            "checked",
            shader("diffusion", "checked"),
            lambda p: _in_blocks(p, (p.wx, p.wy)),
            _shape((32, 128), (2, 8)),
            "the same, with an explicit index check on each access",
            template=True,
        ),
        Variant(
            "rows",
            shader("diffusion", "rows"),
            lambda p: _in_blocks(p, (p.wx, p.wy), p.rows),
            _shape((128, 256), (2,)) | {"rows": _ROWS},
            "several rows per thread",
            template=True,
        ),
        Variant(
            "vec4",
            shader("diffusion", "vec4"),
            _in_vectors,
            {
                "workgroup": workgroups(128, 256, 512),
                "width": Tuning((4, 2), doc="points in a vector"),
            },
            "a vector of points per thread",
            template=True,
        ),
        Variant(
            "tile",
            shader("diffusion", "tile"),
            lambda p: _in_blocks(p, (p.wx, p.wy), p.rows, (p.wx + 2) * (p.wy * p.rows + 2)),
            _shape((64,), (2,)) | {"rows": _ROWS},
            "a tile with its halo in workgroup memory",
            template=True,
        ),
        Variant(
            "shuffle",
            shader("diffusion", "shuffle"),
            lambda p: _in_blocks(p, (p.workgroup, 1), p.rows),
            {"workgroup": workgroups(128, 512), "rows": _ROWS},
            "neighbours along x by subgroup shuffle",
            template=True,
        ),
    ),
    experiments=experiments,
)
