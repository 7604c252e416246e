"""What `list` prints."""

from collections.abc import Iterable, Sequence
from typing import Any

from portbench.model.kernel import Kernel, Size, as_values
from portbench.report import formats


def describe(kernel: Kernel) -> dict[str, Any]:
    return {
        "name": kernel.name,
        "doc": kernel.doc,
        "sizes": {
            name: {
                "doc": size.doc,
                "default": _fixed_default(size),
                **(
                    {"choices": list(size.choices)}
                    if size.choices
                    else {"minimum": size.minimum, "maximum": size.maximum}
                ),
            }
            for name, size in kernel.sizes.items()
        },
        "variants": [
            {
                "name": variant.name,
                "doc": variant.doc,
                "tuning": {
                    name: {"doc": t.doc, "default": list(t.default), "space": list(t.space)}
                    for name, t in variant.tuning.items()
                },
            }
            for variant in kernel.variants
        ],
    }


def _fixed_default(size: Size) -> list[int | str] | None:
    if callable(size.default):
        return None
    return as_values(size.default)


def _joined(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def overview(kernels: Sequence[Kernel]) -> str:
    rows = [
        {"kernel": k.name, "does": k.doc, "variants": " ".join(v.name for v in k.variants)}
        for k in kernels
    ]
    return f"{formats.table(rows, left=list(rows[0]))}\n\n`portbench list KERNEL` shows parameters."


def details(kernel: Kernel) -> str:
    sizes = [
        {
            "size": name,
            "default": _joined(_fixed_default(size) or ["to suit the adapter"]),
            "allowed": _joined(size.choices) or f"{size.minimum} to {size.maximum}",
            "meaning": size.doc,
        }
        for name, size in kernel.sizes.items()
    ]
    blocks = [
        f"{kernel.name}: {kernel.doc}",
        formats.table(sizes, left=("size", "default", "allowed", "meaning")),
    ]
    for variant in kernel.variants:
        tuning = [
            {
                "tuning": name,
                "default": _joined(t.default),
                "allowed": _joined(t.space),
                "meaning": t.doc,
            }
            for name, t in variant.tuning.items()
        ]
        role = " (the baseline)" if variant is kernel.variants[0] else ""
        rows = formats.table(tuning, left=("tuning", "default", "allowed", "meaning"))
        blocks.append(f"variant {variant.name}{role}: {variant.doc}\n{rows}".rstrip())
    return "\n\n".join(blocks)
