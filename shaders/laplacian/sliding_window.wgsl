// A thread walks DEPTH planes with ROWS chunks.
const DEPTH = {{ DEPTH }}u;
const ROWS = {{ ROWS }}u;
const_assert ROWS == {{ ROWS }}u;
{% if not SHIP %}
// The most points in a chunk. Only the launch reads this.
const WIDTH = {{ WIDTH }}u;
{% endif %}

#include "clamped.wgsl"

// Slot RADIUS is the current plane. The last slot is loaded a step early, to hide its latency.
var<private> window: array<array<Chunk, 2u * RADIUS + 2u>, ROWS>;
