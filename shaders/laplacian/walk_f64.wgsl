// The terms of a chunk itself, and of its neighbours along x.
fn along_x(origin: vec2u, cell: vec2u, z: u32, row: i32, chunk{{ side }}: Chunk) -> Chunk {
    {% for dx in range(-side, side + 1) if dx %}
    let chunk{{ side + dx }} = neighbour(origin, cell, z, {{ dx }}, row);
    {% endfor %}
    #include "along_x.wgsl"
    return sum;
}

// Index `window` with constants only. Any other index, even a function's parameter, gets a bounds
// check, after which NVIDIA's driver runs f64 at 0.4 of the speed.
@compute @workgroup_size(WX, WY)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    #include "walk_start.wgsl"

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
        #include "open_plane.wgsl"
        {% for row in range(ROWS) %}
        var sum{{ row }} = along_x(origin, cell, z, {{ row }}, row{{ row + RADIUS }});
        {% for d in range(1, RADIUS + 1) %}
        sum{{ row }} += params.weights[{{ d }}].z * (window[{{ row }}][{{ RADIUS - d }}] + window[{{ row }}][{{ RADIUS + d }}]);
        sum{{ row }} += params.weights[{{ d }}].y * (row{{ RADIUS + row - d }} + row{{ RADIUS + row + d }});
        {% endfor %}
        {% endfor %}
        {% for row in range(ROWS) %}
        store(at.x, at.y + {{ row }}u, z, sum{{ row }});
        {% for slot in range(2 * RADIUS + 1) %}
        window[{{ row }}][{{ slot }}] = window[{{ row }}][{{ slot + 1 }}];
        {% endfor %}
        {% endfor %}
    }
}
