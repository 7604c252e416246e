"""The inclusive prefix sum of u32."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from portbench.kernels._shapes import at_shapes, lengths
from portbench.kernels._shared import PIECE_ELEMENTS, in_pieces, saved_constants, shader, workgroups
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
from portbench.model.resources import Carried, Input, Output, Scratch
from portbench.model.values import Work

Words = NDArray[np.uint32]


def _data(p: Params, rng: np.random.Generator) -> Iterator[Given | Expected]:
    def piece(span: range, rng: np.random.Generator) -> tuple[Words, Words]:
        values = rng.integers(0, 2**32, len(span), np.uint32)
        return values, np.cumsum(values, dtype=np.uint32)

    before = np.uint32(0)
    for values, sums in in_pieces(piece, p.n, PIECE_ELEMENTS, rng):
        sums += before
        before = sums[-1]
        yield Given("src", values)
        yield Expected("dst", sums)


def _tiles(p: Params, count: int) -> int:
    return ceil_div(count, 4 * p.loads * p.workgroup)


def _reduce_then_scan(p: Params, workgroup_words: int) -> Launch:
    """Goes down through the totals of tiles until one tile holds them all, and back up."""
    down: list[Dispatch] = []
    up: list[Dispatch] = []
    scratch: dict[str, Scratch] = {}
    count, arrays = p.n, {"src": "src", "dst": "dst"}
    while True:
        tiles = _tiles(p, count)
        grid, uniforms = fold(tiles), (count, tiles)
        totals, scanned = f"totals{len(down)}", f"scanned{len(down)}"
        scratch[scanned] = Scratch("u32", tiles, align=4)
        up.insert(0, Dispatch(grid, uniforms, bind=arrays | {"totals": scanned}))
        if tiles == 1:
            break
        scratch[totals] = Scratch("u32", tiles, align=4)
        down.append(Dispatch(grid, uniforms, entry="reduce", bind=arrays | {"totals": totals}))
        count, arrays = tiles, {"src": totals, "dst": scanned}
    return Launch(
        down + up, workgroup=p.workgroup, workgroup_bytes=4 * workgroup_words, scratch=scratch
    )


def _without_subgroups(p: Params) -> Launch:
    padded_sums = (p.loads + 1) * p.workgroup * 33 // 32
    return _reduce_then_scan(p, padded_sums + p.workgroup // 16)


def _look_back(p: Params) -> Launch:
    tiles = _tiles(p, p.n)
    scan = Dispatch(fold(tiles), (p.n, tiles))
    if (saved := saved_constants(p)) and "EPOCH_STEP" not in saved:  # then `clear` runs first
        clear = Dispatch(fold(ceil_div(tiles, p.workgroup)), (p.n, tiles), entry="clear")
        return Launch([clear, scan], scratch={"published": Scratch("u32", 2 * tiles)})
    return Launch(
        scan,
        workgroup=p.workgroup,
        workgroup_bytes=4 * (p.workgroup // 4 + 6),
        scratch={"published": Carried("u32", 2 * tiles)},
    )


def _tuning(*loads: int) -> dict[str, Tuning]:
    return {
        "workgroup": workgroups(256, 128),
        "loads": Tuning((1, 2, 4, 8, 16), loads, "quads that each thread holds"),
    }


_PATIENCE = Tuning((1, 8, 64, 512), (64,), "polls of a tile before it counts as late")


def experiments(study: Study) -> Iterator[Experiment]:
    (sizes,) = study.sizes()
    yield Experiment(sizes, [study.defaults])
    yield from at_shapes(sizes, ["n"], lengths(study), every())


kernel = Kernel(
    name="scan",
    doc="Takes the inclusive prefix sum of u32",
    note="Rates count each element read once and written once, however often a variant reads it.",
    sizes={"n": Size(lambda p, array_bytes: array_bytes // 4, "elements")},
    buffers=lambda p: {"src": Input("u32", p.n, align=4), "dst": Output("u32", p.n, align=4)},
    data=_data,
    work=lambda p: Work(8 * p.n),
    awkward=({"n": 1}, {"n": 4099}, {"n": 70_002}),
    variants=(
        Variant(
            "reduce-then-scan",
            shader("scan", "reduce-then-scan"),
            _without_subgroups,
            _tuning(2, 4),
            "sums the tiles, scans the sums, then scans the tiles; no subgroups",
            template=True,
        ),
        Variant(
            "subgroups",
            shader("scan", "reduce-then-scan-subgroups"),
            lambda p: _reduce_then_scan(p, p.workgroup // 4),
            _tuning(2, 4),
            "the same, with subgroups",
            template=True,
        ),
        Variant(
            "look-back",
            shader("scan", "look-back"),
            _look_back,
            _tuning(4, 8) | {"patience": _PATIENCE},
            "one pass, with a bounded wait for earlier tiles",
            template=True,
        ),
    ),
    experiments=experiments,
)
