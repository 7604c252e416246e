{% if not SHIP %}
// Drivers may choose a subgroup size for each pipeline, so the timed one reports its own.
@group(0) @binding(7) var<storage, read_write> subgroup_report: vec2u;
{% endif %}
