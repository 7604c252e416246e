"""Lays a shader's struct out as a numpy type, for declarations."""

from pathlib import Path
from typing import Any

import numpy as np

from portbench import wgsl
from portbench.errors import UsageError, unknown
from portbench.model.kernel import Shaders, shader_sources
from portbench.model.resources import whole_number
from portbench.plan.assembly import read_file, unmarked
from portbench.plan.jobs import reading_input
from portbench.wgsl import syntax, types


def struct_layout(
    shaders: Shaders, folder: Path, struct: str, length: int, preprocess: str | None
) -> np.dtype[Any]:
    texts = []
    sources = shader_sources(shaders, folder)
    for source in sources:
        if callable(source):
            raise UsageError("`layout` takes files or WGSL; call the function, and pass its text")
        texts.append(read_file(source, preprocess) if isinstance(source, Path) else source)
    is_one_file = len(sources) == 1 and isinstance(sources[0], Path)
    shader = unmarked("\n".join(texts), str(sources[0]) if is_one_file else "<shaders>")
    with reading_input(shader):
        module = wgsl.load(shader.wgsl)
        if not isinstance(found := module.meaning(struct), types.Struct):
            names = [n for n, each in module.pieces.items() if isinstance(each.node, syntax.Struct)]
            raise unknown("struct", struct, names or ["none, as the shader has none"])
        return wgsl.dtype_of(found, whole_number("`length`", length, 1))
