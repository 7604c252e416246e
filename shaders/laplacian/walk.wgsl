{# Two forms of one walk. With NVIDIA's compiler, each is much the slower in the other's type. #}
{% if Real == "f64" %}
#include "walk_f64.wgsl"
{% else %}
#include "walk_f32.wgsl"
{% endif %}
