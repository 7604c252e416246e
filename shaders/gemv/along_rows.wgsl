{% set rows = GROUP_ROWS // TEAMS %}
fn row_of(band: u32, place: u32) -> u32 {
    return band * GROUP_ROWS + place;
}

// A team walks from quad `start` to `stop` of its rows, which share each load of x.
// n must be a multiple of 4.
fn multiply(band: u32, team: u32, lane: u32, start: u32, stop: u32) {
    let quads = params.n / 4u;
    let end = min(stop, quads);
    {% for row in range(rows) %}
    let row{{ row }} = min(row_of(band, {{ row }}u * TEAMS + team), params.m - 1u) * quads;
    {% endfor %}
    var sums: array<f32, GROUP_ROWS / TEAMS>;
    for (var first = start + lane; first < end; first += BATCH * LANES) {
        // Loads past the end are clamped, not skipped, so that all are in flight together.
        {% for i in range(BATCH) %}
        {
            let quad = first + {{ i }}u * LANES;
            let at = min(quad, end - 1u);
            let factors = x[at];
            {% for row in range(rows) %}
            sums[{{ row }}] += select(0.0, dot(floats(a[row{{ row }} + at]), factors), quad < end);
            {% endfor %}
        }
        {% endfor %}
    }
    {% for row in range(rows) %}
    shares[lane * PITCH + {{ row }}u * TEAMS + team] = sums[{{ row }}];
    {% endfor %}
}
