"""The sum of an array, in as many passes as it takes to reach one number."""

from collections.abc import Iterator

import numpy as np

from portbench.kernels._shapes import at_shapes, lengths
from portbench.kernels._shared import (
    PIECE_ELEMENTS,
    in_pieces,
    shader,
    small_integers,
    vector_of,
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
from portbench.model.resources import Input, Output, Scratch
from portbench.model.values import Work


def _data(p: Params, rng: np.random.Generator) -> Iterator[Given | Expected]:
    total = 0
    for values in in_pieces(
        lambda span, rng: small_integers(rng, len(span)), p.n, PIECE_ELEMENTS, rng
    ):
        total += int(values.sum())
        yield Given("src", values)
    yield Expected("dst", [total])


def _launch(p: Params, loads: int, width: int, workgroup_floats: int) -> Launch:
    steps = []
    scratch: dict[str, Scratch] = {}
    source, count = "src", p.n
    while source != "dst":
        sums = ceil_div(count, p.workgroup * loads * width)
        sums = min(sums, getattr(p, "groups", 0) or sums)
        target = "dst" if sums == 1 else f"sums{len(scratch)}"
        if sums > 1:
            scratch[target] = Scratch("f32", sums, align=4)
        steps.append(Dispatch(fold(sums), (count, sums), bind={"src": source, "dst": target}))
        source, count = target, sums
    return Launch(
        steps,
        workgroup=p.workgroup,
        workgroup_bytes=4 * workgroup_floats,
        constants={"LOADS": loads, "WIDTH": width, "Chunk": vector_of("f32", width)},
        scratch=scratch,
    )


_TUNING = {
    "workgroup": workgroups(256, 1024),
    "loads": Tuning((1, 2, 4, 8, 16, 32), (4, 8), "loads per thread"),
    "groups": Tuning((0, 1024, 2048, 4096), (0,), "most workgroups in a pass; 0 for no bound"),
    "width": Tuning((1, 4), (4,), "floats in a load"),
}


def _by_subgroups(name: str, doc: str) -> Variant:
    return Variant(
        name,
        shader("reduce", name),
        lambda p: _launch(p, p.loads, p.width, p.workgroup // 4),
        _TUNING,
        doc,
        template=True,
    )


def experiments(study: Study) -> Iterator[Experiment]:
    (sizes,) = study.sizes()
    yield Experiment(sizes, [study.defaults])
    yield from at_shapes(sizes, ["n"], lengths(study), every("wide-tree,shuffle,subgroup-add"))


kernel = Kernel(
    name="reduce",
    doc="Sums an array of f32",
    sizes={"n": Size(lambda p, array_bytes: array_bytes // 4, "elements")},
    buffers=lambda p: {"src": Input("f32", p.n, align=4), "dst": Output("f32", 1)},
    data=_data,
    work=lambda p: Work(4 * p.n + 4),
    awkward=({"n": 1}, {"n": 1021}, {"n": 40_009}),
    variants=(
        Variant(
            "tree",
            shader("reduce", "tree"),
            lambda p: _launch(p, 2, 1, p.workgroup),
            {"workgroup": workgroups(128, 256)},
            "a tree in workgroup memory, with two loads per thread",
            template=True,
        ),
        Variant(
            "wide-tree",
            shader("reduce", "tree"),
            lambda p: _launch(p, p.loads, p.width, p.workgroup),
            _TUNING,
            "the same tree, after many wide loads per thread",
            template=True,
        ),
        _by_subgroups("shuffle", "shuffle-down within subgroups, then across them"),
        _by_subgroups("subgroup-add", "subgroupAdd within subgroups, then across them"),
    ),
    experiments=experiments,
)
