"""Plans the coming benchmarks and makes their data in other processes, while the GPU works."""

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from portbench import UnavailableError
from portbench.kernels import builtin
from portbench.model.adapter import Adapter
from portbench.model.reference import Piece
from portbench.model.values import Value
from portbench.plan.cases import Candidate, plan_candidates
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.results.records import FAILURES

_MOST_SAVED_BYTES = 2**32


class Prepared(NamedTuple):
    candidates: Mapping[bool, list[Candidate]]  # of a default `run`, by whether they run cold
    data: Path | None


def prepare(kernel: str, sizes: Mapping[str, Value], adapter: Adapter, file: Path) -> Prepared:
    def problem(cold: bool = False) -> Problem:
        return Problem(builtin(kernel), sizes, adapter.max_binding_bytes, cold=cold)

    candidates = {cold: _runnable(problem(cold), adapter) for cold in (False, True)}
    if problem().footprint > _MOST_SAVED_BYTES:
        return Prepared(candidates, None)
    with file.open("wb") as saved:
        for piece in problem().pieces():
            pickle.dump(piece, saved, pickle.HIGHEST_PROTOCOL)
    return Prepared(candidates, file)


def _runnable(problem: Problem, adapter: Adapter) -> list[Candidate]:
    candidates = plan_candidates(select(problem.kernel), problem, adapter)
    for each in candidates:
        if each.failure and each.failure.status in FAILURES:
            raise UnavailableError(f"{problem.kernel.name}/{each.case.variant}: {each.failure}")
    return [each for each in candidates if each.job]


def saved_pieces(file: Path) -> Iterator[Piece]:
    with file.open("rb") as saved:
        while saved.peek(1):
            yield pickle.load(saved)
