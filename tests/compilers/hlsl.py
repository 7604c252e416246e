"""Runs in Windows Python. Its argument is the folder of DXC's and FXC's libraries.

For each line of JSON, {compiler, hlsl, entry}, it writes {bytes} of code or {error}.
"""

import ctypes
import json
import sys
import uuid
from ctypes import byref, c_long, c_size_t, c_uint32, c_void_p, c_wchar_p
from pathlib import Path

# From dxcapi.h: ids, and places in the tables of methods.
COMPILER_CLASS = uuid.UUID("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0").bytes_le
COMPILER_3 = uuid.UUID("228b4687-5a6a-4730-900c-9702b2203f54").bytes_le
RESULT = uuid.UUID("58346cda-dde7-4497-9461-6f87af5e0659").bytes_le
COMPILE = 3
GET_STATUS, GET_RESULT, GET_ERRORS = 3, 4, 5
GET_POINTER, GET_SIZE = 3, 4
UTF8 = 65001
FXC_STRICT = 1 << 11


class Source(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char_p), ("size", c_size_t), ("encoding", c_uint32))


def call(instance, place, *arguments, returns=ctypes.HRESULT):
    table = ctypes.cast(instance, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    method = ctypes.WINFUNCTYPE(returns, *[c_void_p] * (1 + len(arguments)))(table[place])
    return method(instance, *arguments)


def contents(blob):
    size = call(blob, GET_SIZE, returns=c_size_t)
    return ctypes.string_at(call(blob, GET_POINTER, returns=c_void_p), size)


def by_dxc(hlsl, entry, code, errors):
    words = ["-T", "cs_6_0", "-E", entry, "-HV", "2018", "-Ges"]
    source, arguments = Source(hlsl, len(hlsl), UTF8), (c_wchar_p * len(words))(*words)
    result, status = c_void_p(), c_long()
    call(dxc, COMPILE, byref(source), arguments, len(words), None, RESULT, byref(result))
    call(result, GET_STATUS, byref(status))
    call(result, GET_RESULT, code)
    call(result, GET_ERRORS, errors)
    return status.value


def by_fxc(hlsl, entry, code, errors):
    source = hlsl, c_size_t(len(hlsl)), None, None, None
    return fxc.D3DCompile(*source, entry.encode(), b"cs_5_1", FXC_STRICT, 0, code, errors)


def answer(compiler, hlsl, entry):
    code, errors = c_void_p(), c_void_p()
    compile_with = {"dxc": by_dxc, "fxc": by_fxc}[compiler]
    if compile_with(hlsl.encode(), entry, byref(code), byref(errors)) < 0:
        return {"error": contents(errors).decode(errors="replace")}
    return {"bytes": len(contents(code))}


folder, dxc = Path(sys.argv[1]), c_void_p()
fxc = ctypes.WinDLL(str(folder / "d3dcompiler_47.dll"))
library = ctypes.OleDLL(str(folder / "dxcompiler.dll"))
library.DxcCreateInstance(COMPILER_CLASS, COMPILER_3, byref(dxc))
for line in sys.stdin:
    print(json.dumps(answer(**json.loads(line))), flush=True)
