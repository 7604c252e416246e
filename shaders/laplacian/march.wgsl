// The 3-D Laplacian, for one size of plane. Each thread takes chunks through a few planes, and keeps
// what they share in registers. There is no loop, and every offset is a constant.

#include "bindings.wgsl"
const NX = {{ NX }}u;
const NY = {{ NY }}u;
{% if not SHIP %}
// The block that was asked for. Only the launch reads these.
const WIDTH = {{ WIDTH }}u;
const ROWS = {{ ROWS }}u;
const DEPTH = {{ DEPTH }}u;
{% endif %}
{% if planes is defined %}
#include "march_flat.wgsl"
{% else %}
#include "march_by_rows.wgsl"
{% endif %}
