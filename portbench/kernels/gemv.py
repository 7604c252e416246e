"""The matrix-vector product y = alpha A x + beta y."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from portbench.errors import require
from portbench.kernels._fitted_gemv import fitted
from portbench.kernels._shapes import at_shapes, planes
from portbench.kernels._shared import PIECE_ELEMENTS, shader, small_integers, vector_of, workgroups
from portbench.model.experiments import Experiment, Study, every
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
from portbench.model.resources import Input, Output, Scratch
from portbench.model.streaming import ahead
from portbench.model.values import Value, Work

# Halves keep every result exact.
ALPHA, BETA = 1.5, -0.5


def _data(p: Params, rng: np.random.Generator) -> Iterator[Given | Expected]:
    x, y = small_integers(rng, p.n), small_integers(rng, p.m)
    by_rows = p.layout == "row"
    lines, length = (p.m, p.n) if by_rows else (p.n, p.m)
    step = max(1, PIECE_ELEMENTS // length)
    blocks = (
        (
            slice(line, min(line + step, lines)),
            slice(at, min(at + PIECE_ELEMENTS, length)),
            rng.spawn(1)[0],
        )
        for line in range(0, lines, step)
        for at in range(0, length, PIECE_ELEMENTS)
    )

    def block(
        task: tuple[slice, slice, np.random.Generator],
    ) -> tuple[Given, slice, NDArray[np.int32]]:
        outer, inner, rng = task
        stored = small_integers(rng, (outer.stop - outer.start, inner.stop - inner.start))
        matrix, rows, columns = (stored, outer, inner) if by_rows else (stored.T, inner, outer)
        return Given("a", stored), rows, (matrix * x[columns]).sum(axis=1, dtype=np.int32)

    product = np.zeros(p.m, np.int32)
    for given, rows, share in ahead(block, blocks):
        product[rows] += share
        yield given
    for at in range(0, p.n, PIECE_ELEMENTS):
        yield Given("x", x[at : at + PIECE_ELEMENTS])
    for at in range(0, p.m, PIECE_ELEMENTS):
        rows = slice(at, at + PIECE_ELEMENTS)
        yield Given("y", y[rows])
        yield Expected("result", ALPHA * product[rows] + BETA * y[rows])


def _default_m(p: Params, array_bytes: int) -> tuple[int, ...]:
    """Square, tall and wide."""
    side = math.isqrt(array_bytes // 4)
    if hasattr(p, "n"):
        return (min(side, max(1, side * side // p.n)),)
    return side, side * 16, side // 16


def _default_n(p: Params, array_bytes: int) -> int:
    side = math.isqrt(array_bytes // 4)
    return min(16 * side, max(1, side * side // p.m))


def _constants(p: Params, vector: int, x_vector: int = 1) -> dict[str, int | str]:
    return {
        "ROW_MAJOR": p.layout == "row",
        "VECTOR": vector,
        "Chunk": vector_of("f32", vector),
        "XChunk": vector_of("f32", x_vector),
    }


def _vector(p: Params, layout: str) -> int:
    """The widest load, up to `width`, that every row or column of this layout starts on."""
    return math.gcd(p.width, 4, p.n if layout == "row" else p.m) if p.layout == layout else 1


def over_rows(
    p: Params, group_rows: int, constants: dict[str, int | str], workgroup_floats: int = 0
) -> Launch:
    return Launch(
        Dispatch(fold(ceil_div(p.m, group_rows)), (p.m, p.n, ALPHA, BETA)),
        workgroup=p.workgroup,
        workgroup_bytes=4 * workgroup_floats,
        constants=constants,
    )


def _tile(p: Params) -> Launch:
    columns = p.tile * p.width
    floats = p.workgroup * (columns | 1) + columns
    return over_rows(p, p.workgroup, _constants(p, _vector(p, p.layout)), floats)


def _along_rows(p: Params, group_rows: int, workgroup_floats: int = 0) -> Launch:
    vector = _vector(p, "row")
    # Narrower loads come in larger batches, which keeps as many bytes in flight.
    constants = _constants(p, vector, vector) | {"BATCH": p.loads * p.width // vector}
    return over_rows(p, group_rows, constants, workgroup_floats)


def _sliced(p: Params) -> Launch:
    require(p.layout == "column", "is made for the column layout")
    require(p.span <= p.workgroup, "the span is wider than the workgroup")
    vector = _vector(p, "column")
    batch = p.loads * p.width // vector
    bands = ceil_div(p.m, p.span * vector)
    stride = batch * p.workgroup // p.span  # columns that a workgroup takes at a time
    slice_columns = stride * ceil_div(p.n, stride * ceil_div(p.groups, bands))
    slices = ceil_div(p.n, slice_columns)

    def over(columns: int, slice_columns: int, sums_slices: int, **bind: str) -> Dispatch:
        groups = fold(bands * ceil_div(columns, slice_columns))
        return Dispatch(groups, (p.m, columns, ALPHA, BETA, slice_columns, sums_slices), bind=bind)

    if slices == 1:
        steps, scratch = [over(p.n, slice_columns, 0)], {}
    else:
        steps = [over(p.n, slice_columns, 0, result="slices"), over(slices, slices, 1, a="slices")]
        scratch = {"slices": Scratch("f32", p.m * slices)}
    return Launch(
        steps,
        workgroup=p.workgroup,
        workgroup_bytes=4 * vector * p.workgroup,
        constants=_constants(p, vector) | {"BATCH": batch, "SLICED": True},
        scratch=scratch,
    )


_WIDTH = Tuning((1, 4), (4,), "floats in a load, where the extents allow")
_LOADS = Tuning((1, 2, 4, 8), (2, 4), "loads in flight per thread and row")
_ROW_TUNING = {
    "rows": Tuning((1, 2, 4), (1,), "rows that share each load of x"),
    "loads": _LOADS,
    "width": _WIDTH,
}


def experiments(study: Study, rivals: Mapping[Value, str]) -> Iterator[Experiment]:
    """`rivals` names, by layout, a variant that comes near `fitted` on some shapes."""
    for sizes in study.sizes():
        if sizes["m"] == sizes["n"]:
            yield Experiment(sizes, [study.defaults])
            rival = rivals.get(sizes["layout"])
            others = [every(rival, workgroup=[256])] if rival else []
            yield from at_shapes(sizes, "mn", planes(study, narrow=67), every("fitted"), *others)


kernel = Kernel(
    name="gemv",
    doc="Computes y = alpha A x + beta y in f32",
    sizes={
        "m": Size(_default_m, "rows of A"),
        "n": Size(_default_n, "columns of A"),
        "layout": Size(
            ("row", "column"), "which lies together in memory", choices=("row", "column")
        ),
    },
    buffers=lambda p: {
        "a": Input("f32", p.m * p.n, align=4),
        "x": Input("f32", p.n, align=4),
        "y": Input("f32", p.m),
        "result": Output("f32", p.m),
    },
    data=_data,
    work=lambda p: Work(4 * (p.m * p.n + 2 * p.m + p.n)),
    awkward=(
        {"m": 1, "n": 1, "layout": "row"},
        {"m": 67, "n": 131, "layout": "row"},
        {"m": 5, "n": 4100, "layout": "row"},
        {"m": 131, "n": 67, "layout": "column"},
        {"m": 12, "n": 1031, "layout": "column"},
        {"m": 2, "n": 32_771, "layout": "row"},
        {"m": 37, "n": 2050, "layout": "column"},
    ),
    variants=(
        Variant(
            "thread",
            shader("gemv", "thread"),
            lambda p: over_rows(p, p.workgroup, _constants(p, 1)),
            {"workgroup": workgroups(64, 256)},
            "a thread per row",
            template=True,
        ),
        Variant(
            "tile",
            shader("gemv", "tile"),
            _tile,
            {
                "workgroup": Tuning((32, 64, 128, 256), (32, 64), "threads in a workgroup"),
                "tile": Tuning((1, 2, 4, 8, 16, 32), (8, 16), "loads per thread and tile"),
                "width": Tuning((1, 2, 4, 8), (4,), _WIDTH.doc),
            },
            "a thread per row, with A staged through workgroup memory",
            template=True,
        ),
        Variant(
            "subgroup",
            shader("gemv", "subgroup"),
            lambda p: _along_rows(p, p.workgroup // 32 * p.rows),
            {"workgroup": workgroups(32, 128), **_ROW_TUNING},
            "a subgroup per row",
            template=True,
        ),
        Variant(
            "workgroup",
            shader("gemv", "workgroup"),
            lambda p: _along_rows(p, p.rows, p.rows * p.workgroup),
            {"workgroup": workgroups(128, 256, 512, 1024), **_ROW_TUNING},
            "a workgroup per row, without subgroups",
            template=True,
        ),
        Variant(
            "sliced",
            shader("gemv", "sliced"),
            _sliced,
            {
                "workgroup": Tuning(
                    (128, 256, 512, 1024), (256, 512, 1024), "threads in a workgroup"
                ),
                "span": Tuning((8, 16, 32, 64, 128), (16, 128), "threads down a column"),
                "groups": Tuning(
                    (128, 256, 1024, 4096, 16384), (256, 16384), "workgroups to aim for"
                ),
                "loads": Tuning((2, 4, 8), (2,), "loads in flight per thread"),
                "width": Tuning((4,), doc=_WIDTH.doc),
            },
            "the columns cut into slices, for the column layout",
            template=True,
        ),
        fitted(ALPHA, BETA, halves=False),
    ),
    experiments=lambda study: experiments(study, {"row": "workgroup", "column": "sliced"}),
)
