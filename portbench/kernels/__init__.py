"""The built-in kernel families. Each public module here declares one, as `kernel`."""

import importlib
import pkgutil

from portbench.errors import unknown
from portbench.kernel import Kernel


def names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))


def builtin(name: str) -> Kernel:
    wanted = name.strip().lower().replace("_", "-")
    if wanted not in names():
        raise unknown("kernel", name, names())
    kernel: Kernel = importlib.import_module(f"{__name__}.{wanted.replace('-', '_')}").kernel
    return kernel
