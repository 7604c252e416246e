// The Laplacian on an nx by ny by nz grid, x fastest, from the points up to RADIUS away along each
// axis. The border of `f`, RADIUS points deep, is left alone.

struct Params {
    // For each distance from 1, the weights along x, y and z. Entry 0 has the centre's in x.
    weights: array<vec4<Real>, RADIUS + 1u>,
    nx: u32,
    ny: u32,
    nz: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> u: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> f: array<Chunk>;

const_assert RADIUS == {{ RADIUS }}u;

// In chunks of VECTOR points along x, which must divide nx. Clamped into the grid, which takes care
// of a coordinate that wrapped below zero too.
fn index(x: u32, y: u32, z: u32) -> u32 {
    let row = params.nx / VECTOR;
    return min(z, params.nz - 1u) * (params.ny * row) + min(y, params.ny - 1u) * row + min(x, row - 1u);
}

fn is_inside(coordinate: u32, extent: u32) -> bool {
    return coordinate >= RADIUS && coordinate < extent - RADIUS;
}

fn store(x: u32, y: u32, z: u32, value: Chunk) {
    if !is_inside(y, params.ny) || !is_inside(z, params.nz) {
        return;
    }
    let first = x * VECTOR;
    if first >= RADIUS && first + VECTOR <= params.nx - RADIUS {
        f[index(x, y, z)] = value;
    {% if VECTOR > 1 %}
    } else {
        {% for lane in "xyzw"[:VECTOR] %}
        if is_inside(first + {{ loop.index0 }}u, params.nx) { f[index(x, y, z)].{{ lane }} = value.{{ lane }}; }
        {% endfor %}
    {% endif %}
    }
}
