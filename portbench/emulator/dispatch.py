"""Runs one dispatch, and reads from a module what its entry point needs."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from portbench.emulator import types
from portbench.emulator.expressions import Evaluator
from portbench.emulator.faults import Stop, Unsupported
from portbench.emulator.lanes import DIRT, Lanes
from portbench.emulator.module import Module, load_module
from portbench.emulator.parse import Node, attributes
from portbench.emulator.statements import Interpreter, Steps
from portbench.emulator.values import Data
from portbench.model.job import Pass

_LANES_PER_BATCH = 8192
_WORKGROUP_WORDS_PER_BATCH = 2**20


class Needs(NamedTuple):
    workgroup: tuple[int, ...]
    workgroup_bytes: int


class Driver(NamedTuple):
    """The choices that WGSL leaves to a driver."""

    subgroup_size: int
    permuted: bool = False
    dirt: int = DIRT[0]


def needs(source: str, entry: str) -> Needs:
    with _inspecting(source, entry) as evaluator:
        function = evaluator.module.declarations[entry]
        extents = map(evaluator.integer, attributes(function.children[0])["workgroup_size"])
        words = sum(map(types.size, _variables(evaluator, entry, "workgroup").values()))
        return Needs((*extents, 1, 1)[:3], 4 * words)


def _variables(evaluator: Evaluator, entry: str, space: str) -> dict[str, types.Type]:
    used = {name: evaluator.module.declarations[name] for name in evaluator.module.reachable(entry)}
    return {
        name: evaluator.evaluate(node.children[2])
        for name, node in used.items()
        if node.data == "var" and node.children[0].children[0].children[0] == space
    }


@contextlib.contextmanager
def _inspecting(source: str, entry: str) -> Iterator[Evaluator]:
    module, lanes = load_module(source), Lanes()
    lanes.line = _entry_point(module, entry).meta.line
    with _blaming_the_emulator(lanes):
        yield Evaluator(module, lanes, {})


def run_pass(
    source: str,
    step: Pass,
    buffers: Mapping[str, Data],
    driver: Driver,
    steps: Steps,
) -> dict[str, int]:
    """Changes the buffers in place. Returns what looked suspicious, with its line."""
    module = load_module(source)
    module.refuse_the_unknown(step.entry)
    workgroup, workgroup_bytes = needs(source, step.entry)
    bound = {
        each.variable: buffers[each.resource]
        if isinstance(each.resource, str)
        else np.frombuffer(each.resource, np.uint32)
        for each in step.bindings
    }
    assert isinstance(step.groups, tuple)
    batch = max(
        1,
        min(
            _LANES_PER_BATCH // max(math.prod(workgroup), driver.subgroup_size),
            4 * _WORKGROUP_WORDS_PER_BATCH // max(workgroup_bytes, 1),
        ),
    )
    groups = range(math.prod(step.groups))
    suspicions: dict[str, int] = {}
    for first in groups[::batch]:
        lanes = Lanes(groups[first : first + batch], step.groups, workgroup, *driver)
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
