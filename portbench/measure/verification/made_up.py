"""Tells a shader's own faults from those that made-up inputs may have caused."""

import functools
from collections.abc import Iterable, Iterator, Set

from msgspec.structs import replace

from portbench import wgsl
from portbench.model.findings import Finding
from portbench.model.job import Indirect, Job, Pass
from portbench.model.kernel import MADE_UP_GRID
from portbench.wgsl import tree, types
from portbench.wgsl.dependence import PLACES_IN_GRID, Dependence, Use, grid_axes, root_of

ADVICE = "give real inputs with --buffer, --set and --groups, and see whether it stays"

_MOST_NAMED = 4
_DOUBT = "this may come only from the made-up"
_FROM_THE_GRID = frozenset([*PLACES_IN_GRID, "num_workgroups"])
_WHATEVER_THE_INPUTS = ("rejected", "limit", "unjudged", "divergent-barrier", "lane-order")


def softened(finding: Finding, job: Job, made_up: Set[str], at_every_size: bool) -> Finding:
    """`made_up` names the variables whose size or contents are guesses."""
    if not made_up or finding.kind in _WHATEVER_THE_INPUTS:
        return finding
    found = {name for step in job.passes for name in _suspects(finding, step, at_every_size)}
    if finding.kind in ("out-of-range", "uninitialised"):
        found |= {name for shader in job.shaders for name in _overrides(shader.wgsl)}
    names = sorted({MADE_UP_GRID if name in _FROM_THE_GRID else name for name in found} & made_up)
    if not names:
        return finding
    shown = ["grid" if name == MADE_UP_GRID else f"`{name}`" for name in names]
    listed = ", ".join(shown) if len(shown) <= _MOST_NAMED else "inputs"
    return replace(
        finding,
        severity="warning",
        message=f"{finding.message}; {_DOUBT} {listed}",
        advice=ADVICE,
    )


def is_doubt(finding: Finding) -> bool:
    return _DOUBT in finding.message


def _overrides(text: str) -> Iterable[str]:
    """They are folded away in the typed tree, so any of them may be behind a size."""
    return wgsl.load(text).definitions("override")


@functools.lru_cache(maxsize=8)
def _dependence(text: str, entry: str) -> Dependence:
    return Dependence(wgsl.load(text).function(entry))


def _suspects(finding: Finding, step: Pass, at_every_size: bool) -> set[str]:
    """The inputs with which the same lines might have been right."""
    flow = _dependence(step.shader.wgsl, step.entry)
    places = (finding.file, finding.line), finding.other
    here = [use for use in flow.uses if step.shader.locate(use.expression.line) in places]
    accesses = [use for use in here if _is_access_to(finding.variable, use.expression)]
    addresses = flow.sources(_addresses(accesses))
    match finding.kind:
        case "race" if finding.between_workgroups and _has_twin_workgroups(step):
            return addresses | {MADE_UP_GRID}
        case "race":
            return addresses - _FROM_THE_GRID
        case "out-of-range":
            return (
                addresses | _bounds(flow, accesses, addresses) | set(_sized_at_run_time(accesses))
            )
        case "uninitialised" if not at_every_size:  # so with these inputs, a store does get there
            return addresses
        case "uninitialised":
            stores = [use for use in flow.stores if _is_access_to(finding.variable, use.expression)]
            guards = [guard for use in stores + accesses for guard in use.guards]
            return addresses | flow.sources([*_addresses(stores), *guards]) if stores else set()
        case "no-progress" if "waits" not in finding.message:  # so it is a loop that never ends
            loops = {x for use in flow.uses for x in use.guards if isinstance(x, tree.Loop)}
            return flow.sources(x for x in loops if step.shader.locate(x.line) in places)
        case "inactive-lane" | "indeterminate":
            return addresses | flow.sources(_deciding_operands(here))
        case "float" | "driver-bug":
            return flow.sources(x for x, _ in here if isinstance(x, tree.Binary | tree.BuiltinCall))
    return set()


def _has_twin_workgroups(step: Pass) -> bool:
    """Whether the grid extends along an axis that the shader does not look at."""
    axes = grid_axes(wgsl.load(step.shader.wgsl).function(step.entry))
    return not isinstance(step.groups, Indirect) and max(step.groups[axes:], default=1) > 1


def _is_access_to(variable: str | None, node: tree.Expression) -> bool:
    """An access through a named pointer may be to any variable."""
    root = root_of(node.arguments["texture"] if isinstance(node, tree.TextureCall) else node)
    if isinstance(root, tree.Variable):
        return variable in (None, root.name)
    return root is not None and (variable is None or not isinstance(node, tree.ValueUse))


def _addresses(accesses: Iterable[Use]) -> Iterator[tree.Expression]:
    for access, _ in accesses:
        node = access.reference if isinstance(access, tree.AddressOf) else access
        while isinstance(node, tree.Index | tree.Field):
            if isinstance(node, tree.Index):
                yield node.index
            node = node.base
        if isinstance(node, tree.Dereference):
            yield node.pointer
        elif isinstance(node, tree.TextureCall):
            yield from (x for key, x in node.arguments.items() if key not in ("texture", "value"))


def _bounds(flow: Dependence, accesses: Iterable[Use], addresses: set[str]) -> set[str]:
    """What is behind the conditions that may be meant to keep these addresses in range."""
    behind = (flow.sources([guard]) for use in accesses for guard in use.guards)
    return {name for names in behind if names & addresses for name in names}


def _sized_at_run_time(accesses: Iterable[Use]) -> Iterator[str]:
    for node, _ in accesses:
        if isinstance(node, tree.VariableUse):
            held = node.variable.type
            if isinstance(held, types.Texture) or types.runtime_tail(held):
                yield node.variable.name


def _deciding_operands(uses: Iterable[Use]) -> Iterator[tree.Expression]:
    """A shuffle's lane, a clamp's bounds: what decides whether a builtin's result is defined."""
    for node, _ in uses:
        if isinstance(node, tree.BuiltinCall) and not node.name.startswith("atomic"):
            yield from node.arguments[node.name.startswith(("subgroup", "quad")) :]
