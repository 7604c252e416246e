// The rest serves subgroups of under 32 lanes. Their GPUs have too few registers for the walk above, so
// this one loads Ci again for each step, and passes one row at a time through workgroup memory.

var<workgroup> passed: array<Points, WORKGROUP>;

fn advance_narrow(window: Window, south: Row, x: u32, y: u32, thread: u32) -> Row {
    passed[thread] = window.centre.t;
    workgroupBarrier();
    let west = passed[(thread - 1u) % WORKGROUP]{{ parts[-1] }};
    let east = passed[(thread + 1u) % WORKGROUP]{{ parts[0] }};
    workgroupBarrier();
    let centre = Row(window.centre.t, scaled(load(x, y).ci, x, y));
    return advance(Window(window.north, centre), south, west, east);
}

fn walk_narrow(grid: Grid, thread: u32) {
    #include "walk_start.wgsl"
    for (var at = top; at < top + rows + 2u * STEPS; at++) {
        let y = at - STEPS;
        let row0 = load(x, y);
        {% if UNEVEN %}
        let one_step_short = windows[STEPS - 1u].centre.t;
        {% endif %}
        {% for step in range(STEPS) %}
        let row{{ step + 1 }} = advance_narrow(windows[{{ step }}], row{{ step }}, x, y - {{ step + 1 }}u, thread);
        windows[{{ step }}] = Window(windows[{{ step }}].centre.t, row{{ step }});
        {% endfor %}
        if y - STEPS - top < stored_rows {
            {% if UNEVEN %}
            store(x, y - STEPS, select(one_step_short, row{{ STEPS }}.t, params.steps == STEPS));
            {% else %}
            store(x, y - STEPS, row{{ STEPS }}.t);
            {% endif %}
        }
    }
}
