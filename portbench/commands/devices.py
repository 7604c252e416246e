"""Opens and probes adapters, for `portbench devices`."""

from portbench.devices.discovery import Machine
from portbench.measure.runner import Runner
from portbench.model.adapter import Adapter
from portbench.model.options import Options


def inspect_adapters(options: Options) -> list[tuple[int | None, Adapter]]:
    """Each comes with its index, if `--adapter` knows it by one."""
    found = []
    with Machine(options) as machine:
        for named in machine.named(options.adapters or ["all"]):
            target = machine.at_asked_size(named)
            with Runner(target, machine.take_worker(target)) as runner:
                found.append((machine.index_of(named), runner.adapter))
    return found
