"""What `recommend` prints, and the report repeats."""

from collections.abc import Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.recommend import Choice, Recommendation
from portbench.analysis.summary import grouped
from portbench.model.values import show_params
from portbench.report import formats

_MOST_SIZES = 4


def configuration(choice: Choice) -> str:
    return f"{choice.variant} {show_params(choice.tuning)}".strip()


def needs(choice: Choice) -> str:
    found = [f"subgroups of {choice.min_subgroup_size} lanes or more"] * bool(
        choice.min_subgroup_size
    )
    return ", and ".join(
        found + ["more than WebGPU's default limits"] * choice.exceeds_default_limits
    )


def loss(choice: Choice) -> str:
    if choice.gaps:
        return listed(f"{why} on {place}" for place, why in choice.gaps.items())
    return f"{choice.worst_loss:.1%} on {choice.worst_on}" if choice.worst_loss else "none"


def gain(recommendation: Recommendation) -> str:
    ship, second = recommendation.ship, recommendation.second
    if second is None:
        return "nothing to gain"
    if ship.gaps:
        return f"{configuration(second)}, fills {len(ship.gaps) - len(second.gaps)} of the gaps"
    gained = second.efficiency / ship.efficiency - 1
    left = f"leaves a worst loss of {second.worst_loss:.1%}"
    return f"{configuration(second)}, gains {gained:.1%} and {left}"


def scope(recommendation: Recommendation) -> str:
    checks = {} if recommendation.checks == "all" else {"checks": recommendation.checks}
    return f"{recommendation.kernel} {show_params(recommendation.sizes | checks)}".strip()


def facts(recommendation: Recommendation) -> dict[str, str]:
    ship, second, fallback = recommendation.ship, recommendation.second, recommendation.fallback
    second_needs = f" (needs {needs(second)})" if second and needs(second) else ""
    return {
        "ship": configuration(ship),
        "worst loss": loss(ship),
        "needs": needs(ship),
        "without those": f"{configuration(fallback)}: worst loss {loss(fallback)}"
        if fallback
        else "",
        "a second": gain(recommendation) + second_needs,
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
    return formats.printable("\n\n".join(blocks))
