const WORKGROUP = {{ WORKGROUP }}u;
// The columns of a strip, with its halos.
const COLUMNS = {{ COLUMNS }}u;
const WIDTH = COLUMNS / WORKGROUP;
// The steps of one dispatch.
const STEPS = {{ STEPS }}u;
// The rows that are loaded before they are needed.
const AHEAD = {{ AHEAD }}u;
{% if not SHIP %}
// Only the launch reads these.
const OVERLAP = {{ OVERLAP }}u;
const ROWS = {{ ROWS }}u;
const UNEVEN = {{ UNEVEN | lower }};
{% endif %}
// Loops are written out for these values.
const_assert WIDTH == {{ COLUMNS // WORKGROUP }}u && STEPS == {{ STEPS }}u && AHEAD == {{ AHEAD }}u;

// Each step spoils one more column at both sides of a strip, so strips overlap.
const HALO = (STEPS + WIDTH - 1u) / WIDTH * WIDTH;
const STORED_COLUMNS = COLUMNS - 2u * HALO;

#include "../grid.wgsl"

struct Row {
    t: Points,
    ci: Points,
}

// What a step keeps of its input: the row that it advances next, and the row above that. The row
// below comes from the step before, so each step runs one row behind it.
struct Window {
    north: Points,
    centre: Row,
}

// The points at both sides of a thread, for four steps.
struct Sides {
    west: vec4<Real>,
    east: vec4<Real>,
}

// Index these with constants only, so that they stay in registers.
var<private> windows: array<Window, STEPS>;
