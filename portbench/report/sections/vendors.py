"""For each vendor: what was measured, compiled and published, and what is missing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from portbench.analysis.cautions import listed
from portbench.analysis.summary import grouped
from portbench.model.words import joined
from portbench.report import formats, phrases
from portbench.report.charts import Dots, Row
from portbench.report.content import Detail, Figure, Finding, Headline, Item, Part, Table, part
from portbench.report.evidence import Contests, Evidence, gpus_of
from portbench.report.phrases import counted, say, span
from portbench.report.ranking import figure_of, firm, over
from portbench.report.sections import published
from portbench.report.sections.published import Device
from portbench.report.sections.transpose import BASELINE, CLASSIC, EXCHANGES, chained, speedups
from portbench.results.compiled import Compiled
from portbench.results.row import Ratio

_VENDORS = ("NVIDIA", "AMD", "Intel", "Apple", "Adreno", "Mali")
_NAMES = {name.casefold(): name for name in _VENDORS} | {"qualcomm": "Adreno", "arm": "Mali"}
_MOST_MEASURED = 4  # rows of one vendor in the figure
_AXIS = "speed over classic threadgroup's"


@dataclass
class _Vendor:
    name: str
    measured: Contests = field(default_factory=dict)
    compiled: list[Compiled] = field(default_factory=list)
    published: list[Device] = field(default_factory=list)


def build(evidence: Evidence) -> Iterator[Part]:
    items: list[Item] = []
    compiled = evidence.result_set.compiled
    if chained(evidence) or any(record.kernel == "transpose" for record in compiled):
        vendors = _vendors(evidence, 32)
        items += [
            Headline(_summary(evidence, vendors)) if evidence.compares_vendors else "",
            *_answer(evidence, vendors),
            _figure(vendors, 32),
            Table("Every measured GPU", list(_measured_rows(vendors)), folded=True),
            *map(Detail, _instructions(vendors)),
            *_chosen_sizes(vendors),
            published.on_intel(),
            published.CREDIT,
        ]
        more: list[Item] = [_figure(_vendors(evidence, 8), 8), published.CAUTIONS]
        question = "How far can its figures be compared with these?"
        items += part("The 2020 study", question, more, detail=True)
    if compiled:
        table = Table("Every compiled kernel", list(_compiled_rows(compiled)), folded=bool(items))
        items.insert(len(items) - 1, table)
    yield from part("Vendors", "What is known of each maker's GPUs?", items)


def _vendors(evidence: Evidence, block: int) -> list[_Vendor]:
    found = {name: _Vendor(name) for name in _VENDORS}

    def of(vendor: str) -> _Vendor:
        name = _NAMES.get(vendor.casefold(), vendor)
        return found.setdefault(name, _Vendor(name))

    for platform, timed in evidence.contests(chained(evidence, block)).items():
        if platform.kind == "hardware":
            of(platform.adapter.vendor).measured[platform] = timed
    for record in evidence.result_set.compiled:
        if record.kernel == "transpose" and record.sizes.get("block") == block:
            of(record.vendor).compiled.append(record)
    for device in published.devices(block):
        of(device.vendor).published.append(device)
    return list(found.values())


def _measured(evidence: Evidence, vendors: Sequence[_Vendor]) -> list[str]:
    ratios = {
        vendor.name: firm(speedups(evidence.quotable(vendor.measured), "shuffle", **CLASSIC))
        for vendor in vendors
    }
    return [f"{figure_of(found)} on {name}" for name, found in ratios.items() if found]


def _published(vendors: Sequence[_Vendor]) -> list[str]:
    return [
        f"{span(ratios)} on {vendor.name}"
        for vendor in vendors
        if (
            ratios := [d.ratios["shuffle"].value for d in vendor.published if "shuffle" in d.ratios]
        )
    ]


def _summary(evidence: Evidence, vendors: Sequence[_Vendor]) -> str:
    if len(measured := _measured(evidence, vendors)) > 1:
        return f"By vendor, classic shuffles run at {listed(measured)}."
    timed = [vendor.name for vendor in vendors if vendor.measured]
    return (
        f"{f'Only {listed(timed)} was' if len(timed) == 1 else 'Too little was'} timed here, and "
        f"vendors differ: a 2020 study put classic shuffles at {listed(_published(vendors))}."
    )


def _answer(evidence: Evidence, vendors: Sequence[_Vendor]) -> Iterator[Item]:
    sentences = []
    if measured := _measured(evidence, vendors):
        sentences.append(
            say(
                "Against classic `threadgroup`, classic `shuffle` was measured at {figures}.",
                figures=listed(measured),
            )
        )
    if missing := [vendor.name for vendor in vendors if not vendor.measured]:
        sentences.append(f"These files hold no time from {joined(missing, 'or')}.")
    yield Finding(evidence.kind, " ".join(sentences)) if sentences else ""


def _figure(vendors: Sequence[_Vendor], block: int) -> Figure:
    rivals = EXCHANGES[1:] if block == 32 else EXCHANGES[1:2]
    rows: list[Row[Mapping[str, Ratio | str]]] = []
    for vendor in vendors:
        start = len(rows)
        for platform, timed in list(vendor.measured.items())[:_MOST_MEASURED]:
            ratios = {variant: over(timed, variant, BASELINE, **CLASSIC) for variant in rivals}
            kind = "--quick" if timed.is_quick(platform) else "measured"
            rows.append(Row(platform.name, ratios, vendor.name, kind=kind))
        rows += (Row(d.name, d.ratios, vendor.name, kind="published") for d in vendor.published)
        if vendor.compiled:
            gpus = gpus_of(vendor.compiled)
            label = gpus[0].title() if len(gpus) == 1 else counted(len(gpus), "GPU")
            sizes = [record.subgroup_size for record in vendor.compiled if record.subgroup_size]
            facts = f"no time; {phrases.lanes(sizes)}" if sizes else "no time"
            rows.append(Row(label, {"shuffle": facts}, vendor.name, kind="compiled"))
        if len(rows) == start and block == 32:
            rows.append(
                Row("any GPU", {"shuffle": "nothing is known"}, vendor.name, kind="missing")
            )
    remarks = {
        vendor.name: "not measured here" if vendor.compiled else "not measured or compiled here"
        for vendor in vendors
        if not vendor.measured
    } | {
        vendor.name: f"{_MOST_MEASURED} of {len(vendor.measured)} shown"
        for vendor in vendors
        if len(vendor.measured) > _MOST_MEASURED
    }
    chart = Dots(
        title=f"The classic {block}x{block} transpose, by vendor",
        rows=rows,
        axis=_AXIS,
        remarks=remarks,
    )
    caption = say(
        "Hollow marks were published in 2020. The number at the right is `shuffle`'s. Compiled "
        "means that a driver's compiler ran without the GPU."
    )
    return Figure(caption, [chart], pinned=True)


def _measured_rows(vendors: Sequence[_Vendor]) -> Iterator[dict[str, str]]:
    """Nothing, if the figure has them all."""
    if all(len(vendor.measured) <= _MOST_MEASURED for vendor in vendors):
        return
    for vendor in vendors:
        for platform, timed in vendor.measured.items():
            ratios = {rival: over(timed, rival, BASELINE, **CLASSIC) for rival in EXCHANGES[1:]}
            yield {"GPU": platform.name, "vendor": vendor.name} | {
                "evidence": "--quick" if timed.is_quick(platform) else "measured",
                **{n: r if isinstance(r, str) else formats.ratio(r) for n, r in ratios.items()},
            }


def _instructions(vendors: Sequence[_Vendor]) -> Iterator[Item]:
    shares = {
        vendor.name: found
        for vendor in vendors
        if (found := [s for gpu in _by_gpu(vendor.compiled) if (s := _shuffle_share(gpu))])
    }
    if shares:
        yield say(
            "Compiled code gives no speed, but shows what a shuffle becomes. With the fewest rows "
            "that the subgroups allow, `shuffle`'s count of instructions over `threadgroup`'s is "
            "{shares}. A loop counts once. The compilers are {compilers}, which need not be the "
            "ones that a vendor ships.",
            shares=joined([f"{span(each)} for {name}" for name, each in shares.items()], "and"),
            compilers=_compilers([record for vendor in vendors for record in vendor.compiled]),
        )


def _chosen_sizes(vendors: Sequence[_Vendor]) -> Iterator[Item]:
    """Intel's compiler picks a subgroup size for each shader, which can rule a variant out."""
    compiled = next(vendor.compiled for vendor in vendors if vendor.name == "Intel")
    classic = [r for r in compiled if r.variant == "shuffle" and r.tuning.get("rows") == 1]
    short = [r for r in classic if r.subgroup_size and r.subgroup_size < r.min_lanes]
    if short:
        yield say(
            "Intel's compiler picks a subgroup size for each shader. Classic `shuffle` gets "
            "{lanes} on {gpus}, too few to run.",
            lanes=phrases.lanes(record.subgroup_size or 0 for record in short),
            gpus=listed(gpus_of(short)),
        )


