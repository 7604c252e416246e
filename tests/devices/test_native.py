import subprocess
import sys

SCRIPT = """
from cffi.cparser import Parser
from portbench.devices.wgpu import native
native.prepare()
parser = native.ffi._parser
spellings = ["WGPULimits *", "WGPUAdapter[]", "WGPUStringView", "uint8_t *", "WGPUChainedStruct * "]
print(all(parser.parse_type(s) == Parser.parse_type(parser, s) for s in spellings))
"""


def test_the_type_shortcut_agrees_with_cffi():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).strip() == "True"
