"""One .wgsl file, read far enough to know what its entry point binds and what can be set."""

from collections.abc import Mapping
from pathlib import Path

from portbench import wgsl
from portbench.errors import UsageError
from portbench.model.job import Shader
from portbench.plan.assembly import read_file, unmarked
from portbench.plan.bare.guesses import guess_override
from portbench.plan.jobs import reading_input
from portbench.plan.passes import compute_entry
from portbench.wgsl import tree


class ShaderFile:
    def __init__(
        self, path: Path, preprocess: str | None, entry: str | None, is_required: bool = True
    ) -> None:
        """Unless `entry` is required, a file that lacks it takes its own usual one."""
        self.path = path
        self.shader = unmarked(read_file(path, preprocess), str(path.resolve()))
        with reading_input(self.shader):
            module = wgsl.load(self.shader.wgsl)
            self.constants = {name.lower(): each for name, each in module.constants.items()}
            self.entries = [n for n, each in module.entries.items() if each.stage == "compute"]
            if not self.entries:
                raise UsageError(f"{path} has no @compute entry point")
            usual = "main" if "main" in self.entries else self.entries[0]
            spelt = {name.lower(): name for name in self.entries if entry not in self.entries}
            wanted = usual if entry is None else spelt.get(entry.strip().lower(), entry)
            is_kept = is_required or wanted in self.entries
            self.entry = compute_entry(module, wanted if is_kept else usual).name
        with_values = wgsl.declared_constants(self.shader.wgsl)
        unset = [each for each in module.constants.values() if each.name not in with_values]
        self.unset = {each.name: guess_override(each.type, len(unset)) for each in unset}

    def configured(self, constants: Mapping[str, wgsl.Constant]) -> wgsl.EntryPoint:
        """Whatever is asked of it has been read without fault."""
        text, _ = wgsl.with_constants(self.shader.wgsl, {**self.unset, **constants})
        with reading_input(Shader(text, self.shader.origins)):
            entry = wgsl.load(text).entry(self.entry)
            _ = entry.workgroup_size, entry.variables, entry.writes, entry.module.constants
        return entry

    def uses(self, constant: str) -> bool:
        """By its name in lower case."""
        reached = self.configured({}).module.reached(self.entry)
        return constant in self.constants and self.constants[constant].name in reached


def is_uniform(variable: tree.Variable) -> bool:
    return variable.space in ("uniform", "immediate")
