"""What `recommend` prints, and the report repeats."""

from collections.abc import Mapping, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.recommend import Choice, PastLimits, Recommendation
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import conditions
from portbench.model.adapter import WEBGPU_DEFAULT_LIMITS
from portbench.model.values import show_params
from portbench.report import formats
from portbench.report.phrases import counted
from portbench.results.compiled import chip

_MOST_SIZES = 4


def configuration(choice: Choice) -> str:
    return f"{choice.variant} {show_params(choice.tuning)}".strip()


def needs(choice: Choice, brief: bool = False) -> str:
    found = []
    if choice.min_subgroup_size:
        sizes = ", ".join(map(str, choice.verified_subgroup_sizes)) or "no known size"
        verified = "" if brief and choice.verified_subgroup_sizes else f" (verified at {sizes})"
        found.append(f"subgroups of {choice.min_subgroup_size} lanes or more{verified}")
    if choice.exceeds_default_limits:
        found.append(_limits(choice.raised_limits) or "more than WebGPU's default limits")
    return ", and ".join(found)


def _limits(needed: Mapping[str, int]) -> str:
    return ", ".join(
        f"a {name} of {amount:,}"
        + (f" (default {WEBGPU_DEFAULT_LIMITS[name]:,})" if name in WEBGPU_DEFAULT_LIMITS else "")
        for name, amount in needed.items()
    )


def loss(choice: Choice) -> str:
    if choice.gaps:
        return listed(f"{why} on {place}" for place, why in choice.gaps.items())
    return f"{choice.worst_loss:.1%} on {choice.worst_on}" if choice.worst_loss else "none"


def pair(recommendation: Recommendation) -> str:
    if recommendation.pair is None:
        return "nothing to gain"
    ship, together = recommendation.ship, recommendation.pair[0]
    names = " and ".join(map(_with_needs, recommendation.pair))
    if filled := len(ship.gaps) - len(together.gaps):
        return f"{names} fill {filled} of the gaps"
    if ship.gaps:
        return f"{names} are faster, with as many gaps"
    gained = together.efficiency / ship.efficiency - 1
    return f"{names} gain {gained:.1%} and leave a worst loss of {together.worst_loss:.1%}"


def past_limits(faster: PastLimits) -> str:
    """What follows its name."""
    gain = "fills a gap" if faster.gain is None else f"is {faster.gain:.1%} faster where it wins"
    return f"{gain}, but needs {needs(faster.choice)}"


def shapes(recommendation: Recommendation) -> str:
    """Those that it rests on."""
    timed = list(map(show_params, recommendation.ship.shapes))
    if not timed:
        return "only the sizes that were run"
    if recommendation.shape_count > 1:
        return f"{len(timed)} shapes: {listed(timed)}"
    return f"one shape for each problem ({listed(timed)}); another may lose far more"


def _with_needs(choice: Choice) -> str:
    return configuration(choice) + (f" [needs {needs(choice)}]" if needs(choice) else "")


def noise(recommendation: Recommendation) -> str:
    if recommendation.quick:
        return "--quick checks a machine and does not rank it: a full run may reverse this"
    rival = recommendation.too_noisy_against
    return f"too noisy to rank against {rival}" if rival else ""


def compiled(choice: Choice) -> str:
    """What compilers for GPUs that were not timed make of it."""
    if not choice.compiled_for:
        return "not known: `portbench inspect` compiles this configuration"
    alike = grouped(choice.compiled_troubles.items(), lambda pair: pair[1])
    found = [f"{same[0][1]} on {', '.join(gpu for gpu, _ in same)}" for same in alike]
    count = len(set(map(chip, choice.compiled_for)))
    return "; ".join(found) or f"no spill or failure on {counted(count, 'GPU')}"


def avoided(recommendation: Recommendation) -> str:
    if (fastest := recommendation.avoided) is None:
        return ""
    return f"{configuration(fastest)} (worst loss {loss(fastest)}): {compiled(fastest)}"


def scope(recommendation: Recommendation) -> str:
    shown = recommendation.sizes | conditions(recommendation.checks, recommendation.cold)
    return f"{recommendation.kernel} {show_params(shown)}".strip()


def facts(recommendation: Recommendation) -> dict[str, str]:
    ship, fallback = recommendation.ship, recommendation.fallback
    faster = recommendation.past_limits
    plain = f"{configuration(fallback)}: worst loss {loss(fallback)}" if fallback else ""
    if fallback and fallback.compiled_troubles:
        plain += f"; {compiled(fallback)}"
    return {
        "ship": configuration(ship),
        "but": noise(recommendation),
        "worst loss": loss(ship),
        "timed at": shapes(recommendation),
        "needs": needs(ship),
        "without those": plain,
        "compiled": compiled(ship) if recommendation.has_compiled_rows else "",
        "avoided": avoided(recommendation),
        "best two": pair(recommendation),
        "past limits": f"{configuration(faster.choice)} {past_limits(faster)}" if faster else "",
    }


def shown(recommendations: Sequence[Recommendation]) -> list[Recommendation]:
    """Leaves out the advice by size for a kernel that has many sizes."""
    return [
        recommendation
        for same in grouped(recommendations, lambda r: (r.kernel, r.basis))
        for recommendation in same
        if len(same) <= _MOST_SIZES + 1 or not recommendation.sizes
    ]


def render(recommendations: Sequence[Recommendation], show_all: bool) -> str:
    blocks = []
    chosen = recommendations if show_all else shown(recommendations)
    for alike in grouped(sorted(chosen, key=lambda r: r.basis), lambda r: (r.basis, *r.adapters)):
        caveat = " (software: not a guide to GPUs)" if alike[0].basis == "software" else ""
        blocks.append(f"Across {', '.join(alike[0].adapters)}{caveat}:")
        for recommendation in alike:
            lines = [f"  {name:<15}{fact}" for name, fact in facts(recommendation).items() if fact]
            blocks.append("\n".join([scope(recommendation), *lines]))
    if len(chosen) < len(recommendations):
        blocks.append("--all advises on each size of the kernels that have many.")
    return formats.fitted("\n\n".join(blocks))
