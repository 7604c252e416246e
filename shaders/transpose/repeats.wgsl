    {# The file that includes this one sets `turn` to the statements that transpose once. #}
    {% if SHIP %}
    {{ turn | indent(4) }}
    {% elif FOLDABLE is defined %}
    // How NOT to time a kernel. Each repeat starts again from the input, so only the last one shows
    // in the output, and a compiler is free to drop the others.
    let input = rows;
    for (var i = 0u; i < params.repeats; i++) {
        rows = input;
        {{ turn | indent(8) }}
    }
    {% else %}
    for (var i = 0u; i < params.repeats; i++) {
        rows[0] ^= i * salt(first_row);
        {{ turn | indent(8) }}
    }
    {% endif %}
