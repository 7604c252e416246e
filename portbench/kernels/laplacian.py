"""The 3-D Laplacian, of order 2 (7 points) and 8 (25 points)."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from portbench.errors import require
from portbench.kernels._flat_march import Chunks
from portbench.kernels._shapes import at_shapes, volumes
from portbench.kernels._shared import saved_constants, shader, vector_of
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
)
from portbench.model.resources import element_bytes
from portbench.model.tolerance import Tolerance
from portbench.model.values import Work

Point = tuple[int, int, int]

SPACINGS = (1.0, 0.8, 1.25)  # unequal, so that swapped axes fail

_CACHED_POINTS = 2**22  # two arrays of so many f32 fit a large GPU's cache

# Central differences for the second derivative, from the centre outwards.
COEFFICIENTS = {2: (-2.0, 1.0), 8: (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)}


def laplacian(u: Shifted, order: int, spacings: Sequence[float] = SPACINGS) -> Floats:
    centre, *outer = COEFFICIENTS[order]
    total = centre * sum(m**-2 for m in spacings) * u(0, 0)
    for axis, spacing in enumerate(spacings):
        for distance, coefficient in enumerate(outer, start=1):
            total += coefficient / spacing**2 * (u(axis, -distance) + u(axis, distance))
    return total


def weights(order: int) -> list[float]:
    """The shader's `weights`: four for each distance."""
    centre, *outer = ([c / m**2 for m in SPACINGS] for c in COEFFICIENTS[order])
    return [sum(centre), 0, 0, 0, *(weight for axes in outer for weight in (*axes, 0))]


def bytes_moved(extents: Sequence[int], order: int, element: int) -> int:
    """Each point that some stencil covers is read once, and each interior point is written."""
    x, y, z = (extent - order for extent in extents)
    return (2 * x * y * z + order * (x * y + y * z + z * x)) * element


