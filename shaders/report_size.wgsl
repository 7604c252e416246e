    {% if not SHIP %}
    report_size(grid, subgroup, subgroup_size);
    {% endif %}
