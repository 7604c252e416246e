"""Writes random WGSL whose results are exactly defined, for comparing the emulator with drivers."""

OUTPUTS = 24

PRELUDE = """
struct Pair { flag: u32, both: vec3i, @size(16) scale: f32, }
alias Words = array<u32, 4>;
const TABLE = array(3, 1, 4, 1);
override BIAS: u32 = 5;
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> tally: u32 = 1;

fn bump(counter: ptr<function, u32>, by: u32) -> bool {
    *counter += by;
    tally *= 3u;
    return by % 2u == 0u;
}

fn classify(x: u32) -> Pair {
    if x % 3u == 0u { return Pair(x, vec3(1, 2, 3), 0.5); }
    for (var i = 0u; i < 4u; i++) {
        if ((x >> i) & 1u) == 1u { return Pair(i, vec3i(i32(x >> 8u)), f32(i)); }
    }
    return Pair();
}
"""

# {u}, {i}, {f}, {b} and {v} stand for an expression of type u32, i32, f32, bool and vec4u.
# Floats stay small multiples of 1/4, on which arithmetic is exact. `round` avoids ties, which
# lavapipe at 16 lanes rounds away from zero, against the specification.
LEAVES = {
    "u": ["a", "b", "c", "(a % 40u)", "(b & 3u)", "tally", "words[c % 4u]", "pair.flag"],
    "i": ["bitcast<i32>(a)", "(i32(b % 9u) - 4)", "pair.both.y", "TABLE[c % 4u]"],
    "f": ["(f32(a % 64u) * 0.25 - 8)", "f32(i32(b % 9u) - 4)", "pair.scale"],
    "b": ["(a < b)", "((c & 1) == 1)"],
    "v": ["vec4(a, b, c, 7)", "vec4u(c)", "vec4(vec2(a, b).yx, vec2u(1, BIAS))"],
}
FORMS = {
    "u": [
        *(f"({{u}} {op} {{u}})" for op in ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")),
        *(f"{name}({{u}})" for name in ("countOneBits", "countLeadingZeros", "countTrailingZeros")),
        *(f"{name}({{u}})" for name in ("firstLeadingBit", "firstTrailingBit", "reverseBits")),
        *("~({u})", "min({u}, {u})", "u32({i})", "u32({b})", "u32({f})", "select({u}, {u}, {b})"),
        *("extractBits({u}, a % 40u, b % 40u)", "insertBits({u}, {u}, c % 40u, a % 40u)"),
        *("dot({v}, {v})", "({v})[{u} % 4u]", "pack4xU8({v})", "pack4xU8Clamp({v})"),
        *("dot4U8Packed({u}, {u})", "pack2x16float(vec2({f}, {f}) + 1024.0)", "({u} + 0xFFu)"),
        *("pack4x8unorm(unpack4x8unorm({u}))", "classify({u}).flag", "array({u}, {u}, 9)[{u} % 3]"),
    ],
    "i": [
        *(f"({{i}} {op} {{i}})" for op in ("+", "-", "*", "/", "&", "^")),
        "(max({i}, 0) % max({i}, 0))",  # NVIDIA's driver takes negative operands as unsigned
        *(
            "({i} >> {u})",
            "-({i})",
            "abs({i})",
            "sign({i})",
            "max({i}, {i})",
            "i32({f})",
            "i32({u})",
        ),
        *("firstLeadingBit({i})", "extractBits({i}, b % 33u, c % 33u)", "clamp({i}, -7, 100)"),
        *("unpack4xI8({u}).z", "dot4I8Packed({u}, {u})", "classify({u}).both.z"),
        "frexp(abs({f}) + 1.0).exp",
    ],
    "f": [
        *(
            "({f} + {f})",
            "({f} - {f})",
            "floor({f})",
            "ceil({f})",
            "round({f} + 0.125)",
            "trunc({f})",
        ),
        *("fract({f})", "abs({f})", "min({f}, {f})", "step({f}, {f})", "saturate({f})"),
        *("modf({f}).whole", "ldexp({f}, 1)", "fma({f}, 2.0, {f})", "select({f}, 0x1p-2, {b})"),
        *("(mat2x3f(1, 2, 3, 4, {f}, 6) * vec2(floor({f}), 1.0)).y", "mix({f}, {f}, 1.0)"),
        *("(vec3({f}, 1, 2) * mat2x3f(1, 2, 3, 4, 5, 6)).y", "cross(vec3({f}), vec3(1, 2, 4.0)).x"),
        "(transpose(mat2x2(1.0, {f}, 3.0, 4.0)) * mat2x2f(0, 1, 2, 3))[b % 2u].x",
    ],
    "b": [
        *(f"({{{t}}} {op} {{{t}}})" for t in "uif" for op in ("<", ">=", "==")),
        *("!({b})", "({b} && {b})", "({b} || {b})", "any({v} > {v})", "all({v} != {v})"),
    ],
    "v": [
        *("({v} + {v})", "({v} * {u})", "({v} >> {v})", "({v}).wzxy", "unpack4xU8({u})"),
        *("select({v}, {v}, {v} < {v})", "countOneBits({v})", "bitcast<vec4u>(vec4i({v}) - 1)"),
    ],
}
SUBGROUP_FORMS = [
    *(f"subgroup{name}({{u}})" for name in ("Add", "Mul", "Min", "Max", "And", "Or", "Xor")),
    *(
        f"subgroup{kind}{name}({{u}})"
        for kind in ("Inclusive", "Exclusive")
        for name in ("Add", "Mul")
    ),
    *("u32(subgroupMin({i}))", "u32(i32(subgroupAdd({f}) * 4))", "subgroupMax({v}).y"),
    *("u32(subgroupAll({b}))", "u32(subgroupAny({b}))", "subgroupBallot({b}).x"),
    "subgroupBroadcastFirst({u})",
]
# These read particular lanes, so all have to be active.
SHUFFLE_FORMS = [
    *(
        "subgroupShuffle({u}, {u} % size)",
        "subgroupShuffleXor({v}, 3u).z",
        "subgroupBroadcast({u}, 2u)",
    ),
    "select(subgroupShuffleUp({u}, 2u), 0u, lane < 2u)",
    "select(subgroupShuffleDown({u}, 1u), 0u, lane == size - 1u)",
    *("quadSwapX({u})", "quadSwapY({u})", "quadSwapDiagonal({u})", "quadBroadcast({u}, 3u)"),
]
SIMPLE_STATEMENTS = [
    *(
        "a = {u};",
        "b ^= {u};",
        "c += {u};",
        "a++;",
        "words[{u} % 4u] = {u};",
        "pair = classify({u});",
    ),
    *("pair.both[{u} % 3u] = {i};", "if {b} && bump(&b, a) {{ c--; }}", "_ = bump(&c, b);"),
    *("{{ let p = &words[b % 4u]; *p -= {u}; }}", "{{ var a = b; a *= 3u; c ^= a; }}"),
]


class Generator:
    def __init__(self, rng):
        self.rng = rng
        self.loops = 0

    def fill(self, form, depth=2):
        generator = self

        class Holes(dict):
            def __missing__(self, kind):
                return generator.expression(kind, depth)

        return form.format_map(Holes())

    def expression(self, kind, depth):
        if depth == 0 or self.rng.random() < 0.2:
            return self.rng.choice(LEAVES[kind])
        return self.fill(self.rng.choice(FORMS[kind]), depth - 1)

    def block(self, depth, in_loop):
        return " ".join(self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3)))

    def statement(self, depth, in_loop=False):
        if depth == 0:
            jumps = ["if {b} {{ break; }}", "if {b} {{ continue; }}"] * 2 if in_loop else []
            return self.fill(self.rng.choice(SIMPLE_STATEMENTS + jumps), 1)
        self.loops += 1
        n, condition, count = f"n{self.loops}", self.fill("{b}", 1), self.fill("{u} % 4u", 1)
        first, second = self.block(depth - 1, in_loop), self.block(depth - 1, in_loop)
        body = self.block(depth - 1, True)
        return self.rng.choice(
            [
                f"if {condition} {{ {first} }} else if a > c {{ {second} }} else {{ b++; }}",
                f"switch {count} {{ case 0u, 3u: {{ {first} }} case 1u {{ if {condition} "
                f"{{ break; }} {second} }} default {{ a--; }} }}",
                f"for (var {n} = {count}; {n} > 0u; {n}--) {{ {body} }}",
                f"var {n} = 0u; while {n} < {count} {{ {n}++; {body} }}",
                f"var {n} = 0u; loop {{ {body} continuing {{ {n}++; break if {n} > {count}; }} }}",
            ]
        )


