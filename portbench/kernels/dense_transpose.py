"""The transpose of a dense f32 matrix."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from portbench.errors import require
from portbench.kernels._shapes import at_shapes, planes
from portbench.kernels._shared import (
    PIECE_ELEMENTS,
    random_floats,
    saved_constants,
    shader,
    workgroups,
)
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
from portbench.model.resources import Input, Output
from portbench.model.streaming import ahead
from portbench.model.values import Work

_FOLDER = "dense-transpose"
_SHORT_SIDE = 128  # up to here, one or two tiles are cut to span it exactly
_SECTOR = 8  # floats in a sector of the cache


def _data(p: Params, rng: np.random.Generator) -> Iterator[Given | Expected]:
    matrix = np.empty(p.height * p.width, np.float32)
    start = 0
    for values in random_floats(rng, matrix.size):
        matrix[start : start + values.size] = values
        start += values.size
        yield Given("src", values)

    step = max(16, PIECE_ELEMENTS // p.height)  # at least a cache line of each row

    def turned(first_column: int) -> NDArray[np.float32]:
        strip = matrix.reshape(p.height, p.width)[:, first_column : first_column + step].copy()
        return np.ascontiguousarray(strip.T)

    for rows in ahead(turned, range(0, p.width, step)):
        yield Expected("dst", rows)


def _default_height(p: Params, array_bytes: int) -> int:
    side = math.isqrt(array_bytes // 4)
    return min(side, max(1, side * side // getattr(p, "width", side)))


def _launch(
    p: Params,
    tile: tuple[int, int],
    workgroup: tuple[int, ...],
    *,
    tiles_per_group: int = 1,
    lead: int = 0,
    workgroup_bytes: int = 0,
    min_lanes: int = 0,
    **constants: int | str,
) -> Launch:
    require(32 <= math.prod(workgroup) <= 1024, "a workgroup has 32 to 1024 threads")
    tiles = ceil_div(p.width, tile[0]) * ceil_div(p.height + lead, tile[1])
    require(tiles * tile[0] < 2**32 or not min_lanes, "needs more than 2^32 threads")
    return Launch(
        Dispatch(fold(ceil_div(tiles, tiles_per_group)), (p.height, p.width)),
        workgroup=workgroup,
        workgroup_bytes=workgroup_bytes,
        min_lanes=min_lanes,
        constants={"Chunk": "f32", **constants},
    )


def _tiled(p: Params, padding: int, rows: int) -> Launch:
    require(rows <= p.tile, f"a tile of {p.tile} has fewer than {rows} rows")
    return _launch(
        p,
        (p.tile, p.tile),
        (p.tile, p.tile // rows),
        workgroup_bytes=4 * p.tile * (p.tile + padding),
        PADDING=padding,
        ROWS=rows,
    )


def _chunk(p: Params) -> str:
    return "vec4f" if p.height % 4 == 0 and p.width % 4 == 0 else "f32"


def _staged(p: Params, wx: int, wy: int, down: int) -> Launch:
    return _launch(
        p,
        (4 * wx, 4 * wy),
        (wx * wy,),
        workgroup_bytes=64 * wx * (wy + 1),
        Chunk=_chunk(p),
        WX=wx,
        WY=wy,
        DOWN=down,
    )


def _shuffled(p: Params) -> Launch:
    tiles = p.workgroup // p.lanes
    return _launch(p, (p.lanes, p.lanes), (p.workgroup,), tiles_per_group=tiles, min_lanes=p.lanes)


def _fitted(p: Params) -> Launch:
    cells, short = p.workgroup * p.elements, min(p.height, p.width)
    saved = saved_constants(p)
    if short > _SHORT_SIDE and _chunk(p) == "vec4f" and "TILE_HEIGHT" not in saved:
        return _staged(p, 16, min(max(cells // 256, 2), 8), down=1)
    is_narrow = p.width == short <= _SHORT_SIDE
    if short <= _SHORT_SIDE:
        across = ceil_div(short, ceil_div(short, _SHORT_SIDE // 2))
        along = cells // across // 32 * 32 or max(8, cells // across // 8 * 8)
        height, width = (along, across) if is_narrow else (across, along)
    else:
        height, width = cells // 32, 32
    is_ragged = p.height % _SECTOR and p.height > _SHORT_SIDE
    lead = saved.get("LEAD", 0) if saved else _SECTOR if is_ragged else 0
    return _launch(
        p,
        (width, height),
        (p.workgroup,),
        lead=lead,
        workgroup_bytes=4 * (min(lead + height, width) | 1) * max(lead + height, width),
        LEAD=lead,
        TILE_HEIGHT=height,
        TILE_WIDTH=width,
        DOWN=int(not is_narrow),
    )


_DOWN = Tuning((0, 1), doc="1 walks the tiles down the source, 0 across it")
_SIDES = (4, 8, 16, 32, 64)


def _shape(wx: tuple[int, ...], wy: tuple[int, ...]) -> dict[str, Tuning]:
    return {
        "wx": Tuning(_SIDES, wx, "threads across the source"),
        "wy": Tuning(_SIDES, wy, "threads down the source"),
        "down": _DOWN,
    }


_TILE_SHADER = shader(_FOLDER, "tile")
_TILE_TUNING = {"tile": Tuning((8, 16, 32), (16, 32), "side of a tile"), "down": _DOWN}


def experiments(study: Study) -> Iterator[Experiment]:
    (sizes,) = study.sizes()
    yield Experiment(sizes, [study.defaults])
    contenders = every("rows,staged,shuffle", down=[1]), every("fitted")
    yield from at_shapes(sizes, ["height", "width"], planes(study, narrow=3), *contenders)


kernel = Kernel(
    name="dense-transpose",
    doc="Transposes a matrix of f32",
    sizes={
        "height": Size(_default_height, "rows of the source"),
        "width": Size(
            lambda p, array_bytes: _default_height(Params(width=p.height), array_bytes),
            "columns of the source",
        ),
    },
    buffers=lambda p: {
        "src": Input("f32", p.height * p.width),
        "dst": Output("f32", p.height * p.width),
    },
    data=_data,
    work=lambda p: Work(8 * p.height * p.width),
    awkward=(
        {"height": 1, "width": 1},
        {"height": 67, "width": 131},
        {"height": 132, "width": 136},
        {"height": 133, "width": 35},
        {"height": 3, "width": 2051},
    ),
    variants=(
        Variant(
            "naive",
            shader(_FOLDER, "naive"),
            lambda p: _launch(p, (p.wx, p.wy), (p.wx, p.wy)),
            _shape((8, 16), (32,)),
            "one element per thread",
            template=True,
        ),
        Variant(
            "tile",
            _TILE_SHADER,
            lambda p: _tiled(p, padding=0, rows=1),
            _TILE_TUNING,
            "a tile in workgroup memory",
            template=True,
        ),
        Variant(
            "padded",
            _TILE_SHADER,
            lambda p: _tiled(p, padding=1, rows=1),
            _TILE_TUNING,
            "the tile, padded against bank conflicts",
            template=True,
        ),
        Variant(
            "rows",
            _TILE_SHADER,
            lambda p: _tiled(p, padding=1, rows=p.rows),
            {
                "tile": Tuning((16, 32, 64), (32, 64), "side of a tile"),
                "rows": Tuning((2, 4, 8, 16, 32), (4, 8), "elements per thread"),
                "down": _DOWN,
            },
            "the padded tile, with several rows per thread",
            template=True,
        ),
        Variant(
            "register",
            shader(_FOLDER, "register"),
            lambda p: _launch(p, (4 * p.wx, 4 * p.wy), (p.wx, p.wy), Chunk=_chunk(p)),
            _shape((16,), (16,)),
            "4x4 blocks in registers",
            template=True,
        ),
        Variant(
            "staged",
            shader(_FOLDER, "staged"),
            lambda p: _staged(p, p.wx, p.wy, p.down),
            _shape((16,), (4, 8)),
            "4x4 blocks that change hands in workgroup memory",
            template=True,
        ),
        Variant(
            "shuffle",
            shader(_FOLDER, "shuffle"),
            _shuffled,
            {
                "workgroup": workgroups(128),
                "lanes": Tuning((4, 8, 16, 32), doc="side of a tile, and lanes that share it"),
                "down": Tuning(_DOWN.space, (1,), _DOWN.doc),
            },
            "a tile turned by subgroup shuffles",
            template=True,
        ),
        Variant(
            "fitted",
            shader(_FOLDER, "fitted"),
            _fitted,
            {
                "workgroup": Tuning((64, 128, 256, 512), (256,), "threads in a workgroup"),
                "elements": Tuning((2, 4, 8, 16), (8, 4, 16), "elements per thread to aim for"),
            },
            "a tile in workgroup memory, cut by rule to suit the shape",
            template=True,
        ),
    ),
    experiments=experiments,
)
