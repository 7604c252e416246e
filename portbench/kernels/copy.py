"""Copying an array: the ceiling for every kernel that is bound by memory."""

import functools
from collections.abc import Iterator

import numpy as np

from portbench.kernels._shapes import at_shapes, lengths
from portbench.kernels._shared import random_floats, shader, vector_of, workgroups
from portbench.model.experiments import Experiment, Study, every
from portbench.model.job import Copy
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


def _data(p: Params, rng: np.random.Generator) -> Iterator[Given | Expected]:
    for values in random_floats(rng, p.n):
        yield Given("src", values)
        yield Expected("dst", values)


def _launch(p: Params, width: int, elements: int = 1, **constants: bool) -> Launch:
    return Launch(
        Dispatch(fold(ceil_div(p.n, p.workgroup * width * elements)), (p.n,)),
        workgroup=p.workgroup,
        constants={"WIDTH": width, "Chunk": vector_of("f32", width), **constants},
    )


def _direct(name: str, width: int, doc: str) -> Variant:
    return Variant(
        name,
        shader("copy", "direct"),
        functools.partial(_launch, width=width),
        {"workgroup": workgroups(128, 256, 512)},
        doc,
        template=True,
    )


_ELEMENTS = Tuning(range(1, 17), (3, 4, 16), "loads per thread; 16 floats are a cache line")


def experiments(study: Study) -> Iterator[Experiment]:
    (sizes,) = study.sizes()
    yield Experiment(sizes, [study.defaults, every("vec4", workgroup=[256])])
    yield from at_shapes(
        sizes, ["n"], lengths(study), every("vec4"), every("interleaved", width=[4])
    )
    for n in study.doublings(256, sizes["n"]):
        yield Experiment({"n": n}, [every("scalar,vec4,api", workgroup=[256])], "sweep")


kernel = Kernel(
    name="copy",
    doc="Copies an array of f32",
    sizes={"n": Size(lambda p, array_bytes: array_bytes // 4, "elements")},
    buffers=lambda p: {"src": Input("f32", p.n, align=4), "dst": Output("f32", p.n, align=4)},
    data=_data,
    work=lambda p: Work(8 * p.n),
    awkward=({"n": 1}, {"n": 4099}, {"n": 8192}),
    variants=(
        _direct("scalar", 1, "one element per thread"),
        _direct("vec2", 2, "one vec2 per thread"),
        _direct("vec4", 4, "one vec4 per thread"),
        Variant(
            "streaming",
            shader("copy", "batch"),
            lambda p: _launch(p, 1, p.elements, INTERLEAVED=False),
            {"workgroup": workgroups(256), "elements": _ELEMENTS},
            "consecutive elements per thread",
            template=True,
        ),
        Variant(
            "interleaved",
            shader("copy", "batch"),
            lambda p: _launch(p, p.width, p.elements, INTERLEAVED=True),
            {
                "workgroup": workgroups(256),
                "elements": _ELEMENTS,
                "width": Tuning((1, 2, 4), (1, 4), "floats in a load"),
            },
            "the same count per thread, interleaved so that it coalesces",
            template=True,
        ),
        Variant(
            "api",
            (),
            lambda p: Launch([Copy("src", "dst", 4 * p.n)]),
            doc="the API's buffer copy",
        ),
    ),
    experiments=experiments,
)
