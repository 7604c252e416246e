// Two halves take turns, so one barrier a stage is enough: no thread can write a half again
// before all have read it and passed the next barrier.
var<workgroup> posted: array<array<array<u32, WORKGROUP>, ROWS>, 2>;
var<private> side: u32;

fn swap_through_memory(thread: u32, distance: u32) {
    let partner = thread ^ (distance / ROWS);
    side ^= 1u;
    {% for row in range(ROWS) %}
    posted[side][{{ row }}][thread] = rows[{{ row }}];
    {% endfor %}
    workgroupBarrier();
    {% for row in range(ROWS) %}
    rows[{{ row }}] = merge(rows[{{ row }}], posted[side][{{ row }}][partner], thread, distance);
    {% endfor %}
}
