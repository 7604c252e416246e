"""What `profile` prints: the advice, the totals, and the source with its counts beside it."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import astuple, replace

from portbench.cli.tables.profile_source import annotated, count_cells
from portbench.commands.profile import Profile
from portbench.model.kernel import Kernel
from portbench.model.values import Value, show_params
from portbench.plan.bare.flags import SHADER_SUFFIXES
from portbench.plan.bare.setup import shortened
from portbench.plan.recorded.variants import RECORDED
from portbench.report import formats
from portbench.results.profiled import ProfiledDispatch, ProfiledLine

_MOST_LISTINGS = 3  # of one configuration, beside those that the advice names
_MOST_DOUBTS = 3
_MOST_DISPATCHES = 12
_CLEAN = "Nothing that is counted here is wasted enough to matter"
_FOOTNOTE = (
    "These are counts of the source as written, before any compiler or cache, and not times. "
    "(2x) marks a count that is twice the least that it could be. "
    "Whether the shader is right is for `portbench verify` to say."
)


def render(profiles: Sequence[Profile], kernel: Kernel) -> str:
    if not profiles:
        return "Nothing was counted."
    heading, names = _names(profiles)
    named = list(zip(names, profiles, strict=True))
    counted = [(name, each) for name, each in named if each.listings]
    blocks = [heading, *(_sentences(name, each) for name, each in named)]
    if counted[1:]:
        blocks.append(_totals(counted))
    for name, profile in counted:
        title = _told_apart(profile.head, [each.head for each in profiles])
        blocks += [f"== {title}" if name else "", *_sources(profile), _dispatches(profile)]
    if counted:
        blocks.append(formats.fitted("\n".join(_notes([each for _, each in counted], kernel))))
    blocks.append(kernel.note_on_inputs)
    return formats.printable("\n\n".join(filter(None, blocks)))


def _names(profiles: Sequence[Profile]) -> tuple[str, list[str]]:
    """The heading has what they all share. A name has what tells apart those of one variant."""
    heads = [each.head for each in profiles]
    title, variant = heads[0].kernel, heads[0].variant
    if not heads[1:] and variant != RECORDED:
        title = variant if variant.lower().endswith(SHADER_SUFFIXES) else f"{title}/{variant}"
    lanes = sorted({row.subgroup_size for each in profiles for row in each.rows})
    heading = f"{title} {show_params(_shared(heads))}".strip()
    heading += f": counted at {' and '.join(map(str, lanes))} lanes, not timed"
    names = [_told_apart(x, [y for y in heads if y.variant == x.variant]) for x in heads]
    return heading, names if heads[1:] else [""]


def _shared(heads: Sequence[ProfiledLine]) -> dict[str, Value]:
    return {k: v for k, v in heads[0].params.items() if all(x.params.get(k) == v for x in heads)}


def _told_apart(head: ProfiledLine, others: Sequence[ProfiledLine]) -> str:
    own = {name: x for name, x in head.params.items() if name not in _shared(others)}
    return f"{head.variant} {show_params(own)}".strip()


def _sentences(name: str, profile: Profile) -> str:
    rows = profile.rows
    advice = sorted((each for row in rows for each in row.advice), key=lambda each: each.rank)
    doubts = [each for row in rows for each in row.cautions] + [
        f"{'Not counted' if row.status == 'skipped' else row.status.upper()}: {row.reason}"
        for row in profile.uncounted
    ]
    if (more := len(doubts) - _MOST_DOUBTS) > 1:
        doubts[_MOST_DOUBTS:] = [f"--json has {more:,} more of these."]
    made_up = sorted({name for row in rows for name in row.made_up})
    limits = ["in the workgroups that were sampled"] if any(row.sampled for row in rows) else []
    limits += ["with these inputs"] if made_up else []
    lines = [*(each.text for each in advice), *doubts] or [f"{', '.join([_CLEAN, *limits])}."]
    if made_up:
        lines.append(
            f"The counts depend on the made-up contents of {', '.join(f'`{x}`' for x in made_up)}. "
            f"Give real ones with --buffer {made_up[0]}=FILE.npy."
        )
    text = "\n".join(lines)
    return formats.fitted(f"{name}:\n{textwrap.indent(text, '  ')}" if name else text)


def _traffic(dispatches: Sequence[ProfiledDispatch]) -> dict[str, str]:
    def total(name: str) -> int:
        return sum(getattr(each, name) for each in dispatches)

    def per_byte(name: str) -> str:
        return f"{total(name) / distinct:,.2f}" if (distinct := total("distinct_bytes")) else "-"

    sizes = {x: formats.byte_size(total(f"{x}_bytes")) for x in ("asked", "fetched", "distinct")}
    floats, integers = per_byte("float_operations"), per_byte("integer_operations")
    return sizes | {"float ops/byte": floats, "int ops/byte": integers}


def _totals(named: Sequence[tuple[str, Profile]]) -> str:
    """A column for each configuration."""
    columns = {
        name: count_cells(each.rows) | _traffic([x for row in each.rows for x in row.dispatches])
        for name, each in named
    }
    rows = [
        {"in all": count, **{name: cells[count] or "0" for name, cells in columns.items()}}
        for count in next(iter(columns.values()))
        if any(cells[count] for cells in columns.values())
    ]
    return formats.table(rows, left=["in all"])


def _sources(profile: Profile) -> Iterator[str]:
    left_out = 0
    for place, listing in enumerate(profile.listings):
        rows = list(listing.rows.values())
        if place < _MOST_LISTINGS or any(row.advice for row in rows):
            yield (f"`{rows[0].pipeline}`:\n" if profile.listings[1:] else "") + annotated(listing)
        else:
            left_out += 1
    if left_out:
        yield f"Of the pipelines that do less, {left_out:,} not listed. --json has them all."


def _dispatches(profile: Profile) -> str:
    """Those with the same counts share a row."""
    alike = defaultdict(list)
    for row in profile.rows:
        for each in row.dispatches:
            alike[row.pipeline, astuple(replace(each, dispatch=0))].append(each)
    largest = sorted(alike, key=lambda key: -sum(each.fetched_bytes for each in alike[key]))
    rows = []
    for key in sorted(largest[:_MOST_DISPATCHES], key=lambda key: alike[key][0].dispatch):
        first, *others = alike[key]
        rows.append(
            {
                "dispatch": f"{first.dispatch}" + (f" and {len(others):,} more" if others else ""),
                "pipeline": key[0] if profile.listings[1:] else "",
                "workgroups": " x ".join(f"{extent:,}" for extent in shortened(first.grid)),
                "fills a GPU": "yes" if first.fills_gpu else "no",
                **_traffic([first]),
                "sampled": _sample(first),
            }
        )
    rest = sum(len(alike[key]) for key in largest[_MOST_DISPATCHES:])
    table = formats.table(rows, left=["dispatch", "pipeline", "sampled"])
    return table + (f"\nand {rest:,} that fetch less, which --json has" if rest else "")


def _sample(dispatch: ProfiledDispatch) -> str:
    count = f"{dispatch.counted_workgroups:,} of {dispatch.workgroups:,}"
    return {"whole": "", "spread": count, "first": f"the first {count}"}[dispatch.sampling]


def _notes(profiles: Sequence[Profile], kernel: Kernel) -> Iterator[str]:
    rows = [row for each in profiles for row in each.rows]
    yield _FOOTNOTE
    if any(row.sampled for row in rows):
        yield "The counts of a sampled dispatch are scaled up from the workgroups that ran."
    if any(row.file == "source" for row in rows):
        yield "Lines of `source` are numbered as `portbench source` prints them."
