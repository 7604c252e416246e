"""Gives the arrays that a shader wrote, right or wrong, for golden files and for failures."""

import dataclasses
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from portbench.devices.discovery import Target, choose_targets
from portbench.devices.drivers import lavapipe
from portbench.errors import CaseFailure, UnavailableError, UsageError
from portbench.measure.runner import Runner
from portbench.model.adapter import EMULATOR
from portbench.model.fields import Array
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.model.paths import writing
from portbench.plan.cases import (
    baseline_job,
    plan_job,
    plan_problems,
    refuse_oversized,
    until_one_runs,
)
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.results.records import Measurement

if TYPE_CHECKING:
    from portbench.verify.examination import Trial

_BASELINE = "baseline"  # the folder of what it wrote on the inputs for which a rival was wrong

log = logging.getLogger(__name__)


class EmulatedOutputs(NamedTuple):
    arrays: dict[str, Array]
    is_wrong: bool
    beside: dict[str, dict[str, Array]]  # what to compare them with, by the name of its folder


def emulated_outputs(trial: "Trial") -> EmulatedOutputs:
    """Of its first wrong run, or else of a plain one. A sample of workgroups leaves none."""
    emulated, problem = trial.emulated, trial.problem
    if emulated.picked:
        return EmulatedOutputs({}, False, {})
    wrong = [result.failing_run for result in emulated.sizes.values() if result.failing_run]
    groups = emulated.groups if len(emulated.groups) > 1 else {}
    beside = {f"{'-'.join(map(str, sizes))}-lanes": x for sizes, x in groups.items()}
    if wrong and emulated.baseline_outputs:
        beside[_BASELINE] = emulated.baseline_outputs
    arrays = shaped(problem, wrong[0].outputs if wrong else emulated.outputs)
    beside_shaped = {name: shaped(problem, outputs) for name, outputs in beside.items()}
    return EmulatedOutputs(arrays, bool(wrong or beside), beside_shaped)


def outputs_of(selection: Selection, options: Options) -> dict[str, Array]:
    """Of the first variant's first configuration that can run, at the first size."""
    target = choose_targets(options)[0]
    refuse_oversized(selection, [target.adapter], options)
    with Runner(target) as runner:
        problem = plan_problems(selection, runner.adapter, options)[0]
        variant, checks = selection.variants[0], options.checks[0]
        *_, last = until_one_runs(selection, problem, variant, runner.adapter, checks)
        try:
            if last.job is None:
                raise last.failure or AssertionError
            return _shaped(runner, problem, last.job, options)
        except CaseFailure as failure:
            error = UnavailableError if failure.status == "skipped" else UsageError
            raise error(f"{variant.name} did not run ({failure.status}): {failure}") from None


def save_outputs(
    folder: Path,
    selection: Selection,
    options: Options,
    measurements: Sequence[Measurement],
    emulated: Mapping[str, EmulatedOutputs],
) -> None:
    """Runs one case of each variant again: its first wrong one, or else its first.

    The first variant's arrays go in the folder, and each other's in a folder within it.
    The `emulated` arrays are saved if they are wrong, or if nothing ran on an adapter.
    """
    variants = {variant.name: variant for variant in selection.with_rivals().variants}
    ran = [
        each
        for each in measurements
        if each.case.kernel == selection.kernel.name
        and each.case.purpose != "ceiling"
        and each.adapter.backend != EMULATOR
        and (each.status in ("ok", "wrong") or each.case.reference == "baseline")
    ]
    chosen: dict[str, Measurement] = {}
    for each in sorted(ran, key=lambda each: (each.status != "wrong", each.status != "ok")):
        chosen.setdefault(each.case.variant, each)
    folders = {name: folder / _file_name(name) if n else folder for n, name in enumerate(variants)}
    if not (chosen or emulated):
        log.warning("nothing ran whole, so no outputs are saved")
    for name, (arrays, is_wrong, beside) in emulated.items():
        if name not in chosen or is_wrong:
            chosen.pop(name, None)
            log.warning("the outputs of %s are the emulator's", name)
            for within, outputs in {"": arrays, **beside}.items():
                _save(folders[name] / within, outputs)
    for target in _targets_of(chosen, options):
        with Runner(target) as runner:
            for name in [
                x for x, each in chosen.items() if each.case.adapter == runner.adapter.key
            ]:
                try:
                    for within, arrays in _run_again(runner, selection, chosen.pop(name), options):
                        _save(folders[name] / within, arrays)
                except CaseFailure as failure:
                    log.warning("the outputs of %s are not saved: %s", name, failure)
    for name, each in chosen.items():
        log.warning("the outputs of %s are not saved: %s is gone", name, each.adapter.label)


def _run_again(
    runner: Runner, selection: Selection, ran: Measurement, options: Options
) -> Iterator[tuple[str, dict[str, Array]]]:
    """On the first draw on which it is wrong. Each set of outputs comes with its folder's name."""
    case, adapter = ran.case, runner.adapter
    problem = Problem(selection.kernel, case.sizes, adapter.max_binding_bytes, case.seed)

    def job_for(drawn: Problem) -> Job:
        variants = (
            drawn.kernel.variants if drawn is not problem else selection.with_rivals().variants
        )
        (variant,) = (each for each in variants if each.name == case.variant)
        return plan_job(drawn, variant, case.tuning, adapter, case.checks)

    if ran.status == "wrong" and case.reference == "baseline":
        ordinary = (drawn for draw, drawn in problem.draws if not draw.is_extreme)
        for drawn in ordinary:
            if runner.verify(drawn, job_for(drawn), options.case_timeout).status == "wrong":
                yield "", _shaped(runner, drawn, job_for(drawn), options)
                yield _BASELINE, _shaped(runner, drawn, baseline_job(drawn, adapter), options)
                return
    yield "", _shaped(runner, problem, job_for(problem), options)


def _targets_of(waiting: Mapping[str, Measurement], options: Options) -> Iterator[Target]:
    """While any case waits: the chosen adapters, then the lavapipes that `verify` adds itself."""
    for target in choose_targets(options) if waiting else ():
        if waiting:
            yield target
    sizes = {m.adapter.subgroups.size for m in waiting.values() if lavapipe.drives(m.adapter)}
    if sizes:
        names = [f"software:{size}" for size in sizes]
        yield from choose_targets(dataclasses.replace(options, adapters=names, download=False))


def _shaped(runner: Runner, problem: Problem, job: Job, options: Options) -> dict[str, Array]:
    return shaped(problem, runner.outputs(problem, job, options.case_timeout))


def shaped(problem: Problem, outputs: Mapping[str, Array]) -> dict[str, Array]:
    memories = problem.memories
    return {
        name: values[: memories[name].count].reshape(memories[name].shape).copy()
        for name, values in outputs.items()
    }


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]|^\.", "_", name)


def _save(folder: Path, arrays: dict[str, Array]) -> None:
    for name, values in arrays.items():
        path = folder / f"{_file_name(name)}.npy"
        with writing(path):
            folder.mkdir(parents=True, exist_ok=True)
            np.save(path, values)
        log.warning("saved %s", path)
