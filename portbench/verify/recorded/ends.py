"""Holds each branch's outputs to what the program read back, and says what is to blame."""

import functools
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from portbench.model.chain import WIDEN_IT, End
from portbench.model.fields import Array, in_order, is_identical
from portbench.model.job import Job
from portbench.plan.jobs import entry_point
from portbench.verify.comparison import Difference, OrderEffect, Reference
from portbench.verify.recorded.branch import Branch
from portbench.verify.recorded.walk import Walk
from portbench.verify.rules.changed_output import ChangedOutput
from portbench.verify.rules.lane_order import LaneOrder
from portbench.verify.rules.not_judged import NotJudged
from portbench.verify.rules.size_dependent import SizeDependent

_CHANCE_MARGIN = 16
_STEADY_IT = "record a shorter run, or one that reads back a result that does not change so"


class EndJudge:
    """Of one output, at the point of the walk where it is filled.

    `otherwise` gives the outputs of the recorded shaders with atomics in another order, and floats
    rounded otherwise. What changes then cannot be asked of any replay.
    """

    def __init__(
        self,
        walk: Walk,
        job: Job,
        name: str,
        end: End,
        otherwise: Callable[[], Mapping[str, Array]],
    ) -> None:
        self._walk, self._found, self._job = walk, walk.found, job
        self._name, self._end, self._otherwise = name, end, otherwise

    def values(self, branch: Branch) -> Array:
        return self._walk.values(branch, self._name)

    def judge(self) -> None:
        walk, expected = self._walk, self._end.recorded
        judged = [each for each in walk.branches if each.sizes]
        right = None
        if expected is not None:
            right = next((x for x in judged if not self._change(expected, self.values(x))), None)
        if right:
            self._found.matched.add(self._name)
        model = right or judged[0]
        if self._end.role != "aside" or walk.recorded:
            self._compare_sizes(judged, model, is_right=right is not None)
            self._compare_lane_orders(model)
        if walk.recorded and right is None:
            self._judge_edit(self.values(model), self.values(walk.recorded))
        elif expected is not None and right is None:
            self._explain(expected, self.values(model))
        if self._is_unsteady and self._freedom[0]:
            self._found.free.add(self._name)

    # Comparing

    @functools.cached_property
    def _upstream(self) -> frozenset[int]:
        return frozenset(self._end.upstream())

    @property
    def _is_unsteady(self) -> bool:
        return bool(self._found.unsteady) and not self._upstream.isdisjoint(self._found.unsteady)

    @functools.cached_property
    def _freedom(self) -> tuple[OrderEffect, int]:
        """How the output changes if the recorded shaders go otherwise, and in how many elements."""
        other = None if self._end.is_exact else self._otherwise().get(self._name)
        usual = self.values(self._walk.recorded or self._walk.branches[0])
        if other is None or not (change := self._difference(usual, other)):
            return OrderEffect.NONE, 0
        is_reordered = not self._difference(usual, other, in_any_order=True)
        return OrderEffect.REORDERS if is_reordered else OrderEffect.CHANGES, len(change.elements)

    def _may_be_chance(self, change: Difference) -> bool:
        """A few elements that hang on a last bit do not excuse all the others."""
        effect, count = self._freedom
        return effect == OrderEffect.CHANGES and len(change.elements) <= _CHANCE_MARGIN * count

    def _difference(
        self, expected: Array, got: Array, in_any_order: bool = False
    ) -> Difference | None:
        if is_identical(expected, got):
            return None
        name, end = self._name, self._end
        either_way = {name: end.around(in_order(expected))} if in_any_order else {}
        reference = Reference({name: end.memory}, {}, {name: end.around(expected)}, either_way)
        return next(iter(reference.differences({name: got})), None)

    def _change(self, expected: Array, got: Array) -> Difference | None:
        """The same values in any order will do, where the recorded shaders leave the order open."""
        difference = self._difference(expected, got)
        if difference and self._is_unsteady and self._freedom[0] == OrderEffect.REORDERS:
            return self._difference(expected, got, in_any_order=True)
        return difference

    # Between branches

    def _compare_sizes(self, judged: Sequence[Branch], model: Branch, is_right: bool) -> None:
        changes = {x: self._change(self.values(model), self.values(x)) for x in judged}
        agreeing = [size for x, change in changes.items() if not change for size in x.sizes]
        others = {branch: change for branch, change in changes.items() if change}
        groups = sorted(tuple(sorted(x)) for x in (agreeing, *(each.sizes for each in others)))
        for branch, change in others.items():
            suspects = (
                x.blamed_for([self._name]) or x.blamed_for(x.blame) for x in (branch, model)
            )
            suspect = next(filter(None, suspects), None)
            if not (suspect and isinstance(suspect.fault, SizeDependent)) or self._may_be_chance(
                change
            ):
                self._leave_undecided(f"between subgroup sizes, {change}", branch.sizes)
                continue
            fault = replace(suspect.fault, difference=change, is_recorded=is_right)
            fault = replace(fault, groups=() if is_right else tuple(groups))
            self._found.add(fault, branch.sizes if is_right else [*branch.sizes, *agreeing])
            self._found.faulty.add(suspect.step.number)
            # Its sizes go on with sound inputs, so that one fault does not hide the next.
            self._found.convicted.add(suspect.step.label)
            self._walk.branches.remove(branch)
            model.sizes += branch.sizes

    def _compare_lane_orders(self, model: Branch) -> None:
        for branch in list(self._walk.branches):
            suspect = branch.permuted
            change = suspect and self._change(self.values(model), self.values(branch))
            if suspect and change and not self._may_be_chance(change):
                assert isinstance(suspect.fault, LaneOrder)
                if suspect.step.label not in self._found.convicted:
                    self._found.add(replace(suspect.fault, in_another_order=change), suspect.sizes)
                self._walk.branches.remove(branch)

    # Against the reference

    @property
    def _sizes(self) -> list[int]:
        return [size for each in self._walk.branches for size in each.sizes]

    def _call_wrong(self, why: str) -> None:
        self._found.wrong = dict.fromkeys(self._sizes, why) | self._found.wrong

    def _leave_undecided(self, why: str, sizes: Sequence[int], advice: str = WIDEN_IT) -> None:
        index, step = max(
            (pair for pair in enumerate(self._job.passes) if pair[1].number in self._upstream),
            key=lambda pair: (self._job.is_chosen(pair[1]), pair[0]),
        )
        self._found.add(NotJudged(why, advice, place=entry_point(step), step=index), sizes)

    def _explain(self, expected: Array, values: Array) -> None:
        """Why the recorded shaders do not give what the program read back."""
        found, name = self._found, self._name
        change = self._change(expected, values)
        assert change
        why = f"the replay is not what the program read back: {change}"
        if not self._upstream.isdisjoint(found.faulty):
            found.spoilt.append(name)
        elif self._may_be_chance(change):
            found.free.add(name)
            cause = "the order of atomic updates" if self._is_unsteady else "last bits of floats"
            why += f". That may be chance, since it changes with {cause}"
            self._leave_undecided(why, self._sizes, _STEADY_IT)
        elif not self._upstream <= {step.number for step in self._job.chosen}:
            self._leave_undecided(why, self._sizes, "leave out --only: another may be at fault")
        elif not (self._end.has_floats or self._is_unsteady):
            self._call_wrong(why)
        else:
            self._leave_undecided(why, self._sizes)

    def _judge_edit(self, values: Array, before: Array) -> None:
        """Of an output that was not read back, or that is not what was."""
        expected = self._end.recorded
        if (change := self._change(before, values)) is None:
            if expected is not None:
                self._explain(expected, values)
            return
        why = f"it is not what the recorded shaders leave: {change}"
        if expected is not None:
            why = f"it is not what the program read back: {self._change(expected, values)}"
        edits = (x for number, x in self._found.edited.items() if number in self._upstream)
        if first := next(edits, None):
            step, difference = first
            where = f"dispatch {step.number:,}, of `{step.label}`"
            why += f". The first to differ is {where}: {difference}"
        if self._may_be_chance(change) or (expected is not None and self._change(expected, before)):
            advice = "verify the recording by itself, or record a shorter run"
            why += ". The recorded shaders do not always give the same either"
            self._leave_undecided(why, self._sizes, advice)
        elif first:
            index = self._job.passes.index(step)
            place, name = entry_point(step), difference.output
            fault = ChangedOutput(difference, self._name, place=place, variable=name, step=index)
            self._found.add(fault, self._sizes)
            self._call_wrong(why)
        elif self._end.is_exact:
            self._call_wrong(why)
        else:
            self._leave_undecided(why, self._sizes)
