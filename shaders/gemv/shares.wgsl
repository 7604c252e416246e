{% set parts = LANES if ROW_MAJOR else TEAMS %}
// Each {{ "lane" if ROW_MAJOR else "team" }}'s share of each row. An odd pitch spreads a row's shares over the banks.
const PITCH = GROUP_ROWS | 1u;
var<workgroup> shares: array<f32, {{ "LANES" if ROW_MAJOR else "TEAMS" }} * PITCH>;

{% if folded < parts %}
// Leaves {{ folded }} shares of each row, so that no thread has a long chain to add.
{% endif %}
fn fold_shares(thread: u32) {
    workgroupBarrier();
    {% if folded < parts %}
    if thread < {{ folded }}u * GROUP_ROWS {
        let first = thread / GROUP_ROWS * PITCH + thread % GROUP_ROWS;
        var sum = shares[first];
        {% for part in range(folded, parts, folded) %}
        sum += shares[first + {{ part }}u * PITCH];
        {% endfor %}
        shares[first] = sum;
    }
    workgroupBarrier();
    {% endif %}
}

fn total(place: u32) -> f32 {
    var sum = shares[place];
    {% for part in range(1, folded) %}
    sum += shares[place + {{ part }}u * PITCH];
    {% endfor %}
    return sum;
}
