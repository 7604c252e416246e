"""What a run keeps of each dispatch, to turn the runtime's numbers into a shader's own terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from portbench.emulator.compiler.program import Program
from portbench.emulator.runtime.records import GROUP_BITS
from portbench.emulator.trace import Invoker
from portbench.model.job import Grid
from portbench.wgsl import tree
from portbench.wgsl.types import Array, Matrix, Struct, Texture, Type, Vector


@dataclass
class Dispatched:
    number: int  # among those of the run, from 0
    program: Program
    grid: Grid
    began: int  # by the runtime's clock
    sample: Sequence[int] | None = None  # the workgroups that ran, if not all did
    local_indices: Sequence[int] = ()  # by slot
    bindings: dict[tree.Variable, dict[str, int]] = field(default_factory=dict)  # their fields

    def invoker(self, number: int) -> Invoker:
        """`number` is a Lane's."""
        turn, slot = divmod(number - (1 << GROUP_BITS), 1 << GROUP_BITS)
        index = turn if self.sample is None else int(self.sample[turn])
        across, down, _ = self.grid
        workgroup = index % across, index // across % down, index // across // down
        return Invoker(self.number, workgroup, int(self.local_indices[slot]))

    def element(self, name: str | None, address: int) -> tuple[str, str]:
        """The scalar or the texel of a variable that lies at this address, and its space."""
        variable = next(each for each in self.bindings if each.name == name)
        binding = self.bindings[variable]
        offset = address - binding["address"]
        if not isinstance(variable.type, Texture):
            return variable.name + _path(variable.type, offset), variable.space
        width, height, depth = binding["width"], binding["height"], binding["depth"]
        texel = offset // (binding["nbytes"] // (width * height * depth))
        at = texel % width, texel // width % height, texel // width // height
        axes = 3 if depth > 1 else variable.type.axes
        return f"{variable.name}[{', '.join(map(str, at[:axes]))}]", variable.space


def _path(type_: Type, offset: int) -> str:
    match type_:
        case Array():
            index, within = divmod(offset, type_.stride)
            return f"[{index}]{_path(type_.element, within)}"
        case Struct():
            member = [each for each in type_.members if each.offset <= offset][-1]
            return f".{member.name}{_path(member.type, offset - member.offset)}"
        case Matrix():
            column, within = divmod(offset, type_.size // type_.columns)
            return f"[{column}][{within // type_.element.size}]"
        case Vector():
            return "." + "xyzw"[offset // type_.element.size]
    return ""
