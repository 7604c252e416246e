{% if Real == "f64" and not SHIP %}
// portbench: allow rejected f64 is only for native wgpu
{% endif %}
alias Real = {{ Real }};
// VECTOR points along x{{ "" if planes is defined else ", which must divide nx" }}.
alias Chunk = {{ Chunk }};

struct Params {
    // For each distance from 1, the weights along x, y and z. Entry 0 has the centre's in x.
    weights: array<vec4<Real>, {{ RADIUS + 1 }}>,
    {% if NX is not defined %}
    nx: u32,
    ny: u32,
    {% endif %}
    nz: u32,
}

// Both arrays are nx by ny by nz, x fastest. The border of `f`, RADIUS points deep, is left alone.
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> u: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> f: array<Chunk>;

// The stencil has the points up to RADIUS away along each axis.
const RADIUS = {{ RADIUS }}u;
const VECTOR = {{ VECTOR }}u;
// Loops are written out for these values.
const_assert RADIUS == {{ RADIUS }}u && VECTOR == {{ VECTOR }}u;

const WX = {{ WX }}u;
const WY = {{ WY }}u;
