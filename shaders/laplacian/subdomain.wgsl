// The 3-D Laplacian, by register tiles on a re-indexed grid. Workgroups mostly start in the order of
// their ids, so a band of rows is finished through all of z before the next begins. Only that band of
// each plane has to stay in cache, however large the planes are.

#include "bindings.wgsl"
// The rows in a band.
const BAND = {{ BAND }}u;
const BAND_GROUPS = BAND / (WY * TY);
// The planes ahead at which pages are touched, or 0.
const PREFETCH = {{ PREFETCH }}u;
{% if not PREFETCH %}
const_assert PREFETCH == 0u;
{% endif %}
#include "register_tile.wgsl"

{% if PREFETCH %}
// A band enters new pages of memory at every plane. On a grid of many gigabytes those miss the TLB,
// so a few threads touch a border point PREFETCH planes ahead. This changes no value; the store
// only keeps the compiler from dropping the loads.
fn touch(i: u32) {
    {% if not SHIP %}
    // portbench: allow uninitialised this reads the border of `f` only to touch its page
    {% endif %}
    if u[i] == f[i] {
        f[i] = u[i];
    }
}

{% endif %}
@compute @workgroup_size(WX, WY)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_id) local: vec3u,
) {
    let across = groups.x / BAND_GROUPS;
    let group_x = group.x % across;
    let group_y = group.z * BAND_GROUPS + group.x / across;
    {% if PREFETCH %}
    if group_x == 0u && local.y == 0u && local.x < TZ {
        touch(index(0u, group_y * WY * TY, group.y * TZ + local.x + PREFETCH));
    }
    {% endif %}
    compute_tile(group_x * WX + local.x, (group_y * WY + local.y) * TY, group.y * TZ);
}