def shader(body_lines):
    lines = "\n    ".join(body_lines)
    return f"""{PRELUDE}
@compute @workgroup_size(64)
fn main(@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_size) size: u32,
        @builtin(subgroup_invocation_id) lane: u32) {{
    let thread = subgroup * size + lane;
    let out = thread * {OUTPUTS}u;
    var a = src[3u * thread];
    var b = src[3u * thread + 1u];
    var c = src[3u * thread + 2u];
    var words = Words(a, b, c, 1);
    var pair = classify(a);
    {lines}
}}
"""


def expressions(rng, forms):
    generator = Generator(rng)
    return shader(f"dst[out + {k}u] = {generator.fill(form)};" for k, form in enumerate(forms))


def control_flow(rng):
    generator = Generator(rng)
    digest = "a ^ (b * 3u) ^ (c * 5u) ^ tally ^ (words[0] + words[3] + u32(pair.both.x))"
    lines = []
    for k in range(6):
        lines += [generator.statement(2), f"dst[out + {k}u] = {digest};"]
        lines.append(generator.fill("if {u} % 16u == 7u {{ return; }}", 1))
    return shader(lines)


def divergent_subgroups(rng):
    generator = Generator(rng)
    return shader(
        f"if (({rng.choice('abc')} >> {k}u) & 1u) == 0u "
        f"{{ dst[out + {k}u] = {generator.fill(form, 1)}; }}"
        for k, form in enumerate(SUBGROUP_FORMS)
    )
