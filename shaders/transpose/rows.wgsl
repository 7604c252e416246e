#include "../grid.wgsl"

var<private> rows: array<u32, ROWS>;
{% if not SHIP %}

// Repeat i first XORs i times this into the thread's first row. The output then depends on every
// repeat, and no compiler can shorten the loop. Only row 0 of a matrix is salted.
fn salt(first_row: u32) -> u32 {
    return select(0u, 0x9E3779B9u, first_row % 32u == 0u);
}
{% endif %}
