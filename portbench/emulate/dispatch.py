"""Runs one dispatch, and reads from a module what its entry point needs."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from portbench import wgsl
from portbench.emulate import types
from portbench.emulate.expressions import Evaluator
from portbench.emulate.faults import Stop, Unsupported
from portbench.emulate.lanes import Lanes
from portbench.emulate.module import Module, load_module
from portbench.emulate.parse import Node, attributes
from portbench.emulate.statements import Interpreter, Steps
from portbench.emulate.values import Data
from portbench.job import Pass, pad_uniforms

_LANES_PER_BATCH = 8192
_WORKGROUP_WORDS_PER_BATCH = 2**20


class Needs(NamedTuple):
    workgroup: tuple[int, ...]
    workgroup_bytes: int


def needs(source: str, entry: str) -> Needs:
    module, lanes = load_module(source), Lanes()
    function = _entry_point(module, entry)
    lanes.line = function.meta.line
    evaluator = Evaluator(module, lanes, {})
    with _blaming_the_emulator(lanes):
        extents = map(evaluator.integer, attributes(function.children[0])["workgroup_size"])
        used = (module.declarations[name] for name in module.reachable(entry))
        words = sum(
            types.size(evaluator.evaluate(node.children[2]))
            for node in used
            if node.data == "var" and node.children[0].children[0].children[0] == "workgroup"
        )
        return Needs((*extents, 1, 1)[:3], 4 * words)


def run_pass(
    source: str,
    step: Pass,
    buffers: Mapping[str, Data],
    subgroup_size: int,
    permuted: bool,
    steps: Steps,
) -> dict[str, int]:
    """Changes the buffers in place. Returns what looked suspicious, with its line."""
    module = load_module(source)
    workgroup, workgroup_bytes = needs(source, step.entry)
    uniforms = np.frombuffer(pad_uniforms(step.uniforms), np.uint32)
    bound = {
        str(variable.buffer): buffers[binding.buffer] if binding.buffer else uniforms
        for variable, binding in zip(wgsl.resources(source), step.bindings, strict=True)
    }
    batch = max(
        1,
        min(
            _LANES_PER_BATCH // max(math.prod(workgroup), subgroup_size),
            4 * _WORKGROUP_WORDS_PER_BATCH // max(workgroup_bytes, 1),
        ),
    )
    groups = range(math.prod(step.groups))
    suspicions: dict[str, int] = {}
    for first in groups[::batch]:
        lanes = Lanes(
            groups[first : first + batch], step.groups, workgroup, subgroup_size, permuted
        )
        with _blaming_the_emulator(lanes):
            Interpreter(module, lanes, bound, steps).run_entry(module.declarations[step.entry])
        suspicions = lanes.suspicions | suspicions
    return suspicions


def _entry_point(module: Module, entry: str) -> Node:
    function = module.declarations.get(entry)
    if function is None or function.data != "function":
        raise Unsupported(f"a module with no entry point `{entry}`")
    return function


@contextlib.contextmanager
def _blaming_the_emulator(lanes: Lanes) -> Iterator[None]:
    """The interpreter checks no types. What it trips over is invalid WGSL or a gap of its own."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Stop as stop:
        stop.line = stop.line or lanes.line
        raise
    except RecursionError:
        raise Unsupported("recursion, or an expression this deep", lanes.line) from None
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise Unsupported(f"this statement ({error})", lanes.line) from error
