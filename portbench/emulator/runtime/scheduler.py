"""Runs a dispatch. Only a subgroup goes in lock step; the rest go in the order that the run asks.

A lane runs alone until it pauses: at an atomic, a subgroup operation, a barrier, or the end of a
turn of a loop that holds one of those. In one step, the lanes of a subgroup that have paused at the
earliest position do that thing together and run on. So they reconverge as soon as they can.
"""

from portbench.emulator.runtime import hooks, subgroups
from portbench.emulator.runtime.loops import Turn, check_time
from portbench.emulator.runtime.marks import random_below, report, report_at, stop
from portbench.emulator.runtime.races import WORKGROUP_FILTER
from portbench.emulator.runtime.reasons import Reason
from portbench.emulator.runtime.records import (
    GROUP_BITS,
    GROUPS,
    RESIDENT_GROUPS,
    Group,
    Lane,
    Order,
    Pause,
    Space,
    Subgroup,
    state,
)
from portbench.emulator.runtime.subgroups import lane_at
from portbench.emulator.runtime.subset import clear, halt, load32, load64, run_shader, store64

# A lane's position starts at 0. These are added to it, and put it after any that can run.
AT_BARRIER = 1 << 60
FINISHED = 1 << 61

# WGSL promises a subgroup no progress, so each runs for as long as it can. Once one is known to
# wait, they all give way after so many steps.
_STEPS_IN_A_ROW = 256
_MOST_POLLS = 1 << 20  # of one atomic, by a loop that counts and so never repeats itself
_SHUFFLE_STRIDE = 1000003  # a prime


def dispatch() -> None:
    state.now += 1
    state.began = state.now
    count = state.group_count
    if state.order == Order.SHUFFLED:
        _run_with_stalls(count)
        return
    for turn in range(count):
        _start(Group(GROUPS), turn if state.order == Order.FORWARD else count - 1 - turn)
        _run(Group(GROUPS), False)


def _run_with_stalls(count: int) -> None:
    """The first workgroup stalls until all others are done, and they stall for shorter times."""
    started, resident = 0, 0
    while started < count or resident:
        place = 1 + random_below(RESIDENT_GROUPS - 1)
        if started == 0 or (started == count and resident == 1 and Group(GROUPS).number):
            place = 0
        group = Group(GROUPS + place * Group.SIZE)
        if not group.number and started < count:
            stride = _SHUFFLE_STRIDE if count % _SHUFFLE_STRIDE else 1
            _start(group, started * stride % count)
            started += 1
            resident += 1
        if group.number:
            _run(group, started < count or resident > 1)
            resident -= group.number == 0


def _subgroup_at(index: int) -> Subgroup:
    return Subgroup(state.group.subgroups + index * Subgroup.SIZE)


