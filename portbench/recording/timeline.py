"""One device's steps as they are gathered, and what a replay can know of each resource."""

from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from portbench.model.job import Clear, Copy, Range, Write, range_of
from portbench.model.recording import Dispatched, ReadBack, RecordedStep, Unreplayable, resources_of
from portbench.model.resources import Buffer, Resource
from portbench.recording.names import stem
from portbench.recording.spans import Spans


class Download(NamedTuple):
    """A copy into a staging buffer, which the program may yet read."""

    steps: list[RecordedStep]  # its place in the timeline
    source: str
    shift: int  # from an offset in the staging buffer to one in the source
    doubt: str | None


class Timeline:
    def __init__(self) -> None:
        self.resources: dict[str, Resource] = {}
        self.contents: dict[str, bytes] = {}
        self._steps: list[list[RecordedStep]] = []
        self._stems: Counter[str] = Counter()
        self._touched: set[str] = set()
        # For the bytes that rest on a dispatch, why a replay need not give them; "" if it must.
        self._computed: defaultdict[str, Spans[str]] = defaultdict(Spans)
        self._losses: set[str] = set()  # those of the doubts that no dispatch caused

    def add(self, label: str, kind: str, resource: Resource, contents: bytes | None = None) -> str:
        name = base = stem(label, kind)
        while name in self.resources or name in ("buffer", "texture", "sampler"):
            self._stems[base] += 1
            name = f"{base}_{self._stems[base]}"
        self.resources[name] = resource
        if contents is not None:
            self.contents[name] = contents
        return name

    def whole(self, name: str) -> Range:
        return range_of(name, self.resources)

    def doubt_of(self, part: Range) -> str | None:
        spans = self._computed[part.buffer].within(part.offset, part.offset + part.nbytes)
        return next((span.value for span in spans if span.value), None)

    def mark(self, part: Range, doubt: str | None) -> None:
        """Notes that a dispatch may have written here. It need not have, so old doubts stay."""
        self._touched.add(part.buffer)
        spans, end = self._computed[part.buffer], part.offset + part.nbytes
        if doubt in self._losses:
            doubt = f"it rests on a dispatch for which {doubt}"
        kept = [span for span in spans.within(part.offset, end) if span.value and not doubt]
        for span in [(part.offset, end, doubt or ""), *kept]:
            spans.set(*span)

    def lose(self, name: str, doubt: str) -> None:
        """Notes that a buffer holds what is neither recorded nor a dispatch's work."""
        self._touched.add(name)
        self._computed[name].set(0, self.whole(name).nbytes, doubt)
        self._losses.add(doubt)

    def write(self, name: str, offset: int, contents: bytes) -> None:
        resource = self.resources[name]
        assert isinstance(resource, Buffer)
        if name not in self._touched and len(contents) == resource.nbytes:
            self.resources[name] = replace(resource, start="data")
            self.contents[name] = contents
        else:
            self.overwrite(Write(name, offset, contents))

    def overwrite(self, step: Write | Clear) -> None:
        self._computed[step.buffer].set(step.offset, step.offset + step.nbytes, None)
        self._append(step)

    def copy(self, step: Copy) -> None:
        start, shift = step.source_offset, step.target_offset - step.source_offset
        target = self._computed[step.target]
        target.set(step.target_offset, step.target_offset + step.nbytes, None)
        for span in self._computed[step.source].within(start, start + step.nbytes):
            target.set(span.start + shift, span.end + shift, span.value)
        self._append(step)

    def dispatch(self, step: Dispatched | Unreplayable) -> None:
        self._append(step)

    def _append(self, step: RecordedStep) -> None:
        self._touched.update(resources_of(step))
        self._steps.append([step])

    def download(self, part: Range, to_offset: int) -> Download | None:
        """None if no dispatch had a hand in it."""
        spans = self._computed[part.buffer].within(part.offset, part.offset + part.nbytes)
        if all(span.value in self._losses for span in spans):
            return None
        place: list[RecordedStep] = []
        self._steps.append(place)
        return Download(place, part.buffer, part.offset - to_offset, self.doubt_of(part))

    def read_back(self, name: str, offset: int, contents: bytes) -> None:
        if download := self.download(Range(name, offset, len(contents)), offset):
            download.steps.append(ReadBack(name, offset, contents, download.doubt))

    def finished(self) -> tuple[dict[str, Resource], dict[str, bytes], tuple[RecordedStep, ...]]:
        """Its resources, contents and steps, without those that only rendering used."""
        steps = [step for place in self._steps for step in place]
        needed: set[str] = set()
        kept: list[RecordedStep] = []
        for step in reversed(steps):  # a transfer matters if a later step uses its target
            if not isinstance(step, Copy | Write | Clear) or step.writes & needed:
                needed.update(resources_of(step))
                kept.append(step)
        return (
            {name: each for name, each in self.resources.items() if name in needed},
            {name: each for name, each in self.contents.items() if name in needed},
            tuple(reversed(kept)),
        )
