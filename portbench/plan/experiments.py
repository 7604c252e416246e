"""What a study measures: for each problem, who races on it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from portbench.kernels import _foldable, builtin, names
from portbench.kernels._shared import WORKGROUPS
from portbench.model.adapter import Adapter
from portbench.model.job import Checks
from portbench.model.kernel import Kernel
from portbench.model.options import Options
from portbench.model.values import Value
from portbench.plan.cases import Candidate, plan_candidate
from portbench.plan.problem import Problem, array_bytes
from portbench.plan.selection import select
from portbench.results.records import Purpose

Planned = tuple[Problem, list[Candidate]]

_EXCHANGES = "threadgroup,shuffle,hybrid,ballot"
_REPEATS, _SOFTWARE_REPEATS = 1001, 101
_LEAST_CHAINED = 256  # matrices, so that a workgroup of `register` is not mostly idle
_USUAL_WORKGROUP = 128


@dataclass(frozen=True)
class Lineup:
    """Some variants, each with its default configurations narrowed or widened by `tuning`."""

    variants: str
    tuning: Mapping[str, Sequence[int]]
    first_only: bool  # each variant stops at its first configuration that can run
    checks: Sequence[Checks]


def every(variants: str = "", **tuning: Sequence[int]) -> Lineup:
    return Lineup(variants, tuning, False, ("all",))


def first(
    variants: str = "", checks: Sequence[Checks] = ("all",), **tuning: Sequence[int]
) -> Lineup:
    return Lineup(variants, tuning, True, checks)


@dataclass(frozen=True)
class _Plan:
    kernel: Kernel
    adapter: Adapter
    options: Options

    @property
    def quick(self) -> bool:
        return self.options.quick

    @property
    def defaults(self) -> Lineup:
        return first() if self.quick else every()

    @property
    def all_checks(self) -> Sequence[Checks]:
        return ("all", "none") if self.quick else get_args(Checks)

    def sizes(self, **given: Value) -> list[dict[str, Value]]:
        selection = select(self.kernel, params={name: [value] for name, value in given.items()})
        return selection.size_combinations(array_bytes(self.adapter, self.quick))

    def doublings(self, lowest: int, highest: Value) -> list[int]:
        """Down from the highest, so that a quick study's wider steps still reach it."""
        count = (int(highest) // lowest).bit_length()
        return [int(highest) >> step for step in range(0, count, 2 if self.quick else 1)][::-1]

    def benchmark(
        self, sizes: Mapping[str, Value], *lineups: Lineup, purpose: Purpose = "run"
    ) -> Planned:
        problem = Problem(self.kernel, sizes, self.adapter.max_binding_bytes, self.options.seed)
        found = [c for lineup in lineups for c in self._candidates(problem, lineup, purpose)]
        return problem, list({candidate.case.id: candidate for candidate in found}.values())

    def _candidates(
        self, problem: Problem, lineup: Lineup, purpose: Purpose
    ) -> Iterator[Candidate]:
        selection = select(self.kernel, filter(None, [lineup.variants]), lineup.tuning)
        for variant in selection.variants:
            for checks in lineup.checks:
                for tuning in selection.configurations(variant):
                    found = plan_candidate(problem, variant, tuning, self.adapter, checks, purpose)
                    yield found
                    if lineup.first_only and found.job:
                        break


def plan_experiments(
    kernels: Iterable[Kernel], adapter: Adapter, options: Options
) -> Iterator[Planned]:
    """A kernel with no experiments of its own races its default configurations."""
    for kernel in kernels:
        is_builtin = kernel.name in names() and kernel is builtin(kernel.name)
        experiments = _EXPERIMENTS.get(kernel.name, _defaults) if is_builtin else _defaults
        yield from experiments(_Plan(kernel, adapter, options))


def _defaults(plan: _Plan) -> Iterator[Planned]:
    for sizes in plan.sizes():
        yield plan.benchmark(sizes, plan.defaults)


def _transpose(plan: _Plan) -> Iterator[Planned]:
    usual = [_USUAL_WORKGROUP]
    repeats = _SOFTWARE_REPEATS if plan.adapter.software else _REPEATS
    (chained,) = plan.sizes(repeats=repeats, block=32)
    chained["matrices"] = max(int(chained["matrices"]), _LEAST_CHAINED)
    (streaming,) = plan.sizes(repeats=1, block=32)
    if plan.quick:
        tuned = every(workgroup=usual, branch=[0])
        by_workgroup = [first(workgroup=[size]) for size in (32, 256)]
    else:
        tuned = every()
        by_workgroup = [every(workgroup=WORKGROUPS), every("threadgroup", dims=[2], rows=[1])]
    yield plan.benchmark(
        chained,
        tuned,
        *by_workgroup,
        every("hybrid", workgroup=usual, rows=[1], split=[1, 2, 3, 4]),
        first("ballot", workgroup=usual, branch=[1]),
        first(checks=plan.all_checks, workgroup=usual),
    )
    yield plan.benchmark(chained | {"block": 8}, tuned)
    yield plan.benchmark(streaming, tuned)
    control = _Plan(_foldable.kernel, plan.adapter, plan.options)
    yield control.benchmark(
        chained, first(checks=("all", "none"), workgroup=usual), purpose="control"
    )
    for matrices in plan.doublings(4, chained["matrices"]):
        rivals = first(_EXCHANGES, workgroup=usual)
        yield plan.benchmark(chained | {"matrices": matrices}, rivals, purpose="sweep")


def _copy(plan: _Plan) -> Iterator[Planned]:
    (sizes,) = plan.sizes()
    yield plan.benchmark(sizes, plan.defaults, every("vec4", workgroup=[256]))
    for n in plan.doublings(256, sizes["n"]):
        yield plan.benchmark({"n": n}, every("scalar,vec4,api", workgroup=[256]), purpose="sweep")


def _gemv(plan: _Plan) -> Iterator[Planned]:
    for sizes in plan.sizes():
        if sizes["m"] == sizes["n"]:
            yield plan.benchmark(sizes, plan.defaults)


def _diffusion(plan: _Plan) -> Iterator[Planned]:
    (sizes,) = plan.sizes(dtype="f32")
    yield plan.benchmark(sizes, plan.defaults, first("plain,tile", plan.all_checks))


def _laplacian(plan: _Plan) -> Iterator[Planned]:
    factors = (2, 4) if plan.quick else (1, 2, 4, 8, 16)
    tilings = [every(f"tile-{axis}", ascending=[1], **{f"t{axis}": factors}) for axis in "xyz"]
    for sizes in plan.sizes(dtype="f32")[: 1 if plan.quick else None]:
        yield plan.benchmark(sizes, plan.defaults, *tilings)
    # The largest plane is an eighth of a default array. In f32, a thread per point is too slow
    # to feel the cache.
    dtype, element = ("f64", 8) if plan.adapter.f64 else ("f32", 4)
    widest = math.isqrt(array_bytes(plan.adapter, plan.quick) // 8 // element)
    rivals = first("untiled", wy=[2]), first("tile-yz,subdomain", ascending=[1])
    for eighths in (1, 2, 3, 4, 6, 8):
        side = widest * eighths // 8
        sizes = {"nx": side, "ny": side, "nz": 16, "dtype": dtype, "order": 2}
        yield plan.benchmark(sizes, *rivals, purpose="sweep")


_EXPERIMENTS: dict[str, Callable[[_Plan], Iterator[Planned]]] = {
    "transpose": _transpose,
    "copy": _copy,
    "gemv": _gemv,
    "diffusion": _diffusion,
    "laplacian": _laplacian,
}
