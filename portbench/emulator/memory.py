"""Variables as words of memory, and references into them."""

from dataclasses import dataclass

import numpy as np

from portbench.emulator import types
from portbench.emulator.faults import Fault
from portbench.emulator.lanes import Lanes
from portbench.emulator.types import Type
from portbench.emulator.values import Data, Value, coerce, decode, encode

Offset = int | Data

_NOBODY, _SEVERAL = -1, -2


class Memory:
    """A buffer. Subclasses give each lane or each workgroup `length` words of its own."""

    def __init__(self, name: str, lanes: Lanes, words: Data) -> None:
        self.name, self.lanes, self.words = name, lanes, words
        self.length = len(words)
        self._base: Data = np.zeros(1, np.int64)

    def addresses(self, offset: Offset, within: Data) -> Data:
        starts: Data = self._base + offset
        return starts[:, None] + within

    def load(self, offset: Offset, type: Type) -> Data:
        return self.words[self.addresses(offset, np.arange(types.size(type)))]

    def store(self, offset: Offset, type: Type, words: Data) -> None:
        lanes, within = self.lanes, types.occupied(type)
        targets = lanes.spread(self.addresses(offset, within))[lanes.active]
        self._write(targets, lanes.spread(words)[lanes.active][:, within])

    def _write(self, targets: Data, words: Data) -> None:
        self.words[targets] = words


class PrivateMemory(Memory):
    def __init__(self, name: str, lanes: Lanes, initial: Value) -> None:
        self._rows = lanes.spread(encode(initial)).copy()
        super().__init__(name, lanes, self._rows.reshape(-1))
        self.length = self._rows.shape[1]
        self._base = lanes.index * self.length

    def load(self, offset: Offset, type: Type) -> Data:
        if isinstance(offset, int):
            return self._rows[:, offset : offset + types.size(type)].copy()
        return super().load(offset, type)

    def store(self, offset: Offset, type: Type, words: Data) -> None:
        if isinstance(offset, int):
            place = self._rows[:, offset : offset + words.shape[1]]
            np.copyto(place, words, where=self.lanes.active[:, None])
        else:
            super().store(offset, type, words)


class WorkgroupMemory(Memory):
    """Starts dirty, and remembers who touched each word since the last barrier."""

    def __init__(self, name: str, lanes: Lanes, length: int) -> None:
        super().__init__(name, lanes, np.full(lanes.group_count * length, lanes.dirt, np.uint32))
        self.length = length
        self._base = lanes.group * length
        self.written = np.zeros(len(self.words), bool)
        self.writer, self._reader, self._write_line, self._read_line = np.full(
            (4, len(self.words)), _NOBODY, np.int32
        )
        # What a lane may still see of an atomic that others have changed, and who changed which.
        self.settled = self.words.copy()
        self.counters = np.zeros(len(self.words), bool)
        self.updaters: set[tuple[int, int]] = set()

    def synchronise(self, groups: Data) -> None:
        words = np.repeat(groups, self.length)
        self.writer[words] = self._reader[words] = _NOBODY
        self.settled[words] = self.words[words]
        self.updaters = {pair for pair in self.updaters if not words[pair[1]]}

    def load(self, offset: Offset, type: Type) -> Data:
        sources = self.addresses(offset, types.occupied(type))[self.lanes.active]
        self.check_read(sources)
        self.note_read(sources)
        return super().load(offset, type)

    def note_read(self, sources: Data) -> None:
        if not self.written[sources].all():
            self.suspect_dirt()
        actors, earlier = self._actors(), self._reader[sources]
        self._reader[sources], self._read_line[sources] = actors, self.lanes.line
        shared = (self._reader[sources] != actors) | ((earlier != _NOBODY) & (earlier != actors))
        self._reader[sources[shared]] = _SEVERAL

    def check_read(self, sources: Data) -> None:
        self._check("reads", sources, "wrote", self.writer, self._write_line)

    def check_unread(self, targets: Data, only: Data | bool = True) -> None:
        self._check("writes", targets, "read", self._reader, self._read_line, only)

    def suspect_dirt(self) -> None:
        self.lanes.suspect(f"reads `{self.name}` before writing it; drivers may not zero it")

    def _write(self, targets: Data, words: Data) -> None:
        # Writing the value that another lane wrote is harmless, and common.
        differs = self.words[targets] != words
        self._check("writes", targets, "wrote", self.writer, self._write_line, differs)
        self.check_unread(targets)
        self.words[targets] = words
        if (self.words[targets] != words).any():
            raise Fault(f"race on `{self.name}`: invocations write different values to one place")
        self.note_write(targets)
        # Where every invocation of a workgroup wrote the value, each reads back its own write.
        places, writers = np.unique(targets, return_counts=True)
        self.writer[places[writers == self.lanes.invocations]] = _NOBODY

    def note_write(self, targets: Data) -> None:
        self.writer[targets], self._write_line[targets] = self._actors(), self.lanes.line
        self.written[targets] = True

    def _actors(self) -> Data:
        return self.lanes.index[self.lanes.active][:, None]

    def _check(
        self, does: str, places: Data, did: str, who: Data, lines: Data, only: Data | bool = True
    ) -> None:
        conflicts = (who[places] != _NOBODY) & (who[places] != self._actors()) & only
        if conflicts.any():
            raise Fault(
                f"race on `{self.name}`: with no workgroupBarrier between, "
                f"an invocation {does} what another {did}",
                int(lines[places][conflicts][0]),
            )


@dataclass(frozen=True, slots=True)
class Reference:
    """A place in memory for each lane. It serves as a pointer too."""

    memory: Memory
    type: Type
    offset: Offset = 0

    def load(self) -> Value:
        return decode(self.type, self.memory.load(self.offset, self.type))

    def store(self, value: Value) -> None:
        self.memory.store(self.offset, self.type, encode(coerce(value, self.type)))

    def runtime_length(self) -> int:
        assert isinstance(self.offset, int)
        return (self.memory.length - self.offset) // types.stride(types.elements(self.type)[0])
