"""The rule that shares a gemv's threads out to suit its shape."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from portbench.kernels._shared import saved_constants, shader
from portbench.model.kernel import Dispatch, Launch, Params, Tuning, Variant, ceil_div, fold
from portbench.model.resources import Scratch

_LINE_QUADS = 8  # of f32, in a cache line
_SHARING = ("TEAMS", "LANES", "BATCH", "GROUP_ROWS")
_FEW_THREADS = 2**16  # too few to keep a large GPU's memory busy, unless they load ahead


class Split(NamedTuple):
    """A workgroup has `teams` of `lanes` threads. `bands` workgroups cover the rows."""

    teams: int
    lanes: int
    batch: int
    group_rows: int
    bands: int
    slices: int
    slice_length: int
    loads_ahead: bool = False


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _cut(length: int, step: int, wanted: int) -> tuple[int, int]:
    """The count and length of up to `wanted` slices, each a whole number of steps."""
    slice_length = step * ceil_div(length, step * max(1, wanted))
    return ceil_div(length, slice_length), slice_length


def _row_bands(p: Params, teams: int, rows: int, skewed: bool) -> int:
    spacing = max(teams, 4) if skewed else teams
    return ceil_div(p.m, spacing * rows) * spacing // teams


def _along_rows(p: Params, skewed: bool) -> Split:
    quads = ceil_div(p.n + 3 * skewed, 4)
    lanes = min(p.workgroup, _power_of_two(quads))
    while lanes > _LINE_QUADS and -quads % lanes > quads // 4:  # too many would idle at the end
        lanes //= 2
    teams = p.workgroup // lanes
    rows = min(p.loads, _power_of_two(ceil_div(p.m, 4 if skewed else 1)))
    batch = p.loads // rows
    bands = _row_bands(p, teams, rows, skewed)

    # A second pass costs as much as a few turns. Slices are cheap here, so there can be many.
    turns = ceil_div(quads, batch * lanes)
    wanted = min(4 * p.groups // bands, turns // 4) if bands <= p.groups and turns >= 16 else 1
    return Split(teams, lanes, batch, teams * rows, bands, *_cut(quads, batch * lanes, wanted))


def _turns(p: Params, split: Split) -> int:
    return ceil_div(p.n, split.batch * split.teams)


def _down_columns(p: Params, skewed: bool, halves: bool) -> Split:
    quads, line = ceil_div(p.m, 4), 2 * _LINE_QUADS if halves else _LINE_QUADS

    def split(band_quads: int, groups: int = 1) -> Split:
        teams_multiple = 4 if skewed else 2
        lanes = min(min(band_quads, quads) + skewed, p.workgroup // teams_multiple)
        teams = p.workgroup // (lanes * teams_multiple) * teams_multiple
        group_rows = 4 * (lanes - skewed)
        bands = ceil_div(p.m, group_rows)
        is_few = bands * max(1, groups // bands) * teams * lanes <= _FEW_THREADS
        # A cache line of quads ahead is all that Mali has registers for.
        batch = min(line if is_few else 4 * p.loads, ceil_div(p.n, teams))
        slices, length = _cut(p.n, batch * teams, groups // bands)
        loads_ahead = is_few and length > batch * teams
        return Split(teams, lanes, batch, group_rows, bands, slices, length, loads_ahead)

    # One pass is best, if the rows give enough workgroups about a cache line each of every column.
    share = ceil_div(quads, p.groups)
    sliced = split(32 - skewed, 2 * p.groups if halves else p.groups)
    if share > line // 2:
        multiple = line // 2 if skewed else line
        whole = split(multiple * ceil_div(share, multiple))
        # A skewed band of one line reads two, which few threads cannot hide for long.
        is_slow = skewed and share <= line and whole.loads_ahead and _turns(p, whole) > 16
        return sliced if is_slow else whole
    # Less will do where the work is too short to pay for a second pass.
    narrow = split(line // 2 if quads >= 512 else 4)
    most_turns = min(narrow.bands // 6, 8 if halves else 16) if narrow.loads_ahead else 0
    return narrow if _turns(p, narrow) <= max(2, most_turns) else sliced


def _as_saved(p: Params, skewed: bool, ruled: Split, saved: Mapping[str, int]) -> Split:
    teams, lanes, batch, group_rows = (saved[name] for name in _SHARING)
    if p.layout == "row":
        bands = _row_bands(p, teams, group_rows // teams, skewed)
        length, step = ceil_div(p.n + 3 * skewed, 4), batch * lanes
    else:
        bands, length, step = ceil_div(p.m, group_rows), p.n, batch * teams
    wanted = max(2, ruled.bands * ruled.slices // bands) if saved.get("SLICED") else 1
    return Split(teams, lanes, batch, group_rows, bands, *_cut(length, step, wanted))


def _folded(parts: int, threads_per_row: int) -> int:
    """How many of a row's shares the first round of adding leaves."""
    most = min(threads_per_row, math.isqrt(parts)) if parts > 16 else 1
    return max((count for count in range(2, most + 1) if parts % count == 0), default=parts)


def _launch(p: Params, scalars: tuple[float, float], halves: bool) -> Launch:
    by_rows = p.layout == "row"
    skewed = (p.n if by_rows else p.m) % 4 != 0
    split = _along_rows(p, skewed) if by_rows else _down_columns(p, skewed, halves)
    saved = saved_constants(p)
    if saved.keys() >= set(_SHARING) and saved.get("ROW_MAJOR") == by_rows:
        split = _as_saved(p, skewed, split, saved)
    threads, parts = split.teams * split.lanes, split.lanes if by_rows else split.teams
    constants = {
        "ROW_MAJOR": by_rows,
        "SKEWED": skewed,
        "SLICED": split.slices > 1,
        "TEAMS": split.teams,
        "LANES": split.lanes,
        "GROUP_ROWS": split.group_rows,
        "BATCH": split.batch,
    }
    uniforms = (p.m, p.n, *scalars, split.bands)
    steps, scratch = [Dispatch(fold(split.bands), uniforms)], {}
    if split.slices > 1:
        constants["SHARERS"] = sharers = saved.get("SHARERS", 4 if split.slices <= 32 else 32)
        sliced = (*uniforms, split.slices, split.slice_length)
        steps = [
            Dispatch(fold(split.bands * split.slices), sliced),
            Dispatch(fold(ceil_div(p.m * sharers, 256)), sliced, entry="add_slices"),
        ]
        scratch["partials"] = Scratch("f32", p.m * split.slices)
    return Launch(
        steps,
        constants=constants,
        context={
            "HALVES": halves,
            "folded": _folded(parts, threads // split.group_rows),
            "loads_ahead": split.loads_ahead,
        },
        scratch=scratch,
    )


def fitted(alpha: float, beta: float, *, halves: bool) -> Variant:
    return Variant(
        "fitted",
        shader("gemv", "fitted"),
        lambda p: _launch(p, (alpha, beta), halves),
        {
            "workgroup": Tuning((64, 128, 256, 512, 1024), (256, 1024), "most threads in one"),
            "groups": Tuning(
                (32, 64, 128, 256, 512, 1024), (256, 128, 512), "workgroups to aim for"
            ),
            "loads": Tuning((1, 2, 4, 8), (2, 4), "quads in flight; 4 times that down columns"),
        },
        "threads shared out by rule to suit the shape; no subgroups",
        template=True,
    )
