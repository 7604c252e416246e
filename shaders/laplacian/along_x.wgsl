{% set side = (RADIUS + VECTOR - 1) // VECTOR %}
// A chunk, between the SIDE chunks that the stencil reaches to either side.
const SIDE = (RADIUS + VECTOR - 1u) / VECTOR;
alias Line = array<Chunk, 2u * SIDE + 1u>;

// The terms of the centre, and of its neighbours along x.
fn along_x(line: Line) -> Chunk {
    {% if VECTOR == 1 %}
    var sum = params.weights[0].x * line[SIDE];
    {% for d in range(1, RADIUS + 1) %}
    sum += params.weights[{{ d }}].x * (line[SIDE - {{ d }}u] + line[SIDE + {{ d }}u]);
    {% endfor %}
    {% else %}
    {% for point in range(VECTOR + 2 * RADIUS) %}
    {% set place = side * VECTOR - RADIUS + point %}
    let p{{ point }} = line[{{ place // VECTOR }}][{{ place % VECTOR }}];
    {% endfor %}
    var sum = params.weights[0].x * line[SIDE];
    {% for d in range(1, RADIUS + 1) %}
    {% for lane in range(VECTOR) %}
    sum[{{ lane }}] += params.weights[{{ d }}].x * (p{{ RADIUS + lane - d }} + p{{ RADIUS + lane + d }});
    {% endfor %}
    {% endfor %}
    {% endif %}
    return sum;
}
