"""Turns the runtime and each shader into machine code, once, with wasmtime.

Closures over numpy arrays of lanes are hundreds of times slower, since hostile orders keep
subgroups from sharing an array. wasmtime needs no C compiler, and a fault in generated code cannot
leave its memory.
"""

import functools
from typing import NamedTuple

import wasmtime

from portbench.emulator.compiler.program import Program, compile_entry
from portbench.emulator.runtime import (
    atomics,
    banks,
    cells,
    checks,
    combining,
    counting,
    elementary,
    floats,
    functions,
    hooks,
    integers,
    loops,
    marks,
    memory,
    races,
    reasons,
    scheduler,
    sectors,
    subgroups,
    tallies,
    textures,
)
from portbench.emulator.translation import translated

_RUNTIME = (
    *(atomics, cells, combining, elementary, floats, functions, hooks, integers, loops),
    *(marks, memory, races, reasons, scheduler, subgroups, textures),
)
_FOR_COUNTING = (banks, counting, sectors, tallies)


class CompiledShader(NamedTuple):
    program: Program
    module: wasmtime.Module


@functools.cache
def engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.memory_may_move = False  # the host keeps views of it
    return wasmtime.Engine(config)


@functools.cache
def runtime(is_counting: bool = False) -> wasmtime.Module:
    """It imports the memory, and a table that holds the shader to run."""
    analysis, more = (counting, _FOR_COUNTING) if is_counting else (checks, ())
    head = '(module (import "" "" (memory 1)) (import "" "" (table 1 funcref))'
    bodies = (
        text for module in (*_RUNTIME, checks, *more) for text in translated(module, [analysis])
    )
    return wasmtime.Module(engine(), "\n".join([head, *bodies, ")"]))


def compiled(source: str, entry: str, is_counting: bool = False) -> CompiledShader:
    """Raises ShaderError."""
    return _compiled(source, entry, is_counting)


@functools.lru_cache(maxsize=128)
def _compiled(source: str, entry: str, is_counting: bool) -> CompiledShader:
    program, text = compile_entry(source, entry, is_counting)
    return CompiledShader(program, wasmtime.Module(engine(), text))
