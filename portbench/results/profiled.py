"""The rows of `profile`. They hold counts, never a time, and no result file stores them."""

from typing import Literal

from msgspec import Struct

from portbench.errors import Status
from portbench.model.job import Grid
from portbench.model.values import Value

Sampling = Literal["whole", "spread", "first"]


class ProfiledDispatch(Struct, kw_only=True):
    """Bytes are those of storage buffers and textures."""

    dispatch: int  # from 1
    grid: Grid
    workgroups: int
    invocations: int
    counted_workgroups: int  # if these are fewer, the counts are scaled up from them
    sampling: Sampling
    asked_bytes: int
    fetched_bytes: int
    distinct_bytes: int
    float_operations: int
    integer_operations: int
    operations_per_byte: float | None  # for each distinct one
    fills_gpu: bool


class LineAdvice(Struct, kw_only=True):
    rank: int  # from 1, for the largest waste of the configuration
    kind: str
    text: str


class ProfiledLine(Struct, kw_only=True):
    """One line of source that ran, over all the dispatches of its pipeline.

    What could not be counted has a row, with a `reason` and a `line` of 0.
    """

    kernel: str
    variant: str
    params: dict[str, Value]
    subgroup_size: int
    status: Status = "ok"
    reason: str | None = None
    pipeline: str = ""  # its label in a recording, and otherwise its entry point
    file: str = ""
    line: int = 0
    code: str = ""
    sampled: bool = False
    active_share: float = 0.0
    load_sectors: int = 0
    least_load_sectors: int = 0
    store_sectors: int = 0
    least_store_sectors: int = 0
    strides: dict[str, int | None] = {}  # elements between lanes; None where they are irregular
    bank_passes: int = 0
    least_bank_passes: int = 0
    texels: int = 0
    atomics: int = 0
    colliding_atomics: int = 0
    barriers: int = 0
    subgroup_operations: int = 0
    float_operations: int = 0
    integer_operations: int = 0
    out_of_range: int = 0
    advice: list[LineAdvice] = []
    # These are on the line of the entry point alone.
    dispatches: list[ProfiledDispatch] = []
    cautions: list[str] = []
    made_up: list[str] = []  # variables whose made-up contents decide a branch or an address
