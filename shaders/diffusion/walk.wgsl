{% set width = COLUMNS // WORKGROUP %}
{% set parts = [""] if width == 1 else [".x", ".y", ".z", ".w"][:width] %}
{% if width == 1 %}
fn is_interior_column(x: u32) -> bool {
    return x - 1u < params.nx - 2u;
}
{% else %}
fn columns(x: u32) -> vec{{ width }}u {
    return x + vec{{ width }}u({{ range(width) | join(", ") }});
}

fn is_interior_column(x: u32) -> vec{{ width }}<bool> {
    return columns(x) - 1u < vec{{ width }}(params.nx - 2u);
}
{% endif %}

// Clamped into the grid, which takes care of a coordinate that wrapped below zero too.
{% if Chunk == Points %}
fn index(x: u32, y: u32) -> u32 {
    return min(y, params.ny - 1u) * (params.nx / WIDTH) + min(x, params.nx - 1u) / WIDTH;
}
{% else %}
fn index(x: u32, y: u32) -> vec{{ width }}u {
    return min(y, params.ny - 1u) * params.nx + min(columns(x), vec{{ width }}(params.nx - 1u));
}
{% endif %}

fn load(x: u32, y: u32) -> Row {
    let i = index(x, y);
    {% if Chunk == Points %}
    return Row(t[i], ci[i]);
    {% else %}
    return Row(Points(t[i{{ parts | join("], t[i") }}]), Points(ci[i{{ parts | join("], ci[i") }}]));
    {% endif %}
}

fn store(x: u32, y: u32, value: Points) {
    let i = index(x, y);
    let is_interior = is_interior_column(x);
    {% if width > 1 and Chunk == Points %}
    if all(is_interior) {
        next[i] = value;
    } else {
        {% for part in parts %}
        if is_interior{{ part }} { next[i]{{ part }} = value{{ part }}; }
        {% endfor %}
    }
    {% else %}
    {% for part in parts %}
    if is_interior{{ part }} { next[i{{ part }}] = value{{ part }}; }
    {% endfor %}
    {% endif %}
}

// Ci as `advance` takes it. On the border it is zero, whatever `ci` holds, so T keeps its values.
fn scaled(loaded_ci: Points, x: u32, y: u32) -> Points {
    let is_interior_row = {{ "vec%d" % width if width > 1 else "bool" }}(y > 0u && y < params.ny - 1u);
    return select(Points(), params.scale * loaded_ci, is_interior_row & is_interior_column(x));
}

// The centre row of a window, one step later.
fn advance(window: Window, south: Row, west: Real, east: Real) -> Row {
    let centre = window.centre;
    {% if width == 1 %}
    let across = west + east;
    {% else %}
    let across = Points(west, centre.t.{{ "xyzw"[:width - 1] }}) + Points(centre.t.{{ "xyzw"[1:width] }}, east);
    {% endif %}
    let change = (window.north + south.t) + params.weight_x * across + params.weight_centre * centre.t;
    return Row(centre.t + centre.ci * change, centre.ci);
}

{% macro outer(steps, part) %}
vec4({% for i in range(4) %}{{ "windows[%d].centre.t%s" % (steps[i], part) if i < steps | length else 0 }}{{ ", " if i < 3 else "" }}{% endfor %})
{%- endmacro %}
// Takes row y of the input through all the steps, which gives row y - STEPS of the result.
fn advance_all(loaded: Row, x: u32, y: u32, place: Place) -> Points {
    let row0 = Row(loaded.t, scaled(loaded.ci, x, y));
    {% for steps in range(STEPS) | batch(4) %}
    {% set beside = "beside%d" % loop.index0 %}

    let {{ beside }} = exchange(place, Sides(
        {{ outer(steps, parts[0]) }},
        {{ outer(steps, parts[-1]) }},
    ));
    {% for step in steps %}
    let row{{ step + 1 }} = advance(windows[{{ step }}], row{{ step }}, {{ beside }}.west.{{ "xyzw"[step % 4] }}, {{ beside }}.east.{{ "xyzw"[step % 4] }});
    {% endfor %}
    {% endfor %}
    {% if UNEVEN %}
    let one_step_short = windows[STEPS - 1u].centre.t;
    {% endif %}

    // Each window moves down a row.
    {% for step in range(STEPS) %}
    windows[{{ step }}] = Window(windows[{{ step }}].centre.t, row{{ step }});
    {% endfor %}
    {% if UNEVEN %}
    return select(one_step_short, row{{ STEPS }}.t, params.steps == STEPS);
    {% else %}
    return row{{ STEPS }}.t;
    {% endif %}
}

fn walk(grid: Grid, thread: u32, place: Place) {
    #include "walk_start.wgsl"

    // The walk reads STEPS more rows at each end, and its results lag STEPS rows behind.
    {% for i in range(AHEAD) %}
    var ahead{{ i }} = load(x, top - STEPS + {{ i }}u);
    {% endfor %}
    for (var at = top; at < top + rows + 2u * STEPS; at += AHEAD) {
        {% for i in range(AHEAD) %}
        {
            let y = at - STEPS + {{ i }}u;
            let loaded = ahead{{ i }};
            ahead{{ i }} = load(x, y + AHEAD);
            let result = advance_all(loaded, x, y, place);
            if y - STEPS - top < stored_rows {
                store(x, y - STEPS, result);
            }
        }
        {% endfor %}
    }
}
