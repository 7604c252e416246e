"""How the machine's memory is laid out. The runtime, compiled shaders and the host all share it."""

from enum import IntEnum, IntFlag, auto

from portbench.emulator.runtime.reasons import MOST_SITES, MOST_TAGS
from portbench.emulator.runtime.subset import U16, U32, Record

# Every scalar is held in 64 bits: an integer extended by its sign or by zeros, a float as its own
# bits. Its kind is its width in bits, plus one of these.
WIDTH, SIGNED, FLOAT = 0xFF, 0x100, 0x200

SLOT_BYTES = 12  # of a scalar in a lane's own memory: the value, and then its mark
NOWHERE = -(1 << 48)  # an index out of range adds this, which keeps any offset negative

MOST_ORIGINS = 1 << 18
MOST_RINGS = 1 << 12  # of occurrences; the marks of further origins have no tags
MOST_SHARERS = 1 << 12
MOST_LATE_WRITES = 1 << 19
GROUP_BITS = 10  # an invocation's number is its workgroup's, from 1, and then its slot in these
RESIDENT_GROUPS = 4
WASM_PAGE_BYTES = 1 << 16
PAGE_BITS = 8
PAGE_BYTES = 1 << PAGE_BITS  # of a resource, which get their cells together
PLANES = 4  # of cells: one for each byte of a word at which a scalar may start
GOLDEN = 0x9E3779B97F4A7C15  # an odd multiplier that mixes bits well


class Gap(IntEnum):
    """What lies between the two accesses of a race."""

    NO_BARRIER = 0
    WRONG_BARRIER = 1
    WORKGROUPS = 2


class Space(IntEnum):
    WORKGROUP = 0
    STORAGE = 1
    TEXTURE = 2
    ANY = 3


class Order(IntEnum):
    FORWARD = 0
    BACKWARD = 1
    SHUFFLED = 2  # at random, and workgroups stall


class Behaviour(IntFlag):
    """Something that a driver may do, or is known to, and that a plain run does not."""

    NONE = 0
    LOOSE_FLOATS = auto()
    FAILING_EXCHANGES = auto()
    STALE_LOADS = auto()
    UNSIGNED_REMAINDERS = auto()
    STALE_VARIABLES = auto()


class Pause(IntEnum):
    """What a lane has stopped for, so that its subgroup can do it together."""

    PATH = 0  # where paths part or meet, in a shader that is counted
    ATOMIC = auto()
    TURN = auto()  # the end of a loop's turn
    BARRIER = auto()
    SUBGROUP_BARRIER = auto()
    REDUCE = auto()
    INCLUSIVE = auto()
    EXCLUSIVE = auto()
    BALLOT = auto()
    ELECT = auto()
    FIRST = auto()
    SHUFFLE = auto()
    SHUFFLE_XOR = auto()
    SHUFFLE_UP = auto()
    SHUFFLE_DOWN = auto()
    QUAD = auto()


class Combine(IntEnum):
    """How an atomic or a subgroup operation joins two values."""

    ADD = 0
    SUB = auto()
    MUL = auto()
    MIN = auto()
    MAX = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    EXCHANGE = auto()


class Site(Record):
    """One operation in a shader's text."""

    known: int  # a bit for each Reason that an earlier run has reported
    origins: int  # the first of a list
    ran: int
    misled_by: int  # the site that made its index indeterminate, when a store here first raced


class Occurrence(Record):
    """One raising of a mark. Only `marks.raised_at` sets the last two fields."""

    first: int
    second: int
    dispatch: int
    number: int  # the lane's
    rival: int  # that of the other invocation of a race or a barrier; 0 if none is known
    address: int  # of the scalar that it is about, as a Binding gives it


class Origin(Record):
    """A reason and a site, for which a mark has been raised."""

    reason: int
    site: int
    next: int  # of the same site
    rank: int  # among the reports, from 1; 0 if it is not one
    used_at: int
    mark: int  # the next that it raises
    target: Occurrence  # where that one is noted
    ring: int  # the latest occurrences, by their tags; 0 if its marks have none
    occurrence: Occurrence  # the one that stands for all
    is_settled: int  # whether that is one whose value had an effect
    spans_workgroups: int  # whether the same two accesses also raced between workgroups


class Sharer(Record):
    """An earlier access, for which its cell has no room. Another cell's may take its place."""

    key: int  # the cell, plus its kind of sharer
    invocation: int
    site: int
    time: int


class Cell(Record):
    """What is remembered of one scalar in memory that invocations share."""

    mark: U32
    site: U32  # of the last write; 0 if there was none
    writer: U32
    written_at: U32
    reader: U32
    read_at: U32
    flags: U16
    nbytes: U16  # of the scalar, in a resource
    aside: U32  # an atomic's value before the latest updates, or the site that touched a component


class Binding(Record):
    """A variable that invocations share. A workgroup's is at an offset in its own memory."""

    address: int
    nbytes: int
    cells: int  # a resource's table, or an offset among the workgroup's cells
    plane_bytes: int  # of a workgroup variable's cells
    is_watched: int
    space: int
    is_writable: int  # through any binding of this dispatch
    width: int
    height: int
    depth: int
    channels: int
    channel_kind: int
    is_normalised: int
    is_linear: int  # this and the next are a sampler's
    addressing: int  # two bits for each axis


