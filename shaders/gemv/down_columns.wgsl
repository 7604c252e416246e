fn row_of(band: u32, place: u32) -> u32 {
    return band * GROUP_ROWS + place;
}

// A column past `end` is clamped, not skipped, so that all loads are in flight together.
fn load_column(column: u32, end: u32, offset: u32) -> Quad {
    {% if SKEWED %}
    let last = (params.m * params.n - 1u) / 4u;
    return a[min(min(column, end - 1u) * params.m / 4u + offset, last)];
    {% else %}
    return a[min(column, end - 1u) * (params.m / 4u) + offset];
    {% endif %}
}

fn add_column(sums: vec4f, quad: Quad, column: u32, end: u32) -> vec4f {
    return select(sums, sums + floats(quad) * x[min(column, end - 1u)], column < end);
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
    {% else %}
    let offset = min(row_of(band, 4u * lane), params.m - 4u) / 4u;
    {% endif %}
    var sums = vec4f();
    {% if loads_ahead %}
    // So few threads keep the memory busy only if each asks for a new quad as it uses up the last.
    var first = start + team;
    {% for i in range(BATCH) %}
    var quad{{ i }} = load_column(first + {{ i }}u * TEAMS, end, offset);
    {% endfor %}
    for (; first + (BATCH - 1u) * TEAMS < end; first += BATCH * TEAMS) {
        {% for i in range(BATCH) %}
        sums += floats(quad{{ i }}) * x[first + {{ i }}u * TEAMS];
        quad{{ i }} = load_column(first + (BATCH + {{ i }}u) * TEAMS, end, offset);
        {% endfor %}
    }
    // What is left of a batch is in the cache by now. Holding it would take too many registers.
    if first < end {
        {% for i in range(BATCH) %}
        sums = add_column(sums, load_column(first + {{ i }}u * TEAMS, end, offset), first + {{ i }}u * TEAMS, end);
        {% endfor %}
    }
    {% else %}
    for (var first = start + team; first < end; first += BATCH * TEAMS) {
        {% for i in range(BATCH) %}
        sums = add_column(sums, load_column(first + {{ i }}u * TEAMS, end, offset), first + {{ i }}u * TEAMS, end);
        {% endfor %}
    }
    {% endif %}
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
