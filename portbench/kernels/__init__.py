"""The built-in kernel families. Each public module here declares one, as `kernel`."""

import importlib
import pkgutil

from portbench.errors import UsageError, unknown
from portbench.model.declaration import load_declaration
from portbench.model.kernel import Kernel
from portbench.model.paths import typed


def names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))


def find_kernel(name_or_path: str) -> Kernel:
    if name_or_path.strip().lower().endswith(".py"):
        return load_declaration(typed(name_or_path.strip()))
    if name_or_path.strip().lower().endswith(".wgsl"):
        raise UsageError(
            "this takes a kernel; `portbench init FILE.wgsl` declares one from a shader"
        )
    return builtin(name_or_path)


def builtin(name: str) -> Kernel:
    wanted = name.strip().lower().replace("_", "-")
    if wanted not in names():
        raise unknown("kernel", name, names())
    kernel: Kernel = importlib.import_module(f"{__name__}.{wanted.replace('-', '_')}").kernel
    return kernel