class PageEntry(Record):
    """A page of cells that this run made."""

    slot: U32  # that points to it, in a resource's table
    page: U32
    address: U32  # of the bytes that it is for


class Heap(Record):
    top: int
    size: int  # that the memory has grown to
    pages: int
    most_pages: int


class LateWrite(Record):
    """A write that came after a read which it races with. A second run marks that read."""

    address: U32  # as a Binding gives it
    window: U32  # when the barrier or the dispatch before both began; 0 if the entry is empty
    writer: U32
    written_at: U32
    site: U32
    subgroup_barrier: U32


class Group(Record):
    """A resident workgroup. The first four fields are when it last passed each Space's barrier."""

    workgroup_barrier: int
    storage_barrier: int
    texture_barrier: int
    any_barrier: int
    number: int  # from 1; 0 while the place is free
    index: int  # in the grid, with x changing fastest
    x: int
    y: int
    z: int
    memory: int
    cells: int
    lanes: int
    subgroups: int
    loads: int  # of storage atomics
    last_load: int  # the site of the latest of any workgroup atomic


class Subgroup(Record):
    index: int
    lanes: int
    count: int
    next: int  # the least position at which one of its lanes can go on
    barrier: int
    stuck_at: int  # the position of a loop that it repeats with nothing changing, or 0
    stuck_memory: int
    waits_at: int  # the position of such a loop, until it ends; then its site and its atomic's
    wait_site: int
    wait_atomic: int
    last_atomic: int
    polled: int  # the storage atomic that it last left unchanged, and how often in a row
    polls: int
    workgroup_poll: int  # the same for a workgroup atomic
    workgroup_polls: int


class Lane(Record):
    """An invocation. Its variables follow these fields."""

    position: int  # where it paused; positions rise in the order that a subgroup reconverges in
    resume_at: int  # the block of its entry point to go on from
    pause: int
    site: int
    option: int  # depends on the pause
    kind: int
    operand: int
    operand_mark: int
    source: int
    source_mark: int
    result: int
    result_high: int
    result_mark: int
    number: int
    slot: int  # its place when the workgroup is laid out subgroup by subgroup
    local_index: int
    written: int  # a Bloom filter of the cells that it wrote since the last barrier
    exchanges: int
    has_failed: int  # whether the last of those was made to fail
    has_read_stale: int


class Loop(Record):
    """Kept by each lane for each loop, to see whether it goes round with nothing changing."""

    turns: int
    next_check: int
    digest: int


class State(Record):
    must_stop: int  # set by the host, from another thread
    # How this run goes
    subgroup_size: int
    order: int
    behaviours: int
    random: int
    is_replay: int
    # The dispatch
    dispatch: int
    groups_x: int
    groups_y: int
    groups_z: int
    group_count: int  # of those that run
    is_sampled: int
    sample: int  # the address of their indices
    invocations: int
    subgroups: int
    lane_bytes: int
    workgroup_bytes: int
    workgroup_cell_bytes: int
    local_indices: int
    constants: int
    began: int
    # What is running
    now: int  # moves on at each barrier, workgroup and dispatch
    group: Group
    subgroup: Subgroup
    lane: Lane
    number: int  # the lane's
    memory_digest: int  # of all shared memory
    changed_atomic: int  # whether this step changed a storage atomic
    polled_atomic: int  # the one that it left unchanged
    workgroup_poll: int  # a digest of a workgroup atomic that it left unchanged, and its value
    oddity: int  # the Reason to doubt the float operation in hand
    odd_number: int  # the bits of the double that gave it
    # What was found
    origins: int
    rings: int
    reports: int
    is_full: int  # whether it halted for want of memory
    late_writes: int
    wrote: int
    has_waited: int  # whether a subgroup has been found to repeat a loop
    work: int


ZEROS = 0  # what an index out of range reads, in a lane's own memory or a constant
DISCARD = 16 << 20  # and where it writes
state = State(DISCARD + (1 << 20))
heap = Heap(state + 512)
GROUPS = state + 1024
BINDINGS = GROUPS + 1024
MOST_BINDINGS = 1024
ORIGINS = BINDINGS + MOST_BINDINGS * Binding.SIZE
OCCURRENCES = ORIGINS + MOST_ORIGINS * Origin.SIZE  # one for each origin
RINGS = OCCURRENCES + MOST_ORIGINS * Occurrence.SIZE
RING_SIZE = MOST_TAGS * Occurrence.SIZE
MOST_OCCURRENCES = MOST_ORIGINS + MOST_RINGS * MOST_TAGS
SHARERS = RINGS + MOST_RINGS * RING_SIZE
SITES = SHARERS + MOST_SHARERS * Sharer.SIZE
LATE_WRITES = SITES + MOST_SITES * Site.SIZE
COUNTER = LATE_WRITES + 2 * MOST_LATE_WRITES * LateWrite.SIZE
PAGE_CELL_BYTES = PAGE_BYTES // 4 * Cell.SIZE
PAGE_SIZE = PAGE_CELL_BYTES + PAGE_BYTES  # each page starts at a multiple of this
MOST_PAGES = (3 << 29) // PAGE_SIZE
PAGE_LOG = COUNTER + (8 << 10)
HEAP = PAGE_LOG + MOST_PAGES * PageEntry.SIZE
