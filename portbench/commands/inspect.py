"""Compiles a selection for each GPU, and gathers what the compilers report."""

import contextlib
import logging
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from portbench import wgsl
from portbench.devices.compilers.compiler import Compiler, Description
from portbench.devices.compilers.targets import CompileTarget, choose_compilers, translating_driver
from portbench.devices.compilers.translator import Translated, Translator
from portbench.devices.interface import Pipeline
from portbench.errors import CaseFailure, Skip, UnavailableError, UsageError, require
from portbench.measure.compile_errors import explain
from portbench.measure.rounds import Progress, no_progress
from portbench.measure.workspace import pipeline_of
from portbench.model.adapter import Adapter
from portbench.model.chain import Chain
from portbench.model.job import Layout, Pass
from portbench.model.options import Options
from portbench.model.paths import refuse_existing
from portbench.plan.anywhere import ANY_GPU, plan_anywhere
from portbench.plan.cases import Candidate
from portbench.plan.jobs import job_of
from portbench.plan.needs import require_support
from portbench.plan.selection import Selection
from portbench.results.compiled import Compiled, CompiledFacts, Inspection
from portbench.results.recorder import Recorder

# It stores something, since PanVK makes no code at all of an empty shader.
_TRIVIAL = Pipeline(
    "@group(0) @binding(0) var<storage, read_write> word: u32;\n"
    "@compute @workgroup_size(256) fn main() { word = 1; }",
    "main",
    (Layout(0, 0, "buffer", "storage"),),
)

log = logging.getLogger(__name__)


class _Step(NamedTuple):
    """One of a configuration's different pipelines. One that could not be planned has no pass."""

    candidate: Candidate
    number: int = 0
    compute_pass: Pass | None = None


class _Gpu(NamedTuple):
    target: CompileTarget
    compiler: Compiler
    description: Description


def inspect_selection(
    selection: Selection,
    options: Options,
    gpus: Sequence[str],
    out: Path | None = None,
    with_assembly: bool = False,
    progress: Progress = no_progress,
) -> Iterator[Inspection]:
    """Yields a row for each pipeline of each configuration on each GPU, as soon as it is saved."""
    if out:
        refuse_existing(out)
    targets = choose_compilers(gpus, options)
    candidates, chain = plan_anywhere(selection, options), selection.kernel.chain
    steps = [x for each in candidates for x in (_pipelines(each, chain) if chain else _steps(each))]
    if not steps:
        raise UsageError(f"{selection.variants[0].name} is a call of the API and has no WGSL")
    if selection.kernel.made_up and steps[0].compute_pass:
        _warn_of_guesses(steps[0].compute_pass, selection.kernel.made_up)
    with contextlib.ExitStack() as stack:
        recorder = stack.enter_context(Recorder(out))
        translator = stack.enter_context(contextlib.closing(Translator(translating_driver())))
        compilers = [
            stack.enter_context(contextlib.closing(Compiler(target, with_assembly)))
            for target in targets
        ]
        pool = stack.enter_context(ThreadPoolExecutor(os.cpu_count()))
        for compiler in compilers:  # on Ctrl-C, the pool would wait for them
            stack.callback(compiler.kill)
        opening = pool.map(_open, targets, compilers)
        trivial = translator.translate(_TRIVIAL, options.default_timeout)
        opened, timeout = [gpu for gpu in opening if gpu], options.case_timeout
        for done, step in enumerate(steps):
            progress(f"{selection.kernel.name}/{step.candidate.case.variant}", done / len(steps))
            translated = _translate(step, translator, timeout)
            rows = [pool.submit(_inspect, step, translated, trivial, g, timeout) for g in opened]
            for row in rows:
                recorder.add(Compiled.of(row.result()))
                yield row.result()


def _steps(candidate: Candidate) -> list[_Step]:
    if candidate.job is None:
        return [_Step(candidate)]
    distinct = {(each.shader, each.entry): each for each in candidate.job.passes}
    return [_Step(candidate, number, each) for number, each in enumerate(distinct.values())]