def _compilers(records: Sequence[Compiled]) -> str:
    names = [record.compiler for record in records]
    return "Mesa's" if all("Mesa" in name for name in names) else listed(names)


def _by_gpu(records: Sequence[Compiled]) -> list[list[Compiled]]:
    return grouped(records, lambda record: (record.gpu, record.compiler))


def _shuffle_share(records: Sequence[Compiled]) -> float | None:
    """Of two configurations that are alike in all but the exchange."""
    counts = {
        (r.tuning.get("rows", 0), r.tuning.get("workgroup", 0), r.variant): r.instructions
        for r in records
        if r.status == "ok" and r.instructions
    }
    for rows, workgroup, variant in sorted(counts):
        if variant == "shuffle" and (baseline := counts.get((rows, workgroup, BASELINE))):
            return counts[rows, workgroup, variant] / baseline
    return None


def _compiled_rows(records: Sequence[Compiled]) -> Iterator[dict[str, str]]:
    for same in grouped(records, lambda record: (record.gpu, record.compiler, record.kernel)):
        sizes = [record.subgroup_size for record in same if record.subgroup_size]
        spilling = [record.variant for record in same if record.memory_trouble]
        failing = [record.variant for record in same if record.status not in ("ok", "skipped")]
        yield {
            "GPU": same[0].gpu,
            "kernel": same[0].kernel,
            "subgroups": phrases.lanes(sizes) if sizes else "",
            "pipelines compiled": f"{sum(r.status == 'ok' for r in same)} of {len(same)}",
            "some spill": ", ".join(dict.fromkeys(spilling)),
            "some fail": ", ".join(dict.fromkeys(failing)),
            "compiler": same[0].compiler,
        }
