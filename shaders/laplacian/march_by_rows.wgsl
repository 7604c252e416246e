// In chunks.
const ROW = NX / VECTOR;
const PLANE = ROW * NY;
// A thread's chunks along y and z. The grid's interior must have at least as many.
const BLOCK_Y = {{ BLOCK_Y }}u;
const BLOCK_Z = {{ BLOCK_Z }}u;
const_assert BLOCK_Y == {{ BLOCK_Y }}u && BLOCK_Z == {{ BLOCK_Z }}u;

// The terms of chunk `i` itself, and of its neighbours along x.
fn along_x(i: u32, chunk{{ side }}: Chunk) -> Chunk {
    {% for dx in range(1, side + 1) %}
    let chunk{{ side - dx }} = u[i - {{ dx }}u];
    let chunk{{ side + dx }} = u[i + {{ dx }}u];
    {% endfor %}
    #include "along_x.wgsl"
    return sum;
}

{% set mends = RADIUS < VECTOR %}
{% if mends %}
// The chunk at each end of a row has one point of the border, which must keep its value.
fn with_border(value: Chunk, x: u32, border: Real) -> Chunk {
    var whole = value;
    whole[0] = select(value[0], border, x == 0u);
    whole[VECTOR - 1u] = select(value[VECTOR - 1u], border, x == ROW - 1u);
    return whole;
}

{% endif %}
@compute @workgroup_size(WX, WY)
fn main(@builtin(global_invocation_id) id: vec3u) {
    // A block that would cross the far border moves back, and stores only what is its own.
    let own = RADIUS + id.yz * vec2(BLOCK_Y, BLOCK_Z);
    let at = min(own, vec2(NY - BLOCK_Y, params.nz - BLOCK_Z) - RADIUS);
    let x = min(id.x, ROW - 1u);
    let first = at.y * PLANE + at.x * ROW + x;
    // A name that ends in _Z_Y is of the chunk that lies Z planes and Y rows from this corner.
    let corner = first - RADIUS * (PLANE + ROW);
    {% if mends %}
    let has_points = id.x < ROW;
    {% else %}
    let has_points = id.x >= RADIUS / VECTOR && id.x < ROW - RADIUS / VECTOR;
    {% endif %}
    {% for z in range(BLOCK_Z) %}
    {% for y in range(BLOCK_Y) %}
    let stores_{{ z + RADIUS }}_{{ y + RADIUS }} = has_points && all(at + vec2({{ y }}u, {{ z }}u) >= own);
    {% endfor %}
    {% endfor %}
    {% if mends %}

    // A store that fills only part of a cache sector is slow, so the border is read now and written
    // back. For a chunk that another thread stores, this reads the grid's corner instead.
    {% for z in range(BLOCK_Z) %}
    {% for y in range(BLOCK_Y) %}
    var border_{{ z + RADIUS }}_{{ y + RADIUS }}: Real;
    {% endfor %}
    {% endfor %}
    if x == 0u || x == ROW - 1u {
        let end = select(VECTOR - 1u, 0u, x == 0u);
        {% for z in range(BLOCK_Z) %}
        {% for y in range(BLOCK_Y) %}
        border_{{ z + RADIUS }}_{{ y + RADIUS }} = f[select(0u, first + {{ z }}u * PLANE + {{ y }}u * ROW, stores_{{ z + RADIUS }}_{{ y + RADIUS }})][end];
        {% endfor %}
        {% endfor %}
    }
    {% endif %}

    {# A short stencil has registers to spare, so it loads all its planes at once. #}
    {% set loaded = 2 * RADIUS + (BLOCK_Z if RADIUS == 1 else 1) %}
    {% macro load(z, y) %}
let u_{{ z }}_{{ y }} = u[corner + {{ z }}u * PLANE + {{ y }}u * ROW];
    {%- endmacro %}
    {% set own_rows = range(RADIUS, RADIUS + BLOCK_Y) %}
    {% for z in range(loaded) %}
    {% for y in own_rows %}
    {{ load(z, y) }}
    {% endfor %}
    {% endfor %}
    {% for z in range(RADIUS, RADIUS + BLOCK_Z) %}

    {% for y in own_rows if z + RADIUS >= loaded %}
    {{ load(z + RADIUS, y) }}
    {% endfor %}
    {% for y in range(BLOCK_Y + 2 * RADIUS) if y not in own_rows %}
    {{ load(z, y) }}
    {% endfor %}
    {% for y in own_rows %}
    var sum_{{ z }}_{{ y }} = along_x(corner + {{ z }}u * PLANE + {{ y }}u * ROW, u_{{ z }}_{{ y }});
    {% for d in range(1, RADIUS + 1) %}
    sum_{{ z }}_{{ y }} += params.weights[{{ d }}].y * (u_{{ z }}_{{ y - d }} + u_{{ z }}_{{ y + d }});
    {% endfor %}
    {% for d in range(1, RADIUS + 1) %}
    sum_{{ z }}_{{ y }} += params.weights[{{ d }}].z * (u_{{ z - d }}_{{ y }} + u_{{ z + d }}_{{ y }});
    {% endfor %}
    {% endfor %}
    {% for y in own_rows %}
    if stores_{{ z }}_{{ y }} {
        {% if mends %}
        f[corner + {{ z }}u * PLANE + {{ y }}u * ROW] = with_border(sum_{{ z }}_{{ y }}, x, border_{{ z }}_{{ y }});
        {% else %}
        f[corner + {{ z }}u * PLANE + {{ y }}u * ROW] = sum_{{ z }}_{{ y }};
        {% endif %}
    }
    {% endfor %}
    {% endfor %}
}
