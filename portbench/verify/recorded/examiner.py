"""Examines one configuration of a recording, and gives what any other examination does."""

import functools
from collections.abc import Callable, Iterator, Sequence

from portbench.errors import Shortage
from portbench.measure.rounds import Progress
from portbench.measure.runner import Runner
from portbench.model.chain import SHORTEN_IT
from portbench.model.fields import Array, copy_of
from portbench.model.job import Job, Place
from portbench.model.words import first_few
from portbench.plan.jobs import entry_point
from portbench.plan.problem import Problem
from portbench.verify.causes import SizeResult
from portbench.verify.comparison import OrderEffect
from portbench.verify.configurations import PlannedConfiguration
from portbench.verify.emulation import Emulated
from portbench.verify.examination import Examined, Trial
from portbench.verify.gathering import Effort
from portbench.verify.notes import Notes
from portbench.verify.recorded.branch import Found
from portbench.verify.recorded.ends import EndJudge
from portbench.verify.recorded.unordered import outputs_of, recorded_job
from portbench.verify.recorded.walk import Walk
from portbench.verify.rules.not_judged import NotJudged

_MOST_NAMED = 3


class ChainExaminer:
    """`adapter` gives the one that runs what is too heavy to emulate, if there is one."""

    def __init__(
        self,
        problem: Problem,
        effort: Effort,
        adapter: Callable[[], Runner | None],
        notes: Notes,
        progress: Progress,
    ) -> None:
        assert problem.kernel.chain
        self._problem, self._chain, self._effort = problem, problem.kernel.chain, effort
        self._adapter, self._notes, self._progress = adapter, notes, progress

    def examine(self, configuration: PlannedConfiguration, sizes: Sequence[int]) -> Examined:
        job, problem = configuration.job, self._problem
        assert job
        recorded = recorded_job(problem)
        edit_of = None if recorded.steps == job.steps else recorded
        # The size that the program ran at shows what the others are to give, asked for or not.
        own = [size for size in [self._chain.own_lanes] if size and job.suits(size)]
        walked = list(dict.fromkeys([*sizes, *own]))
        walk = Walk(problem, job, walked, self._effort, self._adapter, edit_of)
        otherwise = functools.cache(lambda: self._otherwise(recorded))
        outputs, shortage = {}, None
        try:
            for name in walk.ends(self._progress):
                judge = EndJudge(walk, job, name, self._chain.ends[name], otherwise)
                judge.judge()
                outputs[name] = copy_of(judge.values(walk.branches[0]))
        except Shortage as error:
            shortage = error.with_traceback(None)
        found, gaps = walk.found, list(self._gaps())
        if why := (self._chain.uncompared if edit_of else None) or self._chain.left_out:
            gaps.append(NotJudged(why, SHORTEN_IT, place=entry_point(job.chosen[0])))
        self._note_effort(found, configuration.variant.name, len(job.chosen))
        self._note_read_backs(found, configuration.variant.name)
        emulated = Emulated(
            sizes={
                size: SizeResult(
                    [*found.faults[size].values(), *gaps], found.wrong.get(size), shortage=shortage
                )
                for size in sizes
            },
            executable=frozenset(found.executable),
            executed=frozenset(found.executed),
            wrote=found.wrote,
            outputs=outputs,
            order_effects=dict.fromkeys({*found.spoilt, *found.free}, OrderEffect.CHANGES),
        )
        return Examined([Trial(0, problem.draws[0][0], problem, job, emulated)])

    def _otherwise(self, job: Job) -> dict[str, Array]:
        return outputs_of(Walk(self._problem, job, [], self._effort, self._adapter, otherwise=True))

    def _gaps(self) -> Iterator[NotJudged]:
        advice = "see to that in the program and record it again, or leave it out with --only"
        for gap in self._chain.gaps:
            yield NotJudged(str(gap), advice, place=Place(gap.pipeline, 0))

    def _note_effort(self, found: Found, variant: str, dispatches: int) -> None:
        if len(found.thorough) == dispatches and not found.sampled:
            return
        text = (
            f"Of {dispatches:,} dispatches in {variant}, the emulator ran {len(found.thorough):,} "
            "at every size and in every order"
        )
        if found.sampled:
            text += f", {len(found.sampled):,} of those as a sample of their workgroups"
        if found.on_adapter:
            text += f". {len(found.on_adapter):,} were heavy, so an adapter gave their outputs"
        self._notes.add(f"{text}.")
        if found.sampled:
            self._notes.add_caveat("Some dispatches ran only as a sample.")
        if found.on_adapter - found.thorough:
            self._notes.add_caveat("Some repeats ran only on an adapter.")
        elif len(found.thorough) < dispatches:
            self._notes.add_caveat("Some repeats ran at one size and in one order only.")

    def _note_read_backs(self, found: Found, variant: str) -> None:
        if total := sum(end.recorded is not None for end in self._chain.ends.values()):
            count = f"{len(found.matched):,} of {total:,}"
            self._notes.add(f"Read-backs that the replay of {variant} gave too: {count}.")
        else:
            self._notes.add_caveat("No read-back says what the right answer is.")
        for caveat in self._chain.caveats:
            self._notes.add_caveat(caveat)
        if names := [f"`{name}`" for name in found.spoilt]:
            self._notes.add(
                "Not held to what the program read back, since a fault on the way may have spoilt "
                f"it: {first_few(names, _MOST_NAMED)}.",
                "Not every read-back could be compared.",
            )
