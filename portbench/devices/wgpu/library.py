"""Chooses what `import wgpu` means in this worker. Import it before anything that does that."""

import os
from typing import TYPE_CHECKING

from portbench.devices.wgpu.protocol import IMPLEMENTATION_VARIABLE
from portbench.model.adapter import DAWN

IS_DAWN = os.environ.get(IMPLEMENTATION_VARIABLE) == DAWN

if IS_DAWN and not TYPE_CHECKING:
    import wgpudawn

    wgpudawn.install_as_wgpu()
    from portbench.devices.wgpu import dawn as native
else:
    from portbench.devices.wgpu import native

__all__ = ["IS_DAWN", "native"]
