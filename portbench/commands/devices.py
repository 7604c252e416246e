"""Opens and probes adapters, for `portbench devices`."""

from portbench.devices.discovery import Machine
from portbench.measure.runner import Runner
from portbench.model.adapter import Adapter
from portbench.model.options import Options


def inspect_adapters(options: Options) -> list[tuple[int | None, Adapter]]:
    """Each comes with its index, if `--adapter` knows it by one."""
    machine = Machine(options)
    found = []
    for target in machine.named(options.adapters or ["all"]):
        with Runner(machine.at_asked_size(target)) as runner:
            found.append((machine.index_of(target), runner.adapter))
    return found
