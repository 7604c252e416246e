{% if Chunk == "vec4f" %}
#include "staged.wgsl"
{% if not SHIP %}

// What was aimed for. Only the launch reads these.
const WORKGROUP = {{ WORKGROUP }}u;
const ELEMENTS = {{ ELEMENTS }}u;
{% endif %}
{% else %}
#include "fitted_tile.wgsl"
{% endif %}
