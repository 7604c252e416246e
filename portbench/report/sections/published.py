"""The 2020 study's figures, as ratios."""

import csv
from importlib import resources
from typing import NamedTuple

from portbench.analysis.summary import grouped
from portbench.report.phrases import span
from portbench.results.row import Ratio

CREDIT = (
    "The published figures are from Brian Merchant and Raph Levien's study of 2020, in GLSL on "
    "Vulkan (github.com/bzm3r/transpose-timing-tests, commit 6ab5c93). They are peak rates with "
    "no intervals, taken by another method, and are in no ranking here."
)
CAUTIONS = (
    "Compare their ratios and not their rates: their two runs on the RTX 2060 differ by 1.6x. "
    "Their shuffle and ballot loops start each repeat from the input, and their threadgroup and "
    "hybrid loops do not, so a compiler could fold the former. Mesa's compiler for Intel does not, "
    "but their driver very likely did: their 8x8 rate on the HD 520 leaves time for two "
    "instructions a repeat, and Mesa's code has 36. Their shuffle stages are unrolled, while their "
    "hybrid stages are a loop over tables. Their hybrid needs 16 lanes though it was meant for 8, "
    "and Mesa gives it 16."
)


class Device(NamedTuple):
    vendor: str
    name: str
    ratios: dict[str, Ratio]  # over the better of their one- and two-dimensional `threadgroup`


def on_intel() -> str:
    """The study's most striking result."""
    gains = span(each.ratios["shuffle"].value for each in devices(8) if each.vendor == "Intel")
    return (
        f"The 2020 study's {gains} for 8x8 shuffles on Intel very likely came from a compiler "
        "that folded their loop."
    )


def devices(block: int) -> list[Device]:
    text = resources.files(__package__).joinpath("published-2020.csv").read_text(encoding="utf-8")
    rows = [row for row in csv.DictReader(text.splitlines()) if int(row["block"]) == block]
    found = []
    for device in grouped(rows, lambda row: row["device"]):
        rates = {row["variant"]: float(row["peak_transposes_per_s"]) for row in device}
        baseline = max(rate for variant, rate in rates.items() if variant.startswith("threadgroup"))
        ratios = {
            variant: Ratio(rates[variant] / baseline, None)
            for variant in ("shuffle", "hybrid", "ballot")
            if variant in rates
        }
        name = device[0]["device"]
        for needless in ("GeForce ", "Intel(R) ", "Graphics ", "Radeon ", " Series"):
            name = name.replace(needless, "")
        found.append(Device(device[0]["vendor"], name, ratios))
    return found
