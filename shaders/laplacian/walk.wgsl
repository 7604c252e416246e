// The terms of a chunk itself, and of its neighbours along x.
fn along_x(origin: vec2u, cell: vec2u, z: u32, row: i32, chunk{{ side }}: Chunk) -> Chunk {
    {% for dx in range(-side, side + 1) if dx %}
    let chunk{{ side + dx }} = neighbour(origin, cell, z, {{ dx }}, row);
    {% endfor %}
    #include "along_x.wgsl"
    return sum;
}

// Computes this thread's chunks of plane z.
fn compute_plane(origin: vec2u, cell: vec2u, z: u32) {
    {% for row in range(-RADIUS, ROWS + RADIUS) %}
    {% if 0 <= row < ROWS %}
    let row{{ row + RADIUS }} = window[{{ row }}][RADIUS];
    {% else %}
    let row{{ row + RADIUS }} = neighbour(origin, cell, z, 0, {{ row }});
    {% endif %}
    {% endfor %}
    {% for row in range(ROWS) %}

    var sum{{ row }} = along_x(origin, cell, z, {{ row }}, row{{ row + RADIUS }});
    {% for d in range(1, RADIUS + 1) %}
    sum{{ row }} += params.weights[{{ d }}].z * (window[{{ row }}][{{ RADIUS - d }}] + window[{{ row }}][{{ RADIUS + d }}]);
    {% endfor %}
    {% for d in range(1, RADIUS + 1) %}
    sum{{ row }} += params.weights[{{ d }}].y * (row{{ RADIUS + row - d }} + row{{ RADIUS + row + d }});
    {% endfor %}
    {% endfor %}

    let at = origin + cell;
    {% for row in range(ROWS) %}
    store(at.x, at.y + {{ row }}u, z, sum{{ row }});
    {% endfor %}
}

fn slide() {
    {% for row in range(ROWS) %}
    {% for slot in range(2 * RADIUS + 1) %}
    window[{{ row }}][{{ slot }}] = window[{{ row }}][{{ slot + 1 }}];
    {% endfor %}
    {% endfor %}
}

@compute @workgroup_size(WX, WY)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let origin = group.xy * vec2(WX, WY * ROWS);
    let cell = local.xy * vec2(1u, ROWS);
    let at = origin + cell;
    let first_z = RADIUS + group.z * DEPTH;
    let end_z = min(first_z + DEPTH, params.nz - RADIUS);

    {% for slot in range(2 * RADIUS + 1) %}
    {% for row in range(ROWS) %}
    window[{{ row }}][{{ slot }}] = u[index(at.x, at.y + {{ row }}u, first_z + {{ slot }}u - RADIUS)];
    {% endfor %}
    {% endfor %}
    for (var z = first_z; z < end_z; z++) {
        let ahead = min(z + 1u, end_z - 1u) + RADIUS;
        {% for row in range(ROWS) %}
        window[{{ row }}][2u * RADIUS + 1u] = u[index(at.x, at.y + {{ row }}u, ahead)];
        {% endfor %}
        {% if is_staged %}
        stage_plane(origin, cell, z);
        {% endif %}
        compute_plane(origin, cell, z);
        slide();
    }
}
