"""Follows what was sent to one device's queue, and turns it into steps."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from portbench.model.job import Clear, Copy, Grid, Indirect, Range
from portbench.model.recording import Dispatched, Pipeline, ReadBack, Unreplayable
from portbench.model.resources import Buffer, Sampler
from portbench.model.step_checks import BINDING_ALIGNMENT
from portbench.recording import calls
from portbench.recording.archive import Damaged
from portbench.recording.pipelines import Described, Reflected
from portbench.recording.program import Listing
from portbench.recording.spans import Spans
from portbench.recording.textures import CannotReplay, Part, TextureState, sampler_of
from portbench.recording.timeline import Download, Timeline
from portbench.wgsl import tree, types

_MOST_IMMEDIATE_BYTES = 1 << 16
_LOST = "what a render pass, a texture or a query put in `{}` was not recorded"

Entry = calls.BufferBinding | calls.View | calls.Sampler | None  # None: unknown to the recorder


class InvalidCall(Damaged):
    """No driver takes such a call. Says what it does."""


@dataclass
class _PassState:
    pipeline: int | None = None
    groups: dict[int, dict[int, Entry]] = field(default_factory=dict)
    immediates: bytearray = field(default_factory=bytearray)


class Queue:
    """`numbers` counts the dispatches of the whole recording."""

    def __init__(
        self, listing: Listing, reflected: Mapping[Described, Reflected], numbers: Iterator[int]
    ) -> None:
        self.timeline = Timeline()
        self.pipelines: dict[str, Pipeline] = {}  # those that it dispatched
        self._listing, self._numbers = listing, numbers
        self._reflected = {number: reflected[each] for number, each in listing.pipelines.items()}
        self._pass = _PassState()
        self._buffers: dict[int, str] = {}
        self._textures: dict[int, TextureState] = {}
        self._samplers: dict[Sampler, str] = {}
        self._aligned: dict[tuple[str, int], str] = {}
        self._downloads: defaultdict[int, Spans[Download]] = defaultdict(Spans)
        # One object for equal texels, however often they were uploaded.
        self._interned = functools.cache(lambda texels: texels)

    def write(self, call: calls.WriteBuffer) -> None:
        contents = self._listing.content(call.content)
        start, end = call.offset, call.offset + len(contents)
        if end > self._facts(call.buffer).size or start % 4 or end % 4:
            return  # the driver refused it
        self._downloads[call.buffer].set(start, end, None)
        self.timeline.write(self._buffer(call.buffer), start, contents)

    def read(self, call: calls.ReadBuffer) -> None:
        contents = self._listing.content(call.content)
        part = self._range(call.buffer, call.offset, len(contents))
        self.timeline.read_back(part.buffer, part.offset, contents)
        downloads, end = self._downloads[call.buffer], call.offset + len(contents)
        for first, last, copy in downloads.within(call.offset, end):
            piece = contents[first - call.offset : last - call.offset]
            copy.steps.append(ReadBack(copy.source, first + copy.shift, piece, copy.doubt))
        downloads.set(call.offset, end, None)

    def submit(self, call: calls.Submit) -> None:
        follow = self._refused if call.id in self._listing.rejected else self._follow
        try:
            for command in call.commands:
                follow(command)
        except InvalidCall as error:
            # A program that ends at once never hears that its last submit was refused.
            if not self._listing.is_unanswered(call):
                raise Damaged(f"a command {error}") from None

    def _refused(self, command: calls.Command) -> None:
        match command:
            case calls.BeginPass() | calls.SetPipeline():
                self._follow(command)
            case calls.Dispatch() | calls.DispatchIndirect() if self._pass.pipeline:
                reason = "the driver refused the program's submit, so it did not run"
                self.timeline.dispatch(Unreplayable(*self._next_dispatch(), reason))
            case calls.Changed():
                self._changed(command.resource, None)

    def _follow(self, command: calls.Command) -> None:
        match command:
            case calls.BeginPass():
                self._pass = _PassState()
            case calls.SetPipeline():
                self._pass.pipeline = command.pipeline
            case calls.SetGroup():
                self._pass.groups[command.index] = self._entries(command)
            case calls.SetImmediates():
                self._set_immediates(command)
            case calls.Dispatch():
                self._dispatch(command.groups)
            case calls.DispatchIndirect():
                grid = self._range(command.buffer, command.offset, 12)
                self._dispatch(Indirect(grid.buffer, grid.offset))
            case calls.CopyBuffer():
                self._copy(command)
            case calls.ClearBuffer():
                part = self._range(command.buffer, command.offset, command.size)
                self._downloads[command.buffer].set(part.offset, part.offset + part.nbytes, None)
                if part.nbytes:
                    self.timeline.overwrite(Clear(part.buffer, part.offset, part.nbytes))
            case calls.Changed():
                self._changed(command.resource, command.snapshot)
            case calls.Held():
                self._held(command)

    # Buffers

    def _facts(self, buffer: int | None) -> calls.BufferFacts:
        return self._listing.find(calls.Buffer, buffer).facts

    def _buffer(self, number: int) -> str:
        if number not in self._buffers:
            facts = self._facts(number)
            resource = Buffer("u32", max(1, -(-facts.size // 4)), "zero")
            self._buffers[number] = self.timeline.add(facts.label, "buffer", resource)
        return self._buffers[number]

    def _range(self, buffer: int, offset: int, size: int | None) -> Range:
        """In whole words. With no size, it reaches to the buffer's end."""
        available = self._facts(buffer).size - offset
        nbytes = available if size is None else size
        if not 0 <= nbytes <= available or offset % 4:
            raise InvalidCall("reaches past the end of a buffer, or starts within a word")
        return Range(self._buffer(buffer), offset, nbytes + -nbytes % 4)

    def _copy(self, command: calls.CopyBuffer) -> None:
        source = self._range(command.source, command.source_offset, command.size)
        target = self._range(command.target, command.target_offset, source.nbytes)
        if self._facts(command.target).usage & (calls.MAP_READ | calls.BINDABLE) == calls.MAP_READ:
            download = self.timeline.download(source, target.offset)
            end = target.offset + target.nbytes
            self._downloads[command.target].set(target.offset, end, download)
        elif source.nbytes:
            self.timeline.copy(
                Copy(source.buffer, target.buffer, source.nbytes, source.offset, target.offset)
            )

    # Snapshots

    def _texture(self, number: int) -> TextureState:
        if number not in self._textures:
            self._textures[number] = TextureState(self._listing.find(calls.Texture, number).facts)
        return self._textures[number]

    def _changed(self, resource: int, number: int | None) -> None:
        snapshot = self._listing.snapshot(number)
        if isinstance(made := self._listing.objects.get(resource), calls.Texture):
            self._textures[resource] = TextureState(made.facts, snapshot, is_lost=not snapshot)
            return
        self._downloads.pop(resource, None)
        if snapshot:
            part = self._range(resource, 0, len(snapshot[0]))
            self.timeline.write(part.buffer, 0, snapshot[0])
        else:
            name = self._buffer(resource)
            self.timeline.lose(name, _LOST.format(name))

    def _held(self, command: calls.Held) -> None:
        if not (snapshot := self._listing.snapshot(command.snapshot)):
            return
        if isinstance(self._listing.objects.get(command.resource), calls.Texture):
            texture = self._texture(command.resource)
            for part in sorted(texture.written):
                self.timeline.read_back(texture.names[part], 0, texture.texels(part, snapshot))
        else:
            whole = self._range(command.resource, 0, len(snapshot[0]))
            self.timeline.read_back(whole.buffer, 0, snapshot[0])

    # Dispatches

    def _set_immediates(self, command: calls.SetImmediates) -> None:
        contents, immediates = self._listing.content(command.content), self._pass.immediates
        if (end := command.offset + len(contents)) > _MOST_IMMEDIATE_BYTES:
            raise InvalidCall("sets too many immediates")
        immediates += bytes(max(0, end - len(immediates)))
        immediates[command.offset : end] = contents

    def _entries(self, command: calls.SetGroup) -> dict[int, Entry]:
        """By binding, with the dynamic offsets added."""
        if command.group is None:
            return {}
        group = self._listing.find(calls.Group, command.group)
        layout = self._listing.find(calls.GroupLayout, group.layout).entries if group.layout else ()
        dynamic = sorted(each.binding for each in layout if each.buffer.has_dynamic_offset)
        if len(dynamic) != len(command.dynamic_offsets):
            return {}  # it is not known where they apply
        shifts = dict(zip(dynamic, command.dynamic_offsets, strict=True))
        return {x.binding: self._entry(x.resource, shifts.get(x.binding, 0)) for x in group.entries}

    def _entry(self, given: int | calls.BufferBinding, shift: int) -> Entry:
        """A buffer or a texture may stand for the whole of itself."""
        if isinstance(given, int):
            match self._listing.objects.get(given):
                case calls.View() | calls.Sampler() as made:
                    return made
                case calls.Texture():
                    return calls.View(given, given, calls.ViewFacts())
            given = calls.BufferBinding(given)
        if given.buffer is None:
            return None
        size = given.size or self._facts(given.buffer).size - given.offset
        return calls.BufferBinding(given.buffer, given.offset + shift, size)

    def _next_dispatch(self) -> tuple[int, str]:
        pipeline = self._pipeline().pipeline
        self.pipelines[pipeline.name] = pipeline
        return next(self._numbers), pipeline.name

    def _pipeline(self) -> Reflected:
        if self._pass.pipeline not in self._reflected:
            raise InvalidCall("dispatches with no pipeline")
        return self._reflected[self._pass.pipeline]

    def _dispatch(self, groups: Grid | Indirect) -> None:
        pipeline = self._pipeline()
        entries = {
            x.name: self._pass.groups.get(x.group or 0, {}).get(x.binding or 0)
            for x in pipeline.variables
        }
        bind: dict[str, Range] = {}
        reason = pipeline.unreadable
        for variable in pipeline.variables:
            try:
                bind[variable.name] = self._bound(variable, entries[variable.name], pipeline)
            except CannotReplay as why:
                reason = reason or f"`{variable.name}` {why}"
        number, name = self._next_dispatch()
        if reason:
            self.timeline.dispatch(Unreplayable(number, name, reason))
            every = [each for group in self._pass.groups.values() for each in group.values()]
            written = [entries[each] for each in pipeline.writes if each in entries]
            doubt = f"it rests on dispatch {number:,} of {name}, where {reason}"
            for entry in every if pipeline.unreadable else written:
                self._put_in_doubt(entry, doubt)
            return
        read = [part for variable, part in bind.items() if variable in pipeline.reads]
        if isinstance(groups, Indirect):
            read.append(Range(groups.buffer, groups.offset, 12))
        inherited = next(filter(None, map(self.timeline.doubt_of, read)), None)
        size = pipeline.immediate_bytes
        immediates = bytes(self._pass.immediates[:size]).ljust(size, b"\0")
        self._add(Dispatched(number, name, groups, {}, immediates, inherited), bind, pipeline)
        for view in map(entries.get, pipeline.writes):
            if isinstance(view, calls.View):
                texture = self._texture(view.texture)
                texture.written.add(texture.part_seen_by(view.facts))

    def _add(self, step: Dispatched, bind: Mapping[str, Range], pipeline: Reflected) -> None:
        """Some adapters take finer offsets than a job may have. Such a part is copied aside."""
        timeline, copies_back = self.timeline, []
        for variable, part in bind.items():
            if part.offset % BINDING_ALIGNMENT:
                aside = self._aside(variable, part.nbytes)
                timeline.copy(Copy(part.buffer, aside, part.nbytes, part.offset))
                if variable in pipeline.writes:
                    copies_back.append(Copy(aside, part.buffer, part.nbytes, 0, part.offset))
                part = timeline.whole(aside)
            step.bind[variable] = part.buffer if part == timeline.whole(part.buffer) else part
            if variable in pipeline.writes:
                timeline.mark(part, step.doubt)
        timeline.dispatch(step)
        for copy in copies_back:
            timeline.copy(copy)

    def _aside(self, variable: str, nbytes: int) -> str:
        if (key := (variable, nbytes)) not in self._aligned:
            resource = Buffer("u32", nbytes // 4, "zero")
            self._aligned[key] = self.timeline.add(f"{variable}_aligned", "buffer", resource)
        return self._aligned[key]

    def _bound(self, variable: tree.Variable, entry: Entry, pipeline: Reflected) -> Range:
        type_ = variable.type
        if isinstance(type_, types.Texture) and type_.kind == "external":
            raise CannotReplay("is an external texture")
        if entry is None:
            raise CannotReplay("is bound to something that was not recorded")
        if isinstance(entry, calls.BufferBinding):
            return self._range(entry.buffer or 0, entry.offset, entry.size)
        if isinstance(entry, calls.Sampler):
            sampler = sampler_of(entry.facts, pipeline.keeps_to_level_0)
            if sampler not in self._samplers:
                self._samplers[sampler] = self.timeline.add("", "sampler", sampler)
            return self.timeline.whole(self._samplers[sampler])
        texture = self._texture(entry.texture)
        part = texture.part_seen_by(entry.facts, pipeline.keeps_to_level_0)
        if isinstance(type_, types.Texture) and type_.format == "bgra8unorm":
            raise CannotReplay("is a storage texture of bgra8unorm")
        return self.timeline.whole(self._level(texture, part))

    def _level(self, texture: TextureState, part: Part) -> str:
        if part not in texture.names:
            snapshot = texture.snapshot
            texels = self._interned(texture.texels(part, snapshot)) if snapshot else None
            name = self.timeline.add(texture.facts.label, "texture", texture.resource(part), texels)
            texture.names[part] = name
            if texture.doubt:
                self.timeline.mark(self.timeline.whole(name), texture.doubt)
        return texture.names[part]

    def _put_in_doubt(self, entry: Entry, doubt: str) -> None:
        if isinstance(entry, calls.BufferBinding):
            if self._facts(entry.buffer).usage & calls.STORAGE:
                self.timeline.mark(self._range(entry.buffer or 0, entry.offset, entry.size), doubt)
        elif isinstance(entry, calls.View):
            texture = self._texture(entry.texture)
            texture.doubt = doubt
            for name in texture.names.values():
                self.timeline.mark(self.timeline.whole(name), doubt)
