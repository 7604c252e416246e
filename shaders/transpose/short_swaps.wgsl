    {% for distance in (16, 8, 4, 2, 1) if distance < ROWS and distance < BLOCK %}
    {% for row in range(ROWS) if (row // distance) is even %}
    swap_pair({{ row }}u, {{ distance }}u);
    {% endfor %}
    {% endfor %}