def grid(p: Params) -> Grid:
    return Grid((p.nx, p.ny, p.nz), p.order // 2, p.dtype, p.max_binding_bytes)


def _data(p: Params, rng: np.random.Generator) -> Iterable[Given | Expected]:
    centre, *outer = map(abs, weights(p.order))
    points = 3 * p.order + 1
    tolerance = Tolerance(0, rounding_bound(p.dtype, points + 2, centre + 2 * sum(outer)))
    return grid(p).data(rng, ["u"], "f", lambda u: laplacian(u, p.order), tolerance)


def _default_side(p: Params, array_bytes: int) -> int:
    """Planes are square, so that setting nx alone sweeps their size."""
    side: int = 2 ** math.ceil(math.log2(array_bytes // 4) / 3)
    return getattr(p, "nx", None) or getattr(p, "ny", side)


def _default_nz(p: Params, array_bytes: int) -> int:
    return int(
        min(max(array_bytes // 4 // (p.nx * p.ny), 16), _default_side(Params(), array_bytes))
    )


def _launch(
    p: Params,
    groups: Callable[[int], Point],
    constants: dict[str, int],
    *,
    vector: int = 1,
    workgroup_chunks: int = 0,
    context: dict[str, Any] | None = None,
) -> Launch:
    """`groups` gives the grid for a slab of so many planes."""
    require(32 <= p.wx * p.wy <= 1024, "a workgroup has 32 to 1024 threads")
    workgroup = constants.get("WX", p.wx), constants.get("WY", p.wy)
    uniforms = [real(p, weight) for weight in weights(p.order)]
    plane = () if "NX" in constants else (p.nx, p.ny)
    return Launch(
        [
            Dispatch(
                groups(len(slab)),
                (*uniforms, *plane, len(slab)),
                bind={"u": f"u{number}", "f": f"f{number}"},
            )
            for number, slab in enumerate(grid(p).slabs)
        ],
        workgroup=workgroup,
        workgroup_bytes=workgroup_chunks * vector * element_bytes(p.dtype),
        constants={
            "Real": p.dtype,
            "Chunk": vector_of(p.dtype, vector),
            "VECTOR": vector,
            "RADIUS": p.order // 2,
            **constants,
        },
        context=context or {},
    )


def _untiled(p: Params) -> Launch:
    return _launch(p, lambda nz: (ceil_div(p.nx, p.wx), ceil_div(p.ny, p.wy), nz), {})


def _tile_loads(
    points: Sequence[Point], radius: int
) -> list[tuple[Point, list[tuple[Point, int, str]]]]:
    """What a tile loads, in ascending address order, each with the sums and weights it goes to."""
    uses = defaultdict(list)
    for point in points:
        uses[point].append((point, 0, "x"))
        for axis, shift in itertools.product(range(3), range(-radius, radius + 1)):
            if shift:
                x, y, z = (c + shift * (axis == a) for a, c in enumerate(point))
                uses[x, y, z].append((point, abs(shift), "xyz"[axis]))
    return sorted(uses.items(), key=lambda load: load[0][::-1])


def _tiled(p: Params, tx: int = 1, ty: int = 1, tz: int = 1, band: int = 0) -> Launch:
    require(tx * ty * tz <= 32, "a tile of more than 32 points does not fit in registers")
    across, down = ceil_div(p.nx, p.wx * tx), ceil_div(p.ny, p.wy * ty)

    def groups(nz: int) -> Point:
        if band:
            return across * band // (p.wy * ty), ceil_div(nz, tz), ceil_div(p.ny, band)
        return across, down, ceil_div(nz, tz)

    points = [(x, y, z) for z in range(tz) for y in range(ty) for x in range(tx)]
    return _launch(
        p,
        groups,
        {"TX": tx, "TY": ty, "TZ": tz},
        context={"points": points, "loads": _tile_loads(points, p.order // 2)},
    )


def _subdomain(p: Params) -> Launch:
    require(p.band >= p.wy * p.ty, "the band is narrower than a workgroup's rows")
    return _tiled(p, ty=p.ty, tz=p.tz, band=p.band)


def _along_x(p: Params, vector: int) -> dict[str, Any]:
    """For along_x.wgsl: the chunks to either side, and the points of a chunk moved by so many."""
    radius = p.order // 2
    side = ceil_div(radius, vector)

    def point(place: int) -> str:
        chunk, lane = divmod(side * vector + place, vector)
        return f"chunk{chunk}" if vector == 1 else f"chunk{chunk}.{'xyzw'[lane]}"

    shifts = range(-radius, radius + 1)
    shifted = {by: ", ".join(point(by + lane) for lane in range(vector)) for by in shifts}
    return {"side": side, "shifted": shifted}


def _sliding(p: Params, staged: bool = False) -> Launch:
    vector = math.gcd(p.width, p.nx)
    side = ceil_div(p.order // 2, vector)

    def groups(nz: int) -> Point:
        across = ceil_div(p.nx, p.wx * vector)
        return across, ceil_div(p.ny, p.wy * p.rows), ceil_div(nz - p.order, p.depth)

    tile = (p.wx + 2 * side) * (p.wy * p.rows + p.order)
    chunks, context = tile if staged else 0, _along_x(p, vector)
    return _launch(p, groups, {}, vector=vector, workgroup_chunks=chunks, context=context)


def _workgroup(p: Params, row: int) -> tuple[int, int]:
    """The one that was asked for, unless rows of so many chunks would leave much of it idle."""
    if saved_constants(p):
        return p.wx, p.wy
    pieces = ceil_div(row, p.wx)
    across = p.wx if 5 * row > 4 * pieces * p.wx else ceil_div(row, pieces)
    return across, max(p.wx * p.wy // across, ceil_div(32, across))


def _march(p: Params) -> Launch:
    saved = saved_constants(p)
    if saved.keys() >= {"VECTOR", "BLOCK_Z"} and "BLOCK_Y" not in saved:
        return _march_flat(p, saved["VECTOR"], saved["BLOCK_Z"])
    # Reading the border back, as the form by rows does at order 2, gains nothing in the cache.
    is_cached = p.order == 2 and p.nx * p.ny * p.nz <= _CACHED_POINTS
    if p.width == 1 or "BLOCK_Y" in saved or not (p.nx % 2 or is_cached):
        return _march_by_rows(p)
    if p.order == 8:
        return _march_flat(p, p.width, p.depth)
    # Order 2 has registers to spare for the widest loads, and little to gain from depth.
    is_wide = p.dtype == "f32" and p.nx >= 128 and not is_cached
    return _march_flat(p, 4 if is_wide else 2, min(p.depth, 2 if is_cached else 3))


def _march_flat(p: Params, vector: int, most_depth: int) -> Launch:
    chunks = Chunks(p.nx, p.ny, vector, p.order // 2)
    wx, wy = _workgroup(p, chunks.row)
    fitting = chunks.interior(min(map(len, grid(p).slabs))) // chunks.plane
    depth = max(1, min(most_depth, fitting))

    def groups(nz: int) -> Point:
        deep = ceil_div(chunks.interior(nz), chunks.plane * depth)
        return ceil_div(chunks.row, wx), ceil_div(chunks.plane, chunks.row * wy), deep

    constants = {"NX": p.nx, "NY": p.ny, "WX": wx, "WY": wy, "BLOCK_Z": depth}
    return _launch(p, groups, constants, vector=vector, context={"planes": chunks.planes(depth)})


def _march_by_rows(p: Params) -> Launch:
    vector = math.gcd(p.width, p.nx)
    if vector == p.nx:  # a row's two ends must be in different chunks
        vector //= 2
    wx, wy = _workgroup(p, p.nx // vector)
    rows = min(p.rows, p.ny - p.order)
    depth = min(p.depth, min(map(len, grid(p).slabs)) - p.order)

    def groups(nz: int) -> Point:
        across, down = ceil_div(p.nx, wx * vector), ceil_div(p.ny - p.order, wy * rows)
        return across, down, ceil_div(nz - p.order, depth)

    constants = {"NX": p.nx, "NY": p.ny, "WX": wx, "WY": wy, "BLOCK_Y": rows, "BLOCK_Z": depth}
    return _launch(p, groups, constants, vector=vector, context=_along_x(p, vector))


def _shape(wx: tuple[int, ...], wy: tuple[int, ...]) -> dict[str, Tuning]:
    return {
        "wx": Tuning((16, 32, 64, 128, 256), wx, "threads along x"),
        "wy": Tuning((1, 2, 4, 8, 16), wy, "threads along y"),
    }


def _factor(axis: str, *default: int) -> dict[str, Tuning]:
    return {f"t{axis}": Tuning((1, 2, 4, 8, 16), default, f"points per thread along {axis}")}


_ASCENDING = Tuning((0, 1), (1,), "1 loads in ascending address order, 0 stencil by stencil")


def _register_tiling(name: str, factors: dict[str, Tuning], doc: str) -> Variant:
    return Variant(
        name,
        shader("laplacian", "tiled"),
        lambda p: _tiled(p, **{factor: getattr(p, factor) for factor in factors}),
        _shape((64,), (4,)) | factors | {"ascending": _ASCENDING},
        doc,
        template=True,
    )


def _width(*default: int) -> dict[str, Tuning]:
    return {"width": Tuning((1, 2, 4), default, "points in a vector, where nx allows")}


_SLIDING = {
    **_shape((32,), (4,)),
    **_width(1, 4),
    "rows": Tuning((1, 2, 4), (1, 2), "vectors per thread, along y"),
    "depth": Tuning((4, 8, 16, 32, 64, 128), (8,), "planes that a workgroup walks"),
}


def experiments(study: Study) -> Iterator[Experiment]:
    factors = (2, 4) if study.quick else (1, 2, 4, 8, 16)
    tilings = [every(f"tile-{axis}", ascending=[1], **{f"t{axis}": factors}) for axis in "xyz"]
    for sizes in study.sizes(dtype="f32")[: 1 if study.quick else None]:
        yield Experiment(sizes, [study.defaults, *tilings])
        contenders = every("march", wy=[8]), every("tile-yz", ty=[2]), first("window", width=[4])
        yield from at_shapes(sizes, ["nx", "ny", "nz"], volumes(study, narrow=33), *contenders)
    # The largest plane is an eighth of a default array. In f32, a thread per point is too slow
    # to feel the cache.
    dtype = "f64" if study.adapter.f64 else "f32"
    widest = math.isqrt(study.array_bytes // 8 // element_bytes(dtype))
    rivals = first("untiled", wy=[2]), first("tile-yz,subdomain", ascending=[1])
    for eighths in (1, 2, 3, 4, 6, 8):
        side = widest * eighths // 8
        sizes = {"nx": side, "ny": side, "nz": 16, "dtype": dtype, "order": 2}
        yield Experiment(sizes, rivals, "sweep")


kernel = Kernel(
    name="laplacian",
    doc="Applies the 3-D Laplacian",
    note="Rates count each needed point read once, and each interior point written.",
    sizes={
        "nx": Size(_default_side, "points along x", minimum=3, maximum=65_535),
        "ny": Size(_default_side, "points along y", minimum=3, maximum=65_535),
        "nz": Size(_default_nz, "points along z", minimum=3, maximum=65_535),
        "dtype": DTYPE,
        "order": Size((2, 8), "2 is a stencil of 7 points, 8 of 25", choices=(2, 8)),
    },
    buffers=lambda p: grid(p).buffers(["u"], "f"),
    data=_data,
    work=lambda p: Work(bytes_moved((p.nx, p.ny, p.nz), p.order, element_bytes(p.dtype))),
    awkward=(
        {"nx": 3, "ny": 3, "nz": 3, "dtype": "f32", "order": 2},
        {"nx": 70, "ny": 11, "nz": 7, "dtype": "f64", "order": 2},
        {"nx": 129, "ny": 6, "nz": 7, "dtype": "f32", "order": 2},
        {"nx": 37, "ny": 13, "nz": 11, "dtype": "f32", "order": 8},
        {"nx": 20, "ny": 19, "nz": 21, "dtype": "f32", "order": 8},
    ),
    variants=(
        Variant(
            "untiled",
            shader("laplacian", "untiled"),
            _untiled,
            _shape((128, 256), (1, 2)),
            "a thread per point",
            template=True,
        ),
        _register_tiling("tile-x", _factor("x", 2, 4), "several points per thread along x"),
        _register_tiling("tile-y", _factor("y", 2, 4, 8), "several points per thread along y"),
        _register_tiling("tile-z", _factor("z", 2, 4, 8), "several points per thread along z"),
        _register_tiling(
            "tile-yz", _factor("y", 2, 4) | _factor("z", 2, 4), "tiles along y and z together"
        ),
        Variant(
            "window",
            shader("laplacian", "window"),
            _sliding,
            _SLIDING,
            "a sliding window of registers along z",
            template=True,
        ),
        Variant(
            "shared",
            shader("laplacian", "shared"),
            lambda p: _sliding(p, staged=True),
            _SLIDING,
            "that window, with an xy-tile in workgroup memory",
            template=True,
        ),
        Variant(
            "subdomain",
            shader("laplacian", "subdomain"),
            _subdomain,
            _shape((128,), (2, 4))
            | _factor("y", 2)
            | _factor("z", 2, 4)
            | {
                "band": Tuning(
                    (16, 32, 64, 128, 256, 512),
                    (256, 512),
                    "rows that go through all of z together",
                ),
                "prefetch": Tuning((0, 6), doc="planes ahead at which pages are touched"),
                "ascending": _ASCENDING,
            },
            "register tiles on a re-indexed grid, which keeps the live planes in cache",
            template=True,
        ),
        Variant(
            "march",
            shader("laplacian", "march"),
            _march,
            _shape((32,), (8, 4))
            | _width(2, 4)
            | {
                "rows": Tuning((1, 2, 3, 4), (1, 2), "vectors per thread, along y"),
                "depth": Tuning(range(1, 13), (4, 2, 6), "planes that a thread takes"),
            },
            "a window of registers with no loop, compiled for one size of plane",
            template=True,
        ),
    ),
    experiments=experiments,
)