def _start(group: Group, turn: int) -> None:
    state.group = group
    state.now += 1
    for space in range(Space.ANY + 1):
        store64(group + 8 * space, state.now)
    group.number = turn + 1
    index = load64(state.sample + 8 * turn) if state.is_sampled else turn
    group.index = index
    group.x = index % state.groups_x
    group.y = index // state.groups_x % state.groups_y
    group.z = index // state.groups_x // state.groups_y
    group.loads = 0
    clear(group.memory, state.workgroup_bytes)
    clear(group.cells, state.workgroup_cell_bytes)
    clear(group.subgroups, state.subgroups * Subgroup.SIZE)
    for slot in range(state.invocations):
        lane = Lane(group.lanes + slot * state.lane_bytes)
        clear(lane, Lane.SIZE)
        lane.number = (group.number << GROUP_BITS) | slot
        lane.slot = slot
        lane.local_index = load32(state.local_indices + 4 * slot)
        subgroup = _subgroup_at(slot // state.subgroup_size)
        if subgroup.count == 0:
            subgroup.lanes = lane
            subgroup.index = slot // state.subgroup_size
        subgroup.count += 1


def _run(group: Group, may_stall: bool) -> None:
    """Until the workgroup is done, which frees its place, or stalls."""
    state.group = group
    while True:
        has_run = False
        is_shuffled = state.order == Order.SHUFFLED
        first = random_below(state.subgroups) if is_shuffled else 0
        for turn in range(state.subgroups):
            index = (first + turn) % state.subgroups
            subgroup = _subgroup_at(
                state.subgroups - 1 - index if state.order == Order.BACKWARD else index
            )
            most, steps = 1 + random_below(3) if is_shuffled else _STEPS_IN_A_ROW, 0
            while subgroup.next < AT_BARRIER:
                if steps >= most and (is_shuffled or state.has_waited):
                    break
                steps += 1
                has_run = True
                _step(subgroup)
                if may_stall and _stalls(group):
                    return
        if not has_run and not _pass_barrier(group):
            group.number = 0
            return


def _stalls(group: Group) -> bool:
    """Only an atomic in storage lets others see a stall. One that waits is left to wait."""
    if state.changed_atomic:
        return group == GROUPS or random_below(2) == 0
    if state.polled_atomic:
        group.loads += 1
        return group.loads == 1 and random_below(4) == 0
    return False


def _step(subgroup: Subgroup) -> None:
    state.subgroup = subgroup
    position = subgroup.next
    first = Lane(subgroup.lanes)
    while first.position != position:
        first = Lane(first + state.lane_bytes)
    state.lane = first
    check_time(first.site)
    if position > subgroup.stuck_at:
        subgroup.stuck_at = 0
    if first.pause == Pause.ATOMIC:
        subgroup.last_atomic = first.site
    elif first.pause == Pause.TURN:
        _end_turn(subgroup, first)
    elif first.pause == Pause.SUBGROUP_BARRIER:
        state.now += 1
        subgroup.barrier = state.now
    elif first.pause >= Pause.REDUCE:
        subgroups.perform(first)

    state.changed_atomic = False
    state.polled_atomic = 0
    state.workgroup_poll = 0
    site, earliest = first.site, FINISHED
    for turn in range(subgroup.count):
        lane = lane_at(subgroup.count - 1 - turn if state.order == Order.BACKWARD else turn)
        if lane.position == position:
            state.lane = lane
            state.number = lane.number
            state.work += 1
            hooks.resuming()
            if not run_shader(lane):
                lane.position = FINISHED
            elif lane.pause == Pause.BARRIER:
                lane.position += AT_BARRIER
        earliest = min(earliest, lane.position)
    hooks.stepped()
    subgroup.next = earliest
    if subgroup.waits_at and earliest > subgroup.waits_at:
        subgroup.waits_at = 0
        state.lane = first
        report(Reason.WAITS_FOR_SUBGROUP, subgroup.wait_site, subgroup.wait_atomic, subgroup.index)
    if state.changed_atomic or state.polled_atomic:
        _count_polls(subgroup, site)
    if state.workgroup_poll:
        _count_workgroup_polls(subgroup, site)


def _count_polls(subgroup: Subgroup, site: int) -> None:
    is_again = state.polled_atomic == subgroup.polled and not state.changed_atomic
    subgroup.polls = subgroup.polls + 1 if is_again else 0
    subgroup.polled = state.polled_atomic
    if subgroup.polls > _MOST_POLLS:
        report(Reason.LONG_WAIT, site, 0, Space.STORAGE)
        halt()


def _count_workgroup_polls(subgroup: Subgroup, site: int) -> None:
    is_again = state.workgroup_poll == subgroup.workgroup_poll
    subgroup.workgroup_polls = subgroup.workgroup_polls + 1 if is_again else 0
    subgroup.workgroup_poll = state.workgroup_poll
    if subgroup.workgroup_polls > _MOST_POLLS:
        report(Reason.LONG_WAIT, site, 0, Space.WORKGROUP)
        halt()


def _end_turn(subgroup: Subgroup, first: Lane) -> None:
    """Each lane's operand is a Turn, and the option says whether the loop holds a barrier."""
    if first.operand == Turn.UNCHECKED:
        return
    for index in range(subgroup.count):
        lane = lane_at(index)
        if lane.position == first.position and lane.operand != Turn.REPEATED:
            if subgroup.stuck_at == first.position:
                subgroup.stuck_at = 0
            return
    subgroup.stuck_at = first.position
    subgroup.stuck_memory = state.memory_digest
    state.has_waited = True
    # With one workgroup resident, nothing but another of its subgroups can now end this loop.
    if state.order != Order.SHUFFLED and not first.option:
        subgroup.waits_at = first.position
        subgroup.wait_site = first.site
        subgroup.wait_atomic = subgroup.last_atomic

    has_polled, is_left_behind = False, False
    for index in range(state.subgroups):
        other = _subgroup_at(index)
        has_polled = has_polled or other.polls > 0
        if other.next == FINISHED or (other.next >= AT_BARRIER and not first.option):
            continue
        if not other.stuck_at or not (first.option or other.stuck_memory == state.memory_digest):
            return
    for index in range(subgroup.count):
        is_left_behind = is_left_behind or first.position < lane_at(index).position < AT_BARRIER
    if is_left_behind and (state.order == Order.FORWARD or not has_polled):
        stop(Reason.WAITS_FOR_LANE, first.site)
    has_others = state.groups_x * state.groups_y * state.groups_z > 1
    stop(Reason.WAITS_FOR_WORKGROUP if has_polled and has_others else Reason.ENDLESS, first.site)


def _pass_barrier(group: Group) -> bool:
    """Called when no lane can run. Gives False if that is because all have finished."""
    position = FINISHED
    for index in range(state.subgroups):
        position = min(position, _subgroup_at(index).next)
    if position == FINISHED:
        return False

    arrived, first, absent = 0, Lane(0), 0
    for slot in range(state.invocations):
        lane = Lane(group.lanes + slot * state.lane_bytes)
        if lane.position == position:
            arrived += 1
            first = first if first else lane
            lane.position -= AT_BARRIER
            lane.has_read_stale = False
            if lane.option == Space.WORKGROUP:
                lane.written &= ~WORKGROUP_FILTER
        elif not absent:
            absent = lane.number
    for index in range(state.subgroups):
        if _subgroup_at(index).next == position:
            _subgroup_at(index).next = position - AT_BARRIER
    if arrived < state.invocations:
        state.lane = first
        report_at(Reason.DIVERGENT_BARRIER, first.site, arrived, state.invocations, absent, 0)
    state.now += 1
    store64(group + 8 * first.option, state.now)
    group.any_barrier = state.now
    return True
