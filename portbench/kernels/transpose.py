"""The bit-matrix transpose: five ways for lanes to trade the rows of a 32x32 bit matrix."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from portbench.errors import require
from portbench.kernels._shapes import at_shapes, lengths
from portbench.kernels._shared import (
    PIECE_ELEMENTS,
    WORKGROUPS,
    in_pieces,
    shader,
    vector_of,
    workgroups,
)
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
from portbench.model.resources import Input, Output
from portbench.model.values import Work

Words = NDArray[np.uint32]

SALT = 0x9E3779B9
MATRIX_BYTES = 128
LOW_COLUMNS = {distance: 0xFFFFFFFF // (2**distance + 1) for distance in (16, 8, 4, 2, 1)}


def transposed(matrices: Words, block: int) -> Words:
    """Transposes each block of each matrix in place, by swaps at halving distances."""
    rows = matrices.T.copy()  # row i of every matrix side by side, for long vector loops
    for distance in (d for d in LOW_COLUMNS if d < block):
        pairs = rows.reshape(-1, 2, distance, len(matrices))
        upper, lower = pairs[:, 0], pairs[:, 1]
        differing = ((upper >> distance) ^ lower) & LOW_COLUMNS[distance]
        lower ^= differing
        upper ^= differing << distance
    return np.ascontiguousarray(rows.T)


def salt_residue(block: int, repeats: int) -> Words:
    """What the repeats make of a zero matrix. The map is affine, so every matrix gains this."""
    salts = np.arange(repeats, dtype=np.uint32) * np.uint32(SALT)
    turned_odd_times, turned_even_times = np.zeros((2, 1, 32), np.uint32)
    turned_odd_times[0, 0] = np.bitwise_xor.reduce(salts[::-1][0::2])
    turned_even_times[0, 0] = np.bitwise_xor.reduce(salts[::-1][1::2])
    residue: Words = transposed(turned_odd_times, block) ^ turned_even_times
    return residue


def _data(p: Params, rng: np.random.Generator) -> Iterator[Given | Expected]:
    residue = salt_residue(p.block, p.repeats)

    def piece(span: range, rng: np.random.Generator) -> tuple[Given, Expected]:
        matrices = rng.integers(0, 2**32, (len(span), 32), np.uint32)
        turned = transposed(matrices, p.block) if p.repeats % 2 else matrices
        return Given("src", matrices), Expected("dst", turned ^ residue)

    for pair in in_pieces(piece, p.matrices, PIECE_ELEMENTS // 32, rng):
        yield from pair


def _work(p: Params) -> Work:
    if p.repeats == 1:
        return Work(2 * MATRIX_BYTES * p.matrices)
    return Work(p.matrices * p.repeats, "transposes")


def _default_matrices(p: Params, array_bytes: int) -> int:
    """Streaming needs more data than the cache holds; repeats need only enough to fill the chip."""
    streamed = array_bytes // MATRIX_BYTES
    return streamed if p.repeats == 1 else max(1, streamed // min(p.repeats, 32))


def _launch(
    p: Params,
    rows: int,
    *,
    min_lanes: int = 0,
    posts_rows: bool = False,
    chunk: int | None = None,
) -> Launch:
    total_rows = 32 * p.matrices
    return Launch(
        Dispatch(
            fold(ceil_div(total_rows, p.workgroup * rows)),
            (total_rows,) if hasattr(p, "SHIP") else (total_rows, p.repeats, *LOW_COLUMNS.values()),
        ),
        workgroup=p.workgroup,
        workgroup_bytes=2 * 4 * rows * p.workgroup if posts_rows else 0,
        min_lanes=min_lanes,
        pilot=p.repeats > 1,
        constants={
            "ROWS": rows,
            "BLOCK": p.block,
            "Chunk": vector_of("u32", chunk or min(rows, 4)),
        },
    )


def _lanes(p: Params, at_least: int = 2) -> int:
    """How many lanes share a block."""
    require(
        p.rows * at_least <= p.block,
        f"at {p.rows} rows a lane, fewer than {at_least} lanes share a block of {p.block}",
    )
    return int(p.block // p.rows)


def _threadgroup(p: Params) -> Launch:
    _lanes(p)
    return _launch(p, p.rows, posts_rows=True)


def _hybrid(p: Params) -> Launch:
    lanes = _lanes(p, at_least=4)  # one stage of each kind
    require(lanes >> p.split >= 2, f"split={p.split} leaves no stage to shuffle")
    return _launch(p, p.rows, min_lanes=lanes >> p.split if p.split else 2, posts_rows=True)


_WORKGROUP = workgroups(128, 256)
_ROWS = Tuning((1, 2, 4, 8, 16), doc="rows that each lane holds")


def experiments(study: Study) -> Iterator[Experiment]:
    usual = [128]  # invocations in a workgroup
    (chained,) = study.sizes(repeats=101 if study.adapter.software else 1001, block=32)
    # Enough that a workgroup of `register` is not mostly idle.
    chained["matrices"] = max(int(chained["matrices"]), 256)
    (streaming,) = study.sizes(repeats=1, block=32)
    if study.quick:
        tuned = every(workgroup=usual, branch=[0])
        by_workgroup = [first(workgroup=[size]) for size in (32, 256)]
    else:
        tuned = every()
        by_workgroup = [every(workgroup=WORKGROUPS), every("threadgroup", dims=[2], rows=[1])]
    yield Experiment(
        chained,
        [
            tuned,
            *by_workgroup,
            every("hybrid", workgroup=usual, rows=[1], split=[1, 2, 3, 4]),
            first("ballot", workgroup=usual, branch=[1]),
            first(checks=study.all_checks, workgroup=usual),
        ],
    )
    yield Experiment(chained | {"block": 8}, [tuned])
    yield Experiment(streaming, [tuned])
    contenders = every("shuffle", rows=[4, 8, 16]), every("register")
    counts = [(words // 32 | 1,) for (words,) in lengths(study)]
    yield from at_shapes(streaming, ["matrices"], counts, every("shuffle,register"))
    # Chained work hardly touches memory, so the cache makes no other kind of shape.
    odd = [(int(chained["matrices"]) * 3 // 2 + 1,)]
    yield from at_shapes(chained, ["matrices"], odd, *contenders)
    both_checks = first(checks=("all", "none"), workgroup=usual)
    yield Experiment(chained, [both_checks], "control", foldable())
    for matrices in study.doublings(4, chained["matrices"]):
        exchanges = first("threadgroup,shuffle,hybrid,ballot", workgroup=usual)
        yield Experiment(chained | {"matrices": matrices}, [exchanges], "sweep")


def foldable() -> Kernel:
    """The study's control: a transpose whose repeats a compiler may fold. It is never ranked."""

    def folding(chained: Variant) -> Variant:
        def launch(p: Params) -> Launch:
            return dataclasses.replace(chained.launch(p), context={"FOLDABLE": True})

        return Variant(chained.name, chained.shaders, launch, chained.tuning, template=True)

    return dataclasses.replace(
        kernel,
        name="transpose-foldable",
        data=lambda p, rng: kernel.data(Params(**vars(p) | {"repeats": 1}), rng),
        variants=[folding(v) for v in kernel.variants if v.name in ("shuffle", "register")],
    )


