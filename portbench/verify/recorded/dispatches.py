"""Runs one dispatch of a chain, to judge it or only to get its outputs."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from portbench import wgsl
from portbench.emulator.runtime.records import Order
from portbench.emulator.trace import Conditions
from portbench.errors import CaseFailure, Shortage
from portbench.measure.runner import Runner
from portbench.model.adapter import USUAL_LANES, from_usual
from portbench.model.chain import Chain
from portbench.model.job import Job, Pass
from portbench.plan.jobs import entry_point
from portbench.plan.recorded.flow import holds_atomics
from portbench.verify.comparison import Difference, Outputs
from portbench.verify.emulation import Emulated, Emulation
from portbench.verify.gathering import Effort
from portbench.verify.recorded.branch import Found
from portbench.verify.recorded.effort import Budget
from portbench.verify.recorded.state import Alone
from portbench.verify.rule import Fault
from portbench.verify.rules.lane_order import LaneOrder
from portbench.verify.rules.not_judged import NotJudged
from portbench.verify.rules.size_dependent import SizeDependent
from portbench.verify.rules.unordered_load import UnorderedLoad

_MORE_TIME = "give a longer --timeout"


class Dispatcher:
    """`adapter` gives the one that runs what is too heavy to emulate, if there is one."""

    def __init__(
        self, chain: Chain, job: Job, budget: Budget, adapter: Callable[[], Runner | None]
    ) -> None:
        self.found = Found()
        self._chain, self._budget, self._adapter = chain, budget, adapter
        self._timeout, self._own_lanes = budget.whole.timeout, chain.own_lanes or USUAL_LANES
        self._indices = {step.number: index for index, step in enumerate(job.passes)}
        self._unsound: defaultdict[str, set[int]] = defaultdict(set)  # sizes, by pipeline
        self._refused: set[str] = set()  # pipelines that the adapter is not given

    def stopped_at(self, step: Pass, why: object) -> Shortage:
        advice = _MORE_TIME
        if self._adapter() is None:
            advice = f"leave out --emulate-only, so that an adapter runs what is heavy, or {advice}"
        where = f"dispatch {step.number:,}, of `{step.label}`"
        return Shortage(f"the chain was followed only as far as {where}: {why}", advice)

    def rank(self, sizes: Sequence[int]) -> int:
        """The size that the program ran at comes first, and then those nearest the usual one."""
        if self._own_lanes in sizes:
            return -1
        return min(map(from_usual, sizes))

    def lanes(self, step: Pass, sizes: Sequence[int]) -> int:
        """The best of these to go on from: one at which its pipeline has had no fault."""
        sound = [size for size in sizes if size not in self._unsound[step.label]]
        return min(sound or sizes or [self._own_lanes], key=lambda size: self.rank([size]))

    def placed(self, fault: Fault, step: Pass) -> Fault:
        return replace(fault, step=self._indices[step.number])

    def judge(self, alone: Alone, sizes: Sequence[int], effort: Effort) -> Emulated:
        """Keeps its faults, but for those that are only suspicions."""
        found, step = self.found, alone.step
        emulated = Emulation(alone).run(alone.stored.job, sizes, effort, self._chain.tolerance)
        self._budget.learn(alone, emulated, effort)
        for size, result in emulated.sizes.items():
            faults = [each for each in result.faults if not is_suspicion(each)]
            proven = [each for each in faults if each.is_proven and each.kind != "lane-order"]
            if any(not isinstance(each, UnorderedLoad) for each in proven):
                # Once its values are spoilt, a sound exchange between workgroups passes them on.
                faults = [each for each in faults if not isinstance(each, UnorderedLoad)]
            if proven:
                self._unsound[step.label].add(size)
                found.faulty.add(step.number)
            if shortage := result.shortage:
                advice = shortage.advice or _MORE_TIME
                faults.append(NotJudged(str(shortage), advice, place=entry_point(step)))
            for fault in faults:
                found.add(replace(self.placed(fault, step), tried=tuple(emulated.sizes)), [size])
        if all(each.is_stuck for each in emulated.sizes.values()):  # it could hang a real driver
            self._refused.add(step.label)
        if emulated.order_effects:
            found.unsteady.add(step.number)
        if not effort.is_brief:
            found.thorough.add(step.number)
            found.sampled |= {step.number} if emulated.sampled else set()
        found.executable |= emulated.executable
        found.executed |= emulated.executed
        found.wrote |= emulated.wrote
        return emulated

    def outputs(self, alone: Alone, sizes: Sequence[int], is_judged: bool) -> Outputs:
        """Of one plain run: in the emulator if that is cheap, or if there is no other way."""
        budget, step = self._budget, alone.step
        lanes = self.lanes(step, sizes)
        judged = [lanes] if alone.stored.job.min_lanes else sizes
        is_heavy = not (is_judged and budget.affords_whole(alone))
        if is_heavy and (runner := self._runner_for(alone, sizes or [lanes])):
            if is_judged and (effort := budget.glance(alone)):
                self.judge(alone, judged, effort)
            try:
                outputs = runner.replay(alone.stored, self._timeout)
            except CaseFailure:  # its own row will say why
                self._refused.add(step.label)
            else:
                self.found.on_adapter |= {step.number} if is_judged else set()
                return outputs
        if not is_judged:
            return self.unchecked(alone, lanes)
        emulated = self.judge(alone, judged, budget.whole)
        if emulated.outputs and not emulated.sampled:
            return emulated.outputs
        shortages = filter(None, (each.shortage for each in emulated.sizes.values()))
        why = "it is too heavy to emulate whole" if emulated.sampled else "it did not end"
        raise self.stopped_at(step, next(shortages, why))

    def outputs_otherwise(self, alone: Alone) -> Outputs:
        """With the invocations running backward, where atomics could let that show."""
        variables = wgsl.load(alone.step.shader.wgsl).entry(alone.step.entry).variables
        if any(holds_atomics(each.type) for each in variables):
            with contextlib.suppress(Shortage):  # it may wait for a workgroup that is yet to start
                return self.unchecked(alone, self._own_lanes, order=Order.BACKWARD)
        return self.outputs(alone, (), is_judged=False)

    def unchecked(self, alone: Alone, lanes: int, **choices: Any) -> Outputs:
        try:
            runs = Emulation(alone).runs(alone.stored.job)
            with runs.emulated.device.time_limit(self._timeout):
                run = runs.once(Conditions(lanes, seed=alone.seed, **choices))
        except CaseFailure as failure:
            raise self.stopped_at(alone.step, failure) from None
        if not run.outputs:
            raise self.stopped_at(alone.step, "it did not end")
        return run.outputs

    def _runner_for(self, alone: Alone, sizes: Sequence[int]) -> Runner | None:
        """An adapter stands in only for sizes that have agreed with its own."""
        label = alone.step.label
        if label in self._refused or (runner := self._adapter()) is None:
            return None
        lanes = runner.adapter.subgroups.size
        is_alike = lanes in sizes and lanes not in self._unsound[label]
        return runner if is_alike or not alone.stored.job.min_lanes else None


def is_suspicion(fault: Fault) -> bool:
    """Whether it only says that an output of this dispatch changes, which a later one may undo."""
    if isinstance(fault, LaneOrder):
        return isinstance(fault.in_another_order, Difference)
    return isinstance(fault, SizeDependent)
