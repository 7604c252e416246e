const_assert TX == {{ TX }}u && TY == {{ TY }}u && TZ == {{ TZ }}u && ASCENDING == {{ ASCENDING }}u;

{% macro offset(name, by) %}{{ name }}{{ " + %du" % by if by > 0 else " - %du" % -by if by < 0 else "" }}{% endmacro %}
{% macro at(i, j, k) %}{{ offset("x", i) }}, {{ offset("y", j) }}, {{ offset("z", k) }}{% endmacro %}
fn compute_tile(x: u32, y: u32, z: u32) {
    let w = params.weights;
    var sums: array<array<array<Real, TX>, TY>, TZ>;
{% if ASCENDING %}
    // Each point is loaded once, in the order of its address, and added to every sum that has it.
    var value: Real;
    {% for (i, j, k), uses in loads %}
    value = u[index({{ at(i, j, k) }})];
    {% for (ti, tj, tk), distance, axis in uses %}
    sums[{{ tk }}][{{ tj }}][{{ ti }}] += w[{{ distance }}].{{ axis }} * value;
    {% endfor %}
    {% endfor %}
{% else %}
    // The plain order: one stencil after another. The compiler has to find the loads they share.
    {% for i, j, k in points %}
    sums[{{ k }}][{{ j }}][{{ i }}] = w[0].x * u[index({{ at(i, j, k) }})]
        {% for d in range(1, RADIUS + 1) %}
        + w[{{ d }}].x * (u[index({{ at(i - d, j, k) }})] + u[index({{ at(i + d, j, k) }})])
        + w[{{ d }}].y * (u[index({{ at(i, j - d, k) }})] + u[index({{ at(i, j + d, k) }})])
        + w[{{ d }}].z * (u[index({{ at(i, j, k - d) }})] + u[index({{ at(i, j, k + d) }})]){{ ";" if loop.last else "" }}
        {% endfor %}
    {% endfor %}
{% endif %}
    {% for i, j, k in points %}
    store({{ at(i, j, k) }}, sums[{{ k }}][{{ j }}][{{ i }}]);
    {% endfor %}
}
