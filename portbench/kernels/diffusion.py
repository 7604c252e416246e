"""Explicit steps of 2-D heat diffusion."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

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
from portbench.model.tolerance import Tolerance
from portbench.model.values import Work

LAM, DX, DY = 1.0, 0.01, 0.0125
DT = min(DX, DY) ** 2 / LAM / 4.1  # stable for Ci up to 1
WEIGHT_X, WEIGHT_Y = DT * LAM / DX**2, DT * LAM / DY**2

_INPUTS = ("t", "ci")
# A point's effect shrinks about tenfold with each point that it travels, and would be lost in the
# rounding after a few steps. So one point in 128 is far hotter, which shows up too narrow a halo.
_SPIKES = 127 / 128, 2.0**30
_STEPS_AT_FULL_SIZE = 32
STEPS_TOLD_APART = 400  # in f32; past these, one step can be within the tolerance


def step(t: Shifted, ci: Floats, dx: float = DX, dy: float = DY) -> Floats:
    centre = t(0, 0)
    twice = 2 * centre
    d2x = (t(0, -1) + t(0, 1) - twice) * dx**-2
    d2y = (t(1, -1) + t(1, 1) - twice) * dy**-2
    return centre + (d2x + d2y) * ci * (DT * LAM)


def grid(p: Params) -> Grid:
    return Grid((p.nx, p.ny), 1, p.dtype, p.max_binding_bytes, p.steps)


def _data(p: Params, rng: np.random.Generator) -> Iterable[Given | Expected]:
    outflow = 2 * (WEIGHT_X + WEIGHT_Y)  # the most of its own value that a point gives away
    if p.steps == 1:
        # No term passes through more than 8 roundings.
        tolerance = Tolerance(0, rounding_bound(p.dtype, 8, 1 + 2 * outflow))
        return grid(p).data(rng, _INPUTS, "next", step, tolerance)
    # A step makes each point a weighted mean of five positive values, which cannot enlarge their
    # relative errors. So the steps' own errors at most add up. No term passes through more than 12
    # roundings, and the terms are largest beside the result where a point keeps the least.
    each_step = rounding_bound(p.dtype, 12, (1 + outflow) / (1 - outflow))
    tolerance = Tolerance(p.steps * each_step, 0)
    return grid(p).data(rng, _INPUTS, "next", step, tolerance, _copies(p), _SPIKES)


def _copies(p: Params) -> Sequence[str]:
    """Dispatches pass T on through these. No step writes the border, so they start as T does."""
    return ("t_ping", "t_pong")[: p.steps - 1]


def _originals(p: Params) -> dict[str, str]:
    return {f"{name}{n}": f"t{n}" for n in range(len(grid(p).slabs)) for name in _copies(p)}


def bytes_per_update(dtype: str) -> int:
    """What a single step moves for one point."""
    return 3 * element_bytes(dtype)


def _work(p: Params) -> Work:
    """Fused steps move far fewer bytes than single ones, so several are not counted in bytes."""
    updates = p.nx * p.ny * p.steps
    return Work(updates, "updates") if p.steps > 1 else Work(updates * bytes_per_update(p.dtype))


def _caution(p: Params) -> str:
    if p.dtype == "f32" and p.steps > STEPS_TOLD_APART:
        return (
            f"Past {STEPS_TOLD_APART} steps, the check cannot tell a missing step from rounding; "
            "check a shader at fewer too."
        )
    return ""


def _default_extent(p: Params, array_bytes: int) -> int:
    """With very many steps the grid shrinks, or its reference would take minutes."""
    shrink = ceil_div(getattr(p, "steps", 1), _STEPS_AT_FULL_SIZE)
    side = math.isqrt(array_bytes // 4 // shrink)
    given = getattr(p, "nx", None) or getattr(p, "ny", side)
    return max(3, min(side, side * side // given))


def _launch(
    p: Params,
    groups: Callable[[int], tuple[int, ...]],
    workgroup: tuple[int, ...],
    *,
    workgroup_reals: int = 0,
    weights: tuple[float, float] = (WEIGHT_X, WEIGHT_Y),
    more_uniforms: Sequence[tuple[object, ...]] = (),
    **constants: int | str,
) -> Launch:
    """`groups` gives the grid for a slab of so many rows.

    There is a dispatch for each of `more_uniforms`, or else for each step.
    """
    require(32 <= math.prod(workgroup) <= 1024, "a workgroup has 32 to 1024 threads")
    more_uniforms = more_uniforms or [()] * p.steps
    dispatches = []
    for number, slab in enumerate(grid(p).slabs):
        uniforms = *(real(p, weight) for weight in weights), p.nx, len(slab)
        between = itertools.islice(itertools.cycle(_copies(p)), len(more_uniforms) - 1)
        hops = itertools.pairwise(f"{name}{number}" for name in ("t", *between, "next"))
        for (source, target), more in zip(hops, more_uniforms, strict=True):
            bind = {"t": source, "t_points": source, "ci": f"ci{number}", "next": target}
            dispatches.append(Dispatch(groups(len(slab)), (*uniforms, *more), bind=bind))
    return Launch(
        dispatches,
        workgroup=workgroup,
        workgroup_bytes=workgroup_reals * element_bytes(p.dtype),
        constants={"Real": p.dtype, "Chunk": p.dtype, **constants},
    )


def _shares(steps: int, most: int) -> list[int]:
    """The steps of the fewest dispatches that take at most so many, and differ by at most one."""
    count = ceil_div(steps, most)
    return [ceil_div(steps - i, count) for i in range(count)]


def _rows_of_a_walk(p: Params) -> int:
    """Each walk repeats two rows for each step, but a small grid needs short ones to fill a GPU."""
    most = min(p.rows, max(8, p.nx * p.ny // 2**16))
    return ceil_div(p.ny - 2, ceil_div(p.ny - 2, most))


def _in_strips(p: Params, workgroup_reals: int) -> Launch:
    width = p.columns // p.workgroup
    require(width in (1, 2, 4), "a thread takes 1, 2 or 4 of a strip's columns")
    require(p.overlap * width <= 8, "a dispatch takes at most 8 steps")
    # An f64 takes two registers, so with more steps Intel's compiler would spill.
    most_steps = min(p.overlap * width, 4 if p.dtype == "f64" else 8)
    shares, rows = _shares(p.steps, most_steps), _rows_of_a_walk(p)
    steps, is_uneven = shares[0], shares[0] > shares[-1]
    stored_columns = p.columns - 2 * ceil_div(steps, width) * width
    points, uniforms = vector_of(p.dtype, width), (real(p, WEIGHT_Y), rows)
    return _launch(
        p,
        lambda ny: (ceil_div(p.nx - 1, stored_columns), *fold(ceil_div(ny - 2, rows))),
        (p.workgroup,),
        workgroup_reals=workgroup_reals,
        weights=(WEIGHT_X / WEIGHT_Y, -2 - 2 * WEIGHT_X / WEIGHT_Y),
        more_uniforms=[(*uniforms, share) if is_uneven else uniforms for share in shares],
        Chunk=p.dtype if p.nx % width else points,
        Points=points,
        STEPS=steps,
        UNEVEN=is_uneven,
        # The fastest on an H100, for each width.
        AHEAD=ceil_div(steps * (3 if width == 2 else 2), 4),
    )


def _fused_in_memory(p: Params) -> Launch:
    sides = min(p.columns, 2 * p.workgroup)
    return _in_strips(p, 2 * 4 * sides)  # two buffers of four steps


def _fused_by_shuffles(p: Params) -> Launch:
    sides = 2 * p.workgroup // 4  # of the narrowest subgroups
    return _in_strips(p, p.columns if p.workgroup == 32 else 2 * 4 * sides)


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


def _strips(workgroup: tuple[int, ...], columns: int, overlap: int) -> dict[str, Tuning]:
    return {
        "workgroup": Tuning((32, 64, 128, 256), workgroup, "threads in a workgroup"),
        "columns": Tuning((64, 128, 256), (columns,), "points across a strip, with its halos"),
        "overlap": Tuning(
            (2, 4, 8), (overlap,), "threads in a halo; a step for each of its points"
        ),
        "rows": Tuning((32, 64, 128, 256), (128,), "the most rows that a workgroup stores"),
    }


def experiments(study: Study) -> Iterator[Experiment]:
    (sizes,) = study.sizes(dtype="f32")
    yield Experiment(sizes, [study.defaults, first("plain,tile", study.all_checks)])
    # Advice for any number of steps goes to a variant that was timed everywhere, so fused ones are.
    contenders = every("plain,rows,shuffle,vec4,fused-memory,fused-shuffle")
    yield from at_shapes(sizes, ["nx", "ny"], planes(study, narrow=19), contenders)
    several = sizes | {"steps": 8}
    lineups = [first("plain"), every("fused-memory,fused-shuffle")]
    yield Experiment(several, [*lineups, first("rows", rows=[4])])
    yield from at_shapes(several, ["nx", "ny"], planes(study, narrow=19), *lineups)


kernel = Kernel(
    name="diffusion",
    doc="Takes explicit steps of 2-D heat diffusion",
    note=(
        "The rate of one step counts three arrays: T and Ci read once, and the new T written. "
        "That of several counts updates, each one step of one point, and is not bandwidth."
    ),
    caution=_caution,
    copies=_originals,
    sizes={
        "nx": Size(_default_extent, "points along x", minimum=3, maximum=2**20),
        "ny": Size(_default_extent, "points along y", minimum=3, maximum=2**24),
        "dtype": DTYPE,
        "steps": Size(1, "steps in time", maximum=10_000),
    },
    buffers=lambda p: grid(p).buffers((*_INPUTS, *_copies(p)), "next"),
    data=_data,
    work=_work,
    awkward=(
        {"nx": 3, "ny": 3, "dtype": "f32", "steps": 1},
        {"nx": 133, "ny": 21, "dtype": "f32", "steps": 1},
        {"nx": 68, "ny": 35, "dtype": "f32", "steps": 1},
        {"nx": 38, "ny": 19, "dtype": "f64", "steps": 2},
        {"nx": 114, "ny": 8, "dtype": "f32", "steps": 15},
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
        Variant(
            "fused-memory",
            shader("diffusion", "fused-memory"),
            _fused_in_memory,
            _strips((128,), 128, 8),
            "several steps in a dispatch, with neighbours through workgroup memory",
            template=True,
        ),
        Variant(
            "fused-shuffle",
            shader("diffusion", "fused-shuffle"),
            _fused_by_shuffles,
            _strips((32, 64), 64, 4),
            "several steps in a dispatch, with neighbours by subgroup shuffle",
            template=True,
        ),
    ),
    experiments=experiments,
)
