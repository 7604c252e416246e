// The chunks that a thread has in flight. Loops are written out for this value.
const BATCH = {{ BATCH }}u;
const_assert BATCH == {{ BATCH }}u;
{% if not SHIP %}
// BATCH * VECTOR is LOADS * WIDTH. Only the launch reads these two.
const LOADS = {{ LOADS }}u;
const WIDTH = {{ WIDTH }}u;
{% endif %}
