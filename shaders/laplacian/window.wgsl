// laplacian/window and /shared: each thread walks DEPTH planes along z with ROWS chunks of VECTOR
// points, and keeps their z-neighbours in a sliding window of registers.

const_assert ROWS == {{ ROWS }}u && VECTOR == {{ VECTOR }}u;

// Slot RADIUS is the current plane. The last slot is loaded a step early, to hide its latency.
var<private> window: array<array<Chunk, 2u * RADIUS + 2u>, ROWS>;

{% set side = (RADIUS + VECTOR - 1) // VECTOR %}
@compute @workgroup_size(WX, WY)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let origin = group.xy * vec2(WX, WY * ROWS);
    let cell = local.xy * vec2(1u, ROWS);
    let at = origin + cell;
    let first_z = RADIUS + group.z * DEPTH;
    let end_z = min(first_z + DEPTH, params.nz - RADIUS);

    {% for slot in range(2 * RADIUS + 1) %}
    load_slot({{ slot }}u, at, first_z + {{ slot }}u - RADIUS);
    {% endfor %}
    for (var z = first_z; z < end_z; z++) {
        load_slot(2u * RADIUS + 1u, at, min(z + 1u, end_z - 1u) + RADIUS);
        open_plane(origin, cell, z);
        {% for row in range(-RADIUS, ROWS + RADIUS) %}
        {% if 0 <= row < ROWS %}
        let row{{ row + RADIUS }} = window[{{ row }}][RADIUS];
        {% else %}
        let row{{ row + RADIUS }} = neighbour(origin, cell, z, 0, {{ row }});
        {% endif %}
        {% endfor %}
        {% for row in range(ROWS) %}
        let sum{{ row }} = along_x_and_z(origin, cell, z, {{ row }})
            {% for d in range(1, RADIUS + 1) %}
            + params.weights[{{ d }}].y * (row{{ RADIUS + row - d }} + row{{ RADIUS + row + d }}){{ ";" if loop.last else "" }}
            {% endfor %}
        {% endfor %}
        {% for row in range(ROWS) %}
        store(at.x, at.y + {{ row }}u, z, sum{{ row }});
        slide({{ row }});
        {% endfor %}
    }
}

fn load_slot(slot: u32, at: vec2u, z: u32) {
    {% for row in range(ROWS) %}
    window[{{ row }}][slot] = u[index(at.x, at.y + {{ row }}u, z)];
    {% endfor %}
}

fn slide(row: i32) {
    {% for slot in range(2 * RADIUS + 1) %}
    window[row][{{ slot }}] = window[row][{{ slot + 1 }}];
    {% endfor %}
}

{% macro shifted(by) %}
Chunk({% for point in range(side * VECTOR + by, side * VECTOR + by + VECTOR) %}
chunk{{ point // VECTOR }}{{ "." ~ "xyzw"[point % VECTOR] if VECTOR > 1 else "" }}{{ "" if loop.last else ", " }}
{%- endfor %})
{%- endmacro %}
fn along_x_and_z(origin: vec2u, cell: vec2u, z: u32, row: i32) -> Chunk {
    {% for dx in range(-side, side + 1) %}
    let chunk{{ dx + side }} = {{ "neighbour(origin, cell, z, %d, row)" % dx if dx else "window[row][RADIUS]" }};
    {% endfor %}
    var sum = params.weights[0].x * chunk{{ side }};
    {% for d in range(1, RADIUS + 1) %}
    sum += params.weights[{{ d }}].x * ({{ shifted(-d) }} + {{ shifted(d) }});
    sum += params.weights[{{ d }}].z * (window[row][{{ RADIUS - d }}] + window[row][{{ RADIUS + d }}]);
    {% endfor %}
    return sum;
}
