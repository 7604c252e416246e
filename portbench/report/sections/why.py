"""Why a shader is slower than its twin: exchanges, coalescing, padding and tiling."""

import math
from collections.abc import Callable, Iterator, Mapping

from portbench.model.values import Value
from portbench.report.content import Detail, Finding, Item, Part, part
from portbench.report.evidence import Evidence, count
from portbench.report.phrases import say
from portbench.report.sections import exchange, transpose
from portbench.report.twins import Question, Shader, compared


def _in_32s(*extents: str) -> Callable[[Mapping[str, Value]], float]:
    def how_many(sizes: Mapping[str, Value]) -> float:
        halo = count(sizes, "order")
        return math.prod(max(count(sizes, name) - halo, 1) for name in extents) / 32

    return how_many


EXCHANGES = Question(
    "transpose",
    {
        "threadgroup": Shader("threadgroup", {"rows": 1}),
        "hybrid": Shader("hybrid", {"rows": 1}),
        "shuffle": Shader("shuffle", {"rows": 1}),
        "ballot": Shader("ballot", {"rows": 1}),
    },
    [("ballot", "shuffle", "subgroup operations"), ("threadgroup", "hybrid", "barriers")],
    ["barriers", "bank passes", "subgroup operations"],
    "transpose",
    lambda sizes: count(sizes, "matrices") * count(sizes, "repeats"),
    counted_at={"matrices": 64, "repeats": 3},
)
COALESCING = Question(
    "copy",
    {
        f"{variant} {elements}": Shader(variant, {"elements": elements, **tuning})
        for elements in (4, 16)
        for variant, tuning in (("streaming", {}), ("interleaved", {"width": 1}))
    },
    [(f"streaming {n}", f"interleaved {n}", "sectors") for n in (4, 16)],
    ["sectors"],
    "32 elements",
    _in_32s("n"),
)
PADDING = Question(
    "dense-transpose",
    {
        f"{variant} {side}": Shader(variant, {"tile": side, "down": 0})
        for side in (32, 16)
        for variant in ("tile", "padded")
    },
    [(f"tile {side}", f"padded {side}", "bank passes") for side in (32, 16)],
    ["bank passes", "sectors"],
    "32 elements",
    _in_32s("height", "width"),
)


def tiling(order: int) -> Question:
    tiled = {f"tile-{axis}": Shader(f"tile-{axis}", {f"t{axis}": 4}) for axis in "xyz"}
    twins = ("tile-x", "tile-y"), ("tile-x", "untiled"), ("tile-z", "tile-y")
    return Question(
        "laplacian",
        {"untiled": Shader("untiled"), **tiled},
        [(*pair, "sectors") for pair in twins],
        ["sectors"],
        "32 points",
        _in_32s("nx", "ny", "nz"),
        fixed={"order": order},
    )


def build(evidence: Evidence) -> Iterator[Part]:
    def answer(question: Question) -> list[Item]:
        workloads = evidence.leading(
            question.kernel, lambda case: question.fixed.items() <= case.sizes.items()
        )
        return list(compared(evidence, question, evidence.contests(workloads)))

    chained = evidence.contests(transpose.chained(evidence))
    exchanges = list(compared(evidence, EXCHANGES, chained))
    stages = exchange.stages(chained)
    parts = [
        *part(
            "Hybrid and ballot",
            "",
            [
                say(
                    "Classic `hybrid` sends only the long distances through memory, for narrow "
                    "subgroups. `ballot` votes on each bit."
                ),
                *exchanges,
                Detail(stages) if exchanges else stages,
            ],
        ),
        *part(
            "Coalescing",
            "",
            [
                say(
                    "Memory comes in sectors of 32 bytes. Each thread copies 4 or 16 elements: "
                    "consecutive ones in `streaming`, and beside its neighbours' in `interleaved`."
                ),
                *answer(COALESCING),
            ],
        ),
        *part(
            "Padding",
            "",
            [
                say(
                    "Lanes that want one bank of workgroup memory take a pass each. `padded` adds "
                    "a column to the dense transpose's tile, of side 32 or 16."
                ),
                *answer(PADDING),
            ],
        ),
        *part(
            "Tiling",
            "",
            [
                "Each thread of the 7-point Laplacian takes four points along one axis. Along x, "
                "that moves neighbouring lanes apart.",
                *answer(tiling(2)),
            ],
        ),
        *part("Tiling at order 8", "Is it the same with 25 points?", answer(tiling(8)), True),
    ]
    method: list[Item] = [
        say(
            "`profile` counts the source, before any compiler or cache. `inspect` compiles it, "
            "perhaps with another driver and for another GPU."
        ),
        Detail(
            "The counts are made with this report, of the very WGSL that was timed, and are scaled "
            "up from a sample of a large grid's workgroups. The compiled code is of one thread, "
            "with each loop once."
        ),
    ]
    is_counted = any(isinstance(item, Finding) for each in parts for item in each.items)
    items: list[Item] = [*(method if is_counted else ()), *parts]
    yield from part("Why some are slower", "What tells a slow shader from its faster twin?", items)
