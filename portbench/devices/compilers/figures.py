"""Reads the figures that each driver reports under names and in units of its own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from portbench.errors import CaseFailure

Statistics = Mapping[str, int | float]


@dataclass(frozen=True)
class Vocabulary:
    """The driver's name for each figure. It reports no figure whose name is None."""

    compiler: str
    registers: str | None = None
    spills: str | None = None
    scratch: str | None = None  # above 0 if an invocation has memory of its own
    resident: str | None = None  # grows with the subgroups that a core holds at once
    instructions: str | None = None
    assembly: str | None = None

    def fits(self, statistics: Statistics) -> bool:
        names = self.registers, self.spills, self.scratch, self.resident, self.instructions
        return all(name in statistics for name in names if name)


# By the start of the driver's name in Vulkan.
_VOCABULARIES = {
    "radv": Vocabulary(
        "RADV",
        registers="VGPRs",
        spills="Spilled VGPRs",
        scratch="Scratch size",
        resident="Subgroups per SIMD",
        instructions="Instructions",
        assembly="Assembly",
    ),
    "intel": Vocabulary(
        "ANV",
        registers="Max live registers",
        spills="Spills",
        scratch="Fills",  # its `Scratch Memory Size` is 0 even for a shader that has some
        instructions="Instructions",
        assembly="GEN Assembly",
    ),
    "turnip": Vocabulary(
        "Turnip",
        registers="Registers used",
        spills="STP Count",
        scratch="LDP Count",
        resident="Max Waves Per Core",
        instructions="Instruction Count",
        assembly="IR3 Assembly",
    ),
    "honeykrisp": Vocabulary(
        "Honeykrisp",
        registers="GPRs",
        spills="Spills",
        scratch="Scratch",
        resident="Threads",
        instructions="Instructions",
    ),
    "panvk": Vocabulary(
        "PanVK",
        registers="Registers used",
        spills="Spills",
        scratch="Spill cost",
        resident="Threads",
        instructions="Instructions",
        assembly="Assembly",
    ),
    "nvk": Vocabulary(
        "NVK",
        registers="Number of GPRs",
        spills="Spills to memory",
        scratch="SLM size",
        resident="Max warps/SM",
        instructions="Instruction count",
        assembly="NAK assembly",
    ),
    # Its `Local Memory Size` reads 64 GiB for shaders that use none, so it tells of no spills.
    "nvidia": Vocabulary("NVIDIA", registers="Register Count"),
}

# Honeykrisp gives no code through Vulkan, but prints it among much else under this variable.
PRINTING_ASSEMBLY = {"AGX_MESA_DEBUG": "shaders"}
_PRINTED_INSTRUCTION = re.compile(r"^ *[0-9a-f]+: [0-9a-f]+ .*\n", re.MULTILINE)


def vocabulary(driver: str) -> Vocabulary:
    """A driver that is not known here has its figures shown under its own names alone."""
    first_word = driver.lower().partition(" ")[0]
    return _VOCABULARIES.get(first_word, Vocabulary(driver))


def figure(statistics: Statistics, name: str | None) -> int | None:
    if name is None:
        return None
    if name not in statistics:
        given = ", ".join(statistics) or "nothing"
        raise CaseFailure(
            "error",
            f"this version of the driver does not report `{name}`, but {given}; "
            "`portbench install-compilers` gets a version that does",
        )
    return int(statistics[name])


def assembly(words: Vocabulary, representations: Mapping[str, str], printed: str) -> str | None:
    if words.assembly is None:
        return "".join(_PRINTED_INSTRUCTION.findall(printed) or representations.values()) or None
    if not representations.get(words.assembly):
        raise CaseFailure("error", f"the driver gave no `{words.assembly}`")
    return representations[words.assembly]
