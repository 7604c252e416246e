"""From a recording's file to the steps of each of its devices."""

import itertools
import os
from collections.abc import Iterator, Mapping

from portbench.errors import UsageError
from portbench.model.paths import typed
from portbench.model.recording import Pipeline, RecordedDevice, Recording
from portbench.model.words import in_one_line
from portbench.recording import calls
from portbench.recording.archive import Damaged, read_archive
from portbench.recording.pipelines import Described, Reflected, reflect_all
from portbench.recording.program import Listing
from portbench.recording.queue import InvalidCall, Queue
from portbench.recording.tally import STOPPED, no_reference


def read(path: str | os.PathLike[str]) -> Recording:
    try:
        archive = read_archive(typed(path))
        try:
            recording = _interpreted([Listing(x) for x in archive.programs], archive.cut_short)
        except UsageError as error:  # from a resource that cannot exist
            raise Damaged(str(error)) from None
    except Damaged as error:
        cause = f"a call {error}" if isinstance(error, InvalidCall) else str(error)
        raise UsageError(f"{path} is damaged: {in_one_line(cause)}; record it again") from None
    if not recording.devices:
        raise UsageError(f"{path} holds no dispatch: its program ran no compute shader")
    return recording


def _interpreted(listings: list[Listing], cut_short: str | None) -> Recording:
    reflected = reflect_all(x for listing in listings for x in listing.pipelines.values())
    numbers = itertools.count(1)
    pipelines: dict[str, Pipeline] = {}
    devices = []
    for listing in listings:
        for facts, queue in _queues(listing, reflected, numbers):
            if queue.pipelines:
                pipelines |= queue.pipelines
                devices.append(_device(facts, queue, listing.told_lanes))
    stopped = next((STOPPED[each.stopped] for each in listings if each.stopped), None)
    return Recording(pipelines, tuple(devices), stopped or (cut_short and in_one_line(cut_short)))


def _queues(
    listing: Listing, reflected: Mapping[Described, Reflected], numbers: Iterator[int]
) -> Iterator[tuple[calls.DeviceFacts, Queue]]:
    """Devices share nothing, so each is followed to its end before the next."""
    by_device: dict[int, list[calls.WriteBuffer | calls.ReadBuffer | calls.Submit]] = {}
    for call in listing.calls:
        if isinstance(call, calls.Submit):
            by_device.setdefault(call.device, []).append(call)
        elif isinstance(call, calls.WriteBuffer | calls.ReadBuffer):
            by_device.setdefault(listing.find(calls.Buffer, call.buffer).device, []).append(call)
    for device, own in by_device.items():
        queue = Queue(listing, reflected, numbers)
        for call in own:
            if isinstance(call, calls.Submit):
                queue.submit(call)
            elif isinstance(call, calls.WriteBuffer):
                queue.write(call)
            else:
                queue.read(call)
        yield listing.find(calls.Device, device).facts, queue


def _device(facts: calls.DeviceFacts, queue: Queue, told: calls.Lanes | None) -> RecordedDevice:
    return RecordedDevice(
        in_one_line(facts.adapter),
        *queue.timeline.finished(),
        features=facts.features,
        limits=facts.limits,
        real_lanes=facts.lanes,
        told_lanes=told,
        no_reference=no_reference(told, facts.lanes),
    )
