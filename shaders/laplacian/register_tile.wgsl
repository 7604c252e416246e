// The points of a thread along each axis.
const TX = {{ TX }}u;
const TY = {{ TY }}u;
const TZ = {{ TZ }}u;
// 1 loads them in ascending order of address, and 0 stencil by stencil.
const ASCENDING = {{ ASCENDING }}u;
const_assert TX == {{ TX }}u && TY == {{ TY }}u && TZ == {{ TZ }}u && ASCENDING == {{ ASCENDING }}u;

#include "clamped.wgsl"

{% macro offset(name, by) %}{{ name }}{{ " + %du" % by if by > 0 else " - %du" % -by if by < 0 else "" }}{% endmacro %}
{% macro at(i, j, k) %}{{ offset("x", i) }}, {{ offset("y", j) }}, {{ offset("z", k) }}{% endmacro %}
fn compute_tile(x: u32, y: u32, z: u32) {
    let w = params.weights;
    var sums: array<array<array<Real, TX>, TY>, TZ>;
    {% if ASCENDING %}
    // Each point is loaded once, and added to every sum that has it.
    var value: Real;
    {% for (i, j, k), uses in loads %}
    value = u[index({{ at(i, j, k) }})];
    {% for (ti, tj, tk), distance, axis in uses %}
    sums[{{ tk }}][{{ tj }}][{{ ti }}] += w[{{ distance }}].{{ axis }} * value;
    {% endfor %}
    {% endfor %}
    {% else %}
    // The compiler has to find the loads that the stencils share.
    {% for i, j, k in points %}
    sums[{{ k }}][{{ j }}][{{ i }}] = w[0].x * u[index({{ at(i, j, k) }})];
    {% for d in range(1, RADIUS + 1) %}
    sums[{{ k }}][{{ j }}][{{ i }}] += w[{{ d }}].x * (u[index({{ at(i - d, j, k) }})] + u[index({{ at(i + d, j, k) }})]);
    sums[{{ k }}][{{ j }}][{{ i }}] += w[{{ d }}].y * (u[index({{ at(i, j - d, k) }})] + u[index({{ at(i, j + d, k) }})]);
    sums[{{ k }}][{{ j }}][{{ i }}] += w[{{ d }}].z * (u[index({{ at(i, j, k - d) }})] + u[index({{ at(i, j, k + d) }})]);
    {% endfor %}
    {% endfor %}
    {% endif %}
    {% for i, j, k in points %}
    store({{ at(i, j, k) }}, sums[{{ k }}][{{ j }}][{{ i }}]);
    {% endfor %}
}
