fn swap_by_shuffle(thread: u32, distance: u32) {
    let lanes_apart = distance / ROWS;
    {% for row in range(ROWS) %}
    rows[{{ row }}] = merge(rows[{{ row }}], subgroupShuffleXor(rows[{{ row }}], lanes_apart), thread, distance);
    {% endfor %}
}
