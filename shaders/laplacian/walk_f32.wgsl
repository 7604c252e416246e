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

fn along_x_and_z(origin: vec2u, cell: vec2u, z: u32, row: i32) -> Chunk {
    {% for dx in range(-side, side + 1) %}
    {% if dx %}
    let chunk{{ side + dx }} = neighbour(origin, cell, z, {{ dx }}, row);
    {% else %}
    let chunk{{ side }} = window[row][RADIUS];
    {% endif %}
    {% endfor %}
    var sum = params.weights[0].x * chunk{{ side }};
    {% for d in range(1, RADIUS + 1) %}
    sum += params.weights[{{ d }}].x * (Chunk({{ shifted[-d] }}) + Chunk({{ shifted[d] }}));
    sum += params.weights[{{ d }}].z * (window[row][{{ RADIUS - d }}] + window[row][{{ RADIUS + d }}]);
    {% endfor %}
    return sum;
}

@compute @workgroup_size(WX, WY)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    #include "walk_start.wgsl"

    {% for slot in range(2 * RADIUS + 1) %}
    load_slot({{ slot }}u, at, first_z + {{ slot }}u - RADIUS);
    {% endfor %}
    for (var z = first_z; z < end_z; z++) {
        load_slot(2u * RADIUS + 1u, at, min(z + 1u, end_z - 1u) + RADIUS);
        #include "open_plane.wgsl"
        {% for row in range(ROWS) %}
        var sum{{ row }} = along_x_and_z(origin, cell, z, {{ row }});
        {% for d in range(1, RADIUS + 1) %}
        sum{{ row }} += params.weights[{{ d }}].y * (row{{ RADIUS + row - d }} + row{{ RADIUS + row + d }});
        {% endfor %}
        {% endfor %}
        {% for row in range(ROWS) %}
        store(at.x, at.y + {{ row }}u, z, sum{{ row }});
        slide({{ row }});
        {% endfor %}
    }
}
