"""Const-expressions, against values worked out from the specification."""

import math

import pytest

from portbench import wgsl


def folded(expression):
    constant = wgsl.load(f"const X = {expression};").constants["X"]
    return str(constant.type), constant.value


@pytest.mark.parametrize(
    "expression, type_, value",
    [
        ("1 << 40", "abstract-int", 2**40),
        ("0x1.8p1", "abstract-float", 3.0),
        ("0x1f", "abstract-int", 31),
        ("1e2f", "f32", 100.0),
        ("0.1f", "f32", 13421773 / 2**27),
        ("0.1h", "f16", 1638 / 2**14),
        ("-7 / 2", "abstract-int", -3),
        ("-7i % 3", "i32", -1),
        ("5.5 % -2", "abstract-float", 1.5),
        ("0u - 1u", "u32", 2**32 - 1),
        ("-8i >> 1", "i32", -4),
        ("~0u", "u32", 2**32 - 1),
        ("i32(0xffffffffu)", "i32", -1),
        ("u32(-1.5f)", "u32", 0),
        ("u32(1e20f)", "u32", 4294967040),
        ("f32(true)", "f32", 1.0),
        ("bitcast<u32>(1f)", "u32", 0x3F800000),
        ("false && 1 / 0 == 0", "bool", False),
        ("vec3(vec2(1, 2), 3u).zx", "vec2<u32>", (3, 1)),
        ("vec2(1, 2) < vec2(2.0)", "vec2<bool>", (True, False)),
        ("mat2x2(1, 2, 3, 4) * vec2(1, 10)", "vec2<abstract-float>", (31, 42)),
        ("vec2(1, 10) * mat2x2(1, 2, 3, 4)", "vec2<abstract-float>", (21, 43)),
        ("determinant(mat2x2f(1, 2, 3, 4))", "f32", -2),
        ("array(1, 2.5)[0]", "abstract-float", 1),
        ("round(vec3(0.5, 1.5, 2.5))", "vec3<abstract-float>", (0, 2, 2)),
        ("sqrt(2)", "abstract-float", math.sqrt(2)),
        ("cross(vec3f(1, 0, 0), vec3f(0, 1, 0))", "vec3<f32>", (0, 0, 1)),
        ("frexp(12f).exp", "i32", 4),
        ("firstLeadingBit(0u)", "u32", 2**32 - 1),
        ("firstLeadingBit(-2i)", "i32", 0),
        ("countTrailingZeros(0u)", "u32", 32),
        ("extractBits(0xf0i, 4, 4)", "i32", -1),
        ("insertBits(0xffu, 0, 2, 2)", "u32", 0xF3),
        ("reverseBits(1u)", "u32", 2**31),
        ("pack4x8unorm(vec4(0, 0.5, 1, 2))", "u32", 0xFFFF8000),
        ("unpack2x16float(0xc0003c00)", "vec2<f32>", (1, -2)),
        ("dot4I8Packed(0xff02, 0x0304)", "i32", 5),
    ],
)
def test_a_constant_has_the_specified_value(expression, type_, value):
    assert folded(expression) == (type_, value)


@pytest.mark.parametrize(
    "expression",
    ["1e39f", "65520h", "1u << 32", "u32(-1)", "sqrt(-1.0)", "array(1, 2)[2]", "012", "1 << 63"],
)
def test_a_constant_with_no_value_is_refused(expression):
    with pytest.raises(wgsl.ShaderError):
        folded(expression)


def test_what_rests_on_an_unset_override_has_a_type_and_no_value():
    constants = wgsl.load("override A: u32; override B = A * 2; const C = 3;").constants
    assert [(str(each.type), each.value) for each in constants.values()] == [
        ("u32", None),
        ("u32", None),
        ("abstract-int", 3),
    ]
