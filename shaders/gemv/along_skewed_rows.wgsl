{% set rows = GROUP_ROWS // TEAMS %}
// n need not be a multiple of 4, so a row can start inside a quad. Rows that lie a multiple of 4
// apart start at the same place in theirs, and a team takes only such rows.
fn row_of(band: u32, place: u32) -> u32 {
    const ROWS = GROUP_ROWS / TEAMS;
    const SPACING = max(TEAMS, 4u);
    let team = band * TEAMS + place % TEAMS;
    return (team / SPACING * ROWS + place / TEAMS) * SPACING + team % SPACING;
}

// A team walks from quad `start` to `stop` of its rows, which share each load of x.
fn multiply(band: u32, team: u32, lane: u32, start: u32, stop: u32) {
    let skew = row_of(band, team) * params.n % 4u;
    let last = (params.m * params.n - 1u) / 4u;
    let end = min(stop, (skew + params.n + 3u) / 4u);
    {% for row in range(rows) %}
    let row{{ row }} = min(row_of(band, {{ row }}u * TEAMS + team), params.m - 1u) * params.n / 4u;
    {% endfor %}
    var sums: array<f32, GROUP_ROWS / TEAMS>;
    for (var first = start + lane; first < end; first += BATCH * LANES) {
        // Loads past the end are clamped, not skipped, so that all are in flight together.
        {% for i in range(BATCH) %}
        {
            let quad = first + {{ i }}u * LANES;
            // Columns before the first wrap round, and so count as past the end.
            let columns = 4u * quad + vec4(0u, 1u, 2u, 3u) - skew;
            let is_inside = columns < vec4(select(0u, params.n, quad < end));
            let at = min(columns, vec4(params.n - 1u));
            let factors = vec4(x[at.x], x[at.y], x[at.z], x[at.w]);
            {% for row in range(rows) %}
            sums[{{ row }}] += dot(select(vec4f(), floats(a[min(row{{ row }} + quad, last)]), is_inside), factors);
            {% endfor %}
        }
        {% endfor %}
    }
    {% for row in range(rows) %}
    shares[lane * PITCH + {{ row }}u * TEAMS + team] = sums[{{ row }}];
    {% endfor %}
}
