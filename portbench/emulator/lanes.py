"""The invocations that run together: where each sits, and which of them are active."""

from collections.abc import Sequence

import numpy as np

from portbench.emulator.types import round_up
from portbench.emulator.values import Data, Value, numeric

# What undefined words hold. A NaN or a large integer first; then values that `min`, `max` and tests
# of a flag would not let slip: 1, and the most negative f32.
DIRT = (0x7FF8BAD0, 1, 0xFF7FFFFF)


class Lanes:
    """A batch of workgroups. Each is laid out subgroup by subgroup, and padded to a whole one."""

    def __init__(
        self,
        groups: range = range(1),
        grid: Sequence[int] = (1, 1, 1),
        workgroup: Sequence[int] = (1, 1, 1),
        subgroup_size: int = 1,
        permuted: bool = False,
        dirt: int = DIRT[0],
    ) -> None:
        self._groups, self._grid, self._workgroup = groups, grid, workgroup
        self._permuted, self.dirt = permuted, dirt
        self.subgroup_size = subgroup_size
        self.invocations = int(np.prod(workgroup))
        self.per_group = round_up(self.invocations, subgroup_size)
        self.group_count = len(groups)
        self.count = self.per_group * self.group_count
        self.index = np.arange(self.count)
        self.group, self.slot = np.divmod(self.index, self.per_group)
        self.active: Data = self.slot < self.invocations
        self.line = 0  # of the statement that is running
        # Things that are no fault in themselves, but may explain a wrong result.
        self.suspicions: dict[str, int] = {}

    def suspect(self, what: str) -> None:
        self.suspicions.setdefault(what, self.line)

    def spread(self, data: Data) -> Data:
        return np.broadcast_to(data, (self.count, *data.shape[1:]))

    def builtin(self, name: str) -> Value:
        order = np.arange(self.per_group) % self.invocations
        if self._permuted:
            order[: self.invocations] = np.random.default_rng(0).permutation(self.invocations)
        local_index = order[self.slot]
        group_index = self._groups.start + self.group
        local, group = (
            _coordinates(local_index, self._workgroup),
            _coordinates(group_index, self._grid),
        )
        values = {
            "local_invocation_index": local_index,
            "local_invocation_id": local,
            "workgroup_id": group,
            "global_invocation_id": group * self._workgroup + local,
            "num_workgroups": [self._grid],
            "subgroup_size": [self.subgroup_size],
            "num_subgroups": [self.per_group // self.subgroup_size],
            "subgroup_id": self.slot // self.subgroup_size,
            "subgroup_invocation_id": self.slot % self.subgroup_size,
        }
        return numeric("u32", np.asarray(values[name]))


INPUTS = (
    *("local_invocation_index", "local_invocation_id", "workgroup_id", "global_invocation_id"),
    *("num_workgroups", "subgroup_size", "num_subgroups", "subgroup_id", "subgroup_invocation_id"),
)


def _coordinates(index: Data, extents: Sequence[int]) -> Data:
    return np.stack(np.unravel_index(index, extents, order="F"), axis=1)
