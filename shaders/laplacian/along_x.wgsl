    {# Before this come chunk0, chunk1 and so on along x. `shifted` names the points so far from the centre's. #}
    var sum = params.weights[0].x * chunk{{ side }};
    {% for d in range(1, RADIUS + 1) %}
    sum += params.weights[{{ d }}].x * (Chunk({{ shifted[-d] }}) + Chunk({{ shifted[d] }}));
    {% endfor %}