def _pipelines(candidate: Candidate, chain: Chain) -> list[_Step]:
    """Each of a recording's is a job of its own, since a GPU may lack what only one needs."""
    passes = {x.label: x for x in (*(candidate.job.chosen if candidate.job else ()), *chain.idle)}
    steps = []
    for number, each in enumerate(passes.values()):
        job = job_of([each], {})
        case = replace(candidate.case, min_lanes=job.min_lanes)
        steps.append(_Step(Candidate(case, job), number, each))
    lacking = {gap.pipeline: gap for gap in chain.gaps if gap.pipeline not in passes}
    steps += (_Step(Candidate(candidate.case, None, Skip(str(gap)))) for gap in lacking.values())
    return steps if candidate.job or candidate.failure.unjudged else [_Step(candidate)]  # type: ignore[union-attr]


def _warn_of_guesses(compute_pass: Pass, made_up: frozenset[str]) -> None:
    """Of all that is assumed about a bare shader, only its overrides change the code."""
    for name, constant in wgsl.load(compute_pass.shader.wgsl).constants.items():
        if name in made_up:
            log.warning(
                "assumed %s = %s; change it with --set %s=VALUE", name, constant.value, name
            )


def _open(target: CompileTarget, compiler: Compiler) -> _Gpu | None:
    """A distribution's Mesa may be older than some of the GPUs."""
    try:
        return _Gpu(target, compiler, compiler.open())
    except CaseFailure as failure:
        hint = "" if target.on_adapter else ". `portbench install-compilers` gets a recent Mesa"
        message = f"cannot compile for {target.name}: {failure}{hint}"
    if target.is_named:
        raise UnavailableError(message)
    log.warning("%s", message)
    return None


def _translate(step: _Step, translator: Translator, timeout: float) -> Translated | CaseFailure:
    if step.compute_pass is None:
        assert step.candidate.failure
        return step.candidate.failure
    pipeline = pipeline_of(step.compute_pass, step.candidate.case.checks)
    try:
        return translator.translate(pipeline, timeout)
    except CaseFailure as failure:
        return CaseFailure(failure.status, explain(str(failure), step.compute_pass.shader))


def _inspect(
    step: _Step,
    translated: Translated | CaseFailure,
    trivial: Translated,
    gpu: _Gpu,
    timeout: float,
) -> Inspection:
    case, job, compute_pass = step.candidate.case, step.candidate.job, step.compute_pass
    found: dict[str, Any] = {"status": "ok"}
    try:
        if job:  # a driver checks none of this, and may hang on a shader that needs what it lacks
            require(
                "subgroup-size-control" not in job.features,
                "inspect translates with wgpu, which has no @subgroup_size",
            )
            require_support(job, _as_adapter(gpu.description))
        if isinstance(translated, CaseFailure):
            raise translated
        found |= asdict(gpu.compiler.compile(translated, trivial, timeout))
        lanes = found["subgroup_size"] or math.inf
        require(case.min_lanes <= lanes, f"needs {case.min_lanes} lanes, and gets fewer")
    except CaseFailure as failure:
        found |= {"status": failure.status, "reason": str(failure)}
    assembly = found.pop("assembly", None)
    facts = CompiledFacts(
        kernel=case.kernel,
        variant=case.variant,
        sizes=case.sizes,
        tuning=case.tuning,
        checks=case.checks,
        is_default=case.is_default,
        shader=case.shader,
        source=case.source,
        entry=compute_pass.entry if compute_pass else None,
        pipeline=compute_pass.label or None if compute_pass else None,
        step=step.number,
        gpu=gpu.target.name,
        vendor=gpu.target.vendor,
        compiler=gpu.description.compiler,
        on_adapter=gpu.target.on_adapter,
        min_lanes=case.min_lanes,
        workgroup_bytes=compute_pass.workgroup_bytes if compute_pass else None,
        **found,
    )
    params = case.sizes | case.tuning
    return Inspection.of(facts, params=params, warnings=facts.remarks, assembly=assembly)


def _as_adapter(description: Description) -> Adapter:
    """Its subgroups stay wide, since only compiling tells their size."""
    features = tuple(name for name in ANY_GPU.features if name not in description.lacking)
    f16, f64 = "shader-f16" in features, "shader-f64" in features
    return replace(ANY_GPU, limits=description.limits, features=features, f16=f16, f64=f64)
