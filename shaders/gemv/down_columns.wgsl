fn row_of(band: u32, place: u32) -> u32 {
    return band * GROUP_ROWS + place;
}

// A team takes every TEAMS-th column from `start` to `stop`, and each of its lanes a quad of rows.
{% if SKEWED %}
// m need not be a multiple of 4, so a column can start inside a quad. A team's columns all start at
// the same place in theirs, and its last lane makes up for the rows that this shifts out.
const_assert TEAMS % 4u == 0u && GROUP_ROWS == 4u * (LANES - 1u);
{% else %}
// m must be a multiple of 4.
{% endif %}
fn multiply(band: u32, team: u32, lane: u32, start: u32, stop: u32) {
    let end = min(stop, params.n);
    {% if SKEWED %}
    let skew = (start + team) * params.m % 4u;
    let offset = min(row_of(band, 4u * lane), params.m + 2u) / 4u;
    let last = (params.m * params.n - 1u) / 4u;
    {% else %}
    let offset = min(row_of(band, 4u * lane), params.m - 4u) / 4u;
    {% endif %}
    var sums = vec4f();
    for (var first = start + team; first < end; first += BATCH * TEAMS) {
        // Loads past the end are clamped, not skipped, so that all are in flight together.
        {% for i in range(BATCH) %}
        {
            let column = first + {{ i }}u * TEAMS;
            let at = min(column, end - 1u);
            {% if SKEWED %}
            let quad = min(at * params.m / 4u + offset, last);
            {% else %}
            let quad = at * (params.m / 4u) + offset;
            {% endif %}
            sums = select(sums, sums + load_quad(quad) * x[at], column < end);
        }
        {% endfor %}
    }
    {% if SKEWED %}
    // Places before the first wrap round, and so count as past the end.
    let places = 4u * lane + vec4(0u, 1u, 2u, 3u) - skew;
    {% for i in range(4) %}
    if places[{{ i }}] < GROUP_ROWS { shares[team * PITCH + places[{{ i }}]] = sums[{{ i }}]; }
    {% endfor %}
    {% else %}
    {% for i in range(4) %}
    shares[team * PITCH + 4u * lane + {{ i }}u] = sums[{{ i }}];
    {% endfor %}
    {% endif %}
}