kernel = Kernel(
    name="transpose",
    doc="Transposes 32x32 bit matrices",
    sizes={
        "repeats": Size(
            (1, 1001), "transposes chained inside the kernel", maximum=10**6, shipped=1
        ),
        "block": Size(32, "8 transposes sixteen 8x8 blocks in place", choices=(32, 8)),
        "matrices": Size(_default_matrices, "matrices of 32 words", maximum=2**25),
    },
    buffers=lambda p: {
        "src": Input("u32", 32 * p.matrices),
        "dst": Output("u32", 32 * p.matrices),
    },
    data=_data,
    work=_work,
    level="rows",
    awkward=(
        {"matrices": 1, "block": 32, "repeats": 1},
        {"matrices": 67, "block": 32, "repeats": 3},
        {"matrices": 37, "block": 8, "repeats": 2},
    ),
    variants=(
        Variant(
            "threadgroup",
            shader("transpose", "threadgroup"),
            _threadgroup,
            {
                "workgroup": _WORKGROUP,
                "rows": _ROWS,
                "dims": Tuning((1, 2), (1,), "dimensions of the workgroup"),
            },
            "workgroup memory and barriers",
            template=True,
        ),
        Variant(
            "shuffle",
            shader("transpose", "shuffle"),
            lambda p: _launch(p, p.rows, min_lanes=_lanes(p)),
            {"workgroup": _WORKGROUP, "rows": _ROWS},
            "subgroup XOR shuffles",
            template=True,
        ),
        Variant(
            "hybrid",
            shader("transpose", "hybrid"),
            _hybrid,
            {
                "workgroup": _WORKGROUP,
                "rows": _ROWS,
                "split": Tuning(
                    (0, 1, 2, 3, 4), (0,), "stages through memory; 0 adapts to the subgroup size"
                ),
            },
            "workgroup memory for the long distances, shuffles for the short",
            template=True,
        ),
        Variant(
            "ballot",
            shader("transpose", "ballot"),
            lambda p: _launch(p, p.rows, min_lanes=_lanes(p), chunk=1),
            {
                "workgroup": workgroups(128),
                "rows": Tuning(_ROWS.space, (1, 2, 4, 8), _ROWS.doc),
                "branch": Tuning((0, 1), doc="1 hands a column over in a branch, 0 with select"),
            },
            "one ballot per bit position",
            template=True,
        ),
        Variant(
            "register",
            shader("transpose", "register"),
            lambda p: _launch(p, rows=32),
            {"workgroup": workgroups(64, 32, 128, 256)},
            "no exchange: each lane holds a whole matrix",
            template=True,
        ),
    ),
    experiments=experiments,
)
