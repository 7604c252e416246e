"""Plans what a study measures: each kernel's own experiments, or else its defaults."""

from collections.abc import Iterable, Iterator

from portbench.model.adapter import Adapter
from portbench.model.declaration import users_code
from portbench.model.experiments import Experiment, Study
from portbench.model.kernel import Kernel
from portbench.model.options import Options
from portbench.model.values import Value
from portbench.plan.cases import Candidate, plan_candidates, until_one_runs
from portbench.plan.problem import Problem, array_bytes
from portbench.plan.selection import select

Planned = tuple[Problem, list[Candidate]]


def plan_experiments(
    kernels: Iterable[Kernel], adapter: Adapter, options: Options
) -> Iterator[Planned]:
    for kernel in kernels:
        suited = array_bytes(adapter, options.quick)
        for experiment in experiments_of(kernel, adapter, options, suited):
            measured = experiment.kernel or kernel
            problem = Problem(measured, experiment.sizes, adapter.max_binding_bytes, options.seed)
            found = _candidates(experiment, problem, adapter)
            yield problem, list({candidate.case.id: candidate for candidate in found}.values())


def experiments_of(
    kernel: Kernel, adapter: Adapter, options: Options, suited: int
) -> list[Experiment]:
    """`suited` is the bytes of one array. A browser gets no sweeps, which have many problems.

    Other shapes serve to choose among many configurations, so they go with those.
    """

    def sizes(**given: Value) -> list[dict[str, Value]]:
        selection = select(kernel, params={name: [value] for name, value in given.items()})
        return selection.size_combinations(suited)

    few_configurations = options.quick or adapter.software or adapter.in_browser
    study = Study(adapter, few_configurations, suited, sizes)
    if kernel.experiments is None:
        return [Experiment(each, [study.defaults]) for each in sizes()]
    with users_code(kernel.name):
        experiments = list(kernel.experiments(study))
    is_left_out = {"sweep": adapter.in_browser, "shape": few_configurations}
    return [each for each in experiments if not is_left_out.get(each.purpose)]


def _candidates(experiment: Experiment, problem: Problem, adapter: Adapter) -> Iterator[Candidate]:
    purpose = experiment.purpose
    for lineup in experiment.lineups:
        selection = select(problem.kernel, filter(None, [lineup.variants]), lineup.tuning)
        if not lineup.first_only:
            yield from plan_candidates(selection, problem, adapter, lineup.checks, purpose)
            continue
        for variant in selection.variants:
            for checks in lineup.checks:
                yield from until_one_runs(selection, problem, variant, adapter, checks, purpose)
