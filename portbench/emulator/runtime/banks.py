"""Counts the passes that a request takes through the banks of workgroup memory.

A pass moves one word of each bank, to as many lanes as want it. Lanes are served in phases, each of
as many as a pass has room for: 32 for a word or less, 16 for two words, and 8 for four. The rules
are NVIDIA's, and tests hold them to an H100's counters. Those for wide loads are described at
https://forums.developer.nvidia.com/t/unexpected-shared-memory-bank-conflict/77228/2
"""

from portbench.emulator.runtime.records import state
from portbench.emulator.runtime.subset import load8, load32, store8, store32, store64
from portbench.emulator.runtime.tallies import (
    BANK_BYTES,
    BANK_DEPTHS,
    BANK_QUEUES,
    BANKS,
    IDLE,
    PASS_BYTES,
    Action,
    Request,
    offset_of,
)


def count(request: Request, active: int) -> None:
    tally, lanes = request.tally, state.subgroup.count
    width, width_bits = BANK_BYTES, 2
    while width < request.nbytes:
        width, width_bits = 2 * width, width_bits + 1
    phase = PASS_BYTES // width
    is_wide_load = phase < BANKS and tally.action == Action.LOAD
    if is_wide_load and (_is_paired(request, 1) or _is_paired(request, 2)):
        phase *= 2
    passes, first = 0, 0
    while first < lanes:
        passes += _passes(request, first, min(first + phase, lanes), width_bits)
        first += phase
    if tally.action != Action.ATOMIC:
        tally.passes += passes
        tally.least_passes += min(passes, (active * width + PASS_BYTES - 1) // PASS_BYTES)


def _is_paired(request: Request, distance: int) -> bool:
    """Whether each lane wants what its partner does, so that a phase has room for twice as many."""
    for lane in range(state.subgroup.count):
        if lane ^ distance < lane:
            own, partner = offset_of(request, lane), offset_of(request, lane ^ distance)
            if own != partner and own != IDLE and partner != IDLE:
                return False
    return True


def _passes(request: Request, first: int, end: int, width_bits: int) -> int:
    """A wide element is aligned to its width, so the banks that it covers act as one."""
    for part in range(BANKS // 8):
        store64(BANK_DEPTHS + 8 * part, 0)
    deepest, last_bank = 0, (PASS_BYTES >> width_bits) - 1
    for lane in range(first, end):
        if offset_of(request, lane) == IDLE:
            continue
        element = offset_of(request, lane) >> width_bits
        bank = element & last_bank
        queue, depth, at = BANK_QUEUES + 4 * BANKS * bank, load8(BANK_DEPTHS + bank), 0
        while at < depth and load32(queue + 4 * at) != element:
            at += 1
        if at == depth:
            store32(queue + 4 * depth, element)
            store8(BANK_DEPTHS + bank, depth + 1)
            deepest = max(deepest, depth + 1)
        elif request.tally.action == Action.ATOMIC:
            request.tally.collisions += 1
    return deepest
