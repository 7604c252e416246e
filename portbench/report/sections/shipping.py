"""What to ship: one configuration of each kernel, or two where that gains much."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from portbench import kernels
from portbench.analysis.cautions import listed
from portbench.analysis.recommend import Advisor, Choice, PastLimits, Recommendation
from portbench.analysis.summary import grouped
from portbench.model.values import Value, show_params
from portbench.model.words import joined
from portbench.report import advice, formats, phrases
from portbench.report.charts import Dots, Row
from portbench.report.content import (
    Commands,
    Detail,
    Figure,
    Finding,
    Headline,
    Item,
    Part,
    Table,
    part,
)
from portbench.report.evidence import Evidence
from portbench.report.phrases import code, percent, say
from portbench.results.row import Ratio

_MOST_COMMANDS = 8  # for one shader
_NOT_SHIPPED = ("stride",)  # it measures the memory, and computes nothing of use


def recommendations(evidence: Evidence) -> list[Recommendation]:
    found = Advisor(evidence.advisable, evidence.compiled).recommendations()
    return sorted(found, key=lambda r: (r.basis, r.kernel != "transpose", r.kernel))


def as_data(found: Sequence[Recommendation]) -> list[dict[str, object]]:
    return [msgspec.structs.asdict(each) for each in found]


def build(evidence: Evidence, found: Sequence[Recommendation]) -> Iterator[Part]:
    full = [each for each in found if not each.quick and each.kernel not in _NOT_SHIPPED]
    overall = [each for each in full if each.basis == evidence.kind and not each.sizes]
    if not overall:
        return
    steady = [each for each in overall if not each.too_noisy_against]
    commands = [
        _command(each, choice, _own_shape(evidence, each, choice, sizes) | sizes)
        for each in steady
        for choice in each.shipped
        if _has_source(each.kernel, choice.variant)
        for sizes in (choice.used_at or [{}])[:_MOST_COMMANDS]
    ]
    fitted = [
        each.kernel
        for each in steady
        for choice in each.shipped
        if any(_own_shape(evidence, each, choice, sizes) for sizes in choice.used_at)
    ]
    faster = [(each, each.past_limits) for each in steady if each.past_limits]
    software = " Software times are no guide to GPUs." if evidence.kind == "software" else ""
    items: list[Item] = [
        Headline(_advice(overall[0], brief=True)),
        Finding(evidence.kind, _advice(overall[0], brief=False) + software),
        Figure(
            "A loss is the speed given up against the best configuration for that adapter and "
            f"problem. The worst is over all timed shapes, on {_adapters(evidence, overall)}.",
            [_losses(steady)] if steady else [],
            pinned=True,
        ),
        "Each choice has the best harmonic mean of speeds within WebGPU's default limits, and was "
        "wrong nowhere.",
        Detail(
            say(
                "A pair is chosen as a pair, since the best single shader is often in neither "
                "half. `portbench recommend --out` saves rules for each device."
            )
        ),
        Table("What to ship", [row for each in overall for row in _rows(each)]),
        _single_shapes(overall),
        _all_past_limits(faster),
        *(Detail(_past_limits(*pair)) for pair in faster),
        *(_avoided(each, each.avoided) for each in steady if each.avoided),
        "These print each shader as an application would paste it." if commands else "",
        f"Set your own sizes for {joined(dict.fromkeys(fitted))}: the shader is made for them."
        if fitted
        else "",
        Commands(commands),
    ]
    for alike in grouped(full, lambda recommendation: recommendation.basis):
        rows = [{"kernel": advice.scope(each)} | advice.facts(each) for each in advice.shown(alike)]
        items.append(Table(f"All the advice from {alike[0].basis}, by problem", rows, folded=True))
    yield from part("What to ship", "Which shaders stay close to the best everywhere?", items)


def _adapters(evidence: Evidence, overall: Sequence[Recommendation]) -> str:
    labels = {label for each in overall for label in each.adapters}
    return phrases.named(platform for platform in evidence.ranked if platform.label in labels)


def _has_source(kernel: str, variant: str) -> bool:
    """A reader has their own file already, and a call of the API has no shader."""
    built_in = kernels.builtin(kernel).variants if kernel in kernels.names() else ()
    is_call = any(each.name == variant and not each.shaders for each in built_in)
    return not (is_call or variant.lower().endswith(".wgsl"))


def _own_shape(
    evidence: Evidence, recommendation: Recommendation, choice: Choice, sizes: dict[str, Value]
) -> dict[str, Value]:
    """The main shape, if the WGSL was seen to differ between the shapes of this problem."""
    for workload in evidence.advisable:
        if (workload.kernel, workload.sizes) == (recommendation.kernel, sizes):
            for platform in workload.contests:
                timed = (c.best(choice.variant, **choice.tuning) for c in workload.shapes(platform))
                cases = [measurement.case for measurement in timed if measurement]
                if len({case.shader for case in cases}) > 1:
                    return {
                        name: cases[0].sizes[name]
                        for name in cases[0].scaled
                        if name in cases[0].sizes
                    }
    return {}


def _single_shapes(overall: Sequence[Recommendation]) -> str:
    single = [each.kernel for each in overall if each.shape_count == 1]
    if not single:
        return ""
    subject = (
        "Each kernel" if len(single) == len(overall) > 1 else f"For {listed(single)}, each problem"
    )
    return f"{subject} was timed at one shape. The advice claims nothing of other shapes."


def _all_past_limits(found: Sequence[tuple[Recommendation, PastLimits]]) -> str:
    gains = [
        f"{code(advice.configuration(faster.choice))} "
        f"{'fills a gap' if faster.gain is None else f'gains {faster.gain:.1%}'} in {each.kernel}"
        for each, faster in found
    ]
    return f"Past the default limits, {joined(gains)}." if gains else ""


def _past_limits(recommendation: Recommendation, faster: PastLimits) -> str:
    name = code(advice.configuration(faster.choice))
    return f"For {recommendation.kernel}, {name} {advice.past_limits(faster)}."


def _own_sizes(recommendation: Recommendation, choice: Choice) -> list[dict[str, Value]]:
    """Those at which it is the one to use on every adapter."""
    others = [other for other in recommendation.shipped if other is not choice]
    return [sizes for sizes in choice.used_at if all(sizes not in o.used_at for o in others)]


def _used_for(recommendation: Recommendation, choice: Choice) -> str:
    """Nothing for a single shader, or for one of a pair that is chosen by adapter."""
    shipped = recommendation.shipped
    is_split = len(shipped) > 1 and all(_own_sizes(recommendation, each) for each in shipped)
    own = _own_sizes(recommendation, choice) if is_split else []
    names = [phrases.problem(recommendation.kernel, sizes) for sizes in own if sizes]
    broadest = [name for name in names if not any(name.startswith(f"{n} ") for n in names)]
    return listed(broadest) if broadest else ""


def _loss(choice: Choice, own: bool = False) -> str:
    if choice.gaps:
        return f"no time in {phrases.counted(len(choice.gaps), 'place')}"
    return percent(choice.own_worst_loss if own else choice.worst_loss)


def _noise(recommendation: Recommendation) -> str:
    one = code(advice.configuration(recommendation.ship))
    return f"too noisy to choose between {one} and {code(recommendation.too_noisy_against)}"


def _advice(recommendation: Recommendation, brief: bool) -> str:
    kernel, shipped = recommendation.kernel, recommendation.shipped
    if recommendation.too_noisy_against:
        return f"For {kernel}, the times are {_noise(recommendation)}."
    is_one_variant = len(shipped) > len({choice.variant for choice in shipped})
    noun = " transposes" if kernel == "transpose" else ""

    def name(choice: Choice) -> str:
        shown = choice.variant if brief and not is_one_variant else advice.configuration(choice)
        use = _used_for(recommendation, choice)
        return f"{code(shown)} for {use}{noun}" if use else code(shown)

    says_kernel = noun and any(_used_for(recommendation, choice) for choice in shipped)
    text = f"{'Ship' if says_kernel else f'For {kernel}, ship'} {' and '.join(map(name, shipped))}"
    if len(shipped) > 1 and not _used_for(recommendation, shipped[0]):
        text += ", each where it is the faster"
    if shipped[0].gaps:
        return f"{text}, though that has {_loss(shipped[0])}."
    if shipped[0].worst_loss:
        text += f": on the shapes timed, that loses at most {_loss(shipped[0])} of the best speed"
    else:
        text += ": that loses nothing on these adapters and shapes"
    if len(shipped) > 1 and not recommendation.ship.gaps:
        text += f", where one shader would lose {_loss(recommendation.ship)}"
    return f"{text}."


def _avoided(recommendation: Recommendation, faster: Choice) -> str:
    return (
        f"For {recommendation.kernel}, {code(advice.configuration(faster))} would lose only "
        f"{_loss(faster)} here. It is passed over for its compiled code: {advice.compiled(faster)}."
    )


def _losses(steady: Sequence[Recommendation]) -> Dots:
    def losses(each: Recommendation) -> Mapping[str, Ratio | str]:
        choices = {"one shader": each.ship, "the best two": (each.pair or [each.ship])[0]}
        return {
            name: _loss(choice) if choice.gaps else Ratio(choice.worst_loss, None)
            for name, choice in choices.items()
        }

    rows = [Row(advice.scope(each), losses(each)) for each in steady]
    return Dots(
        title="The price of shipping few shaders",
        rows=rows,
        axis="worst loss of speed",
        percentages=True,
    )


def _shapes(choice: Choice) -> str:
    shapes = choice.shapes
    return f"{len(shapes)} shapes" if len(shapes) > 1 else "".join(map(show_params, shapes))


def _rows(recommendation: Recommendation) -> Iterator[dict[str, str]]:
    kernel = {"kernel": advice.scope(recommendation)}
    if recommendation.too_noisy_against:
        yield kernel | {"ship": _noise(recommendation)}
        return
    shipped = recommendation.shipped
    for choice in shipped:
        use = _used_for(recommendation, choice) or (
            "where it is the faster" if len(shipped) > 1 else "all"
        )
        yield kernel | {
            "ship": code(advice.configuration(choice)),
            "for": use,
            "timed at": _shapes(choice),
            "worst loss": _loss(choice, own=True),
            "needs": advice.needs(choice, brief=True) or "nothing",
            "compiled": advice.compiled(choice) if choice.compiled_troubles else "",
        }


def _command(recommendation: Recommendation, choice: Choice, sizes: dict[str, Value]) -> str:
    name = recommendation.kernel
    words = ["portbench", "source", name if name in kernels.names() else f"{name}.py"]
    words += ["--variant", choice.variant, *formats.set_flags(sizes | choice.tuning)]
    return shlex.join([*words, "--ship"])
