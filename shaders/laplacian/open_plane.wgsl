        {% if is_staged %}
        stage_plane(origin, cell, z);
        {% endif %}
        {% for row in range(-RADIUS, ROWS + RADIUS) %}
        {% if 0 <= row < ROWS %}
        let row{{ row + RADIUS }} = window[{{ row }}][RADIUS];
        {% else %}
        let row{{ row + RADIUS }} = neighbour(origin, cell, z, 0, {{ row }});
        {% endif %}
        {% endfor %}
