// Several explicit steps of 2-D heat diffusion in one dispatch. A workgroup walks down a strip of the
// grid. Each thread keeps two rows of every step in registers, and gets west and east through workgroup
// memory.

#include "fused_bindings.wgsl"

#include "strip.wgsl"

// A thread's index in the workgroup.
alias Place = u32;

// Exchanges take turns with two buffers. One barrier is then enough for each, as no thread can
// overwrite what a slower one has yet to read.
var<private> turn: u32;
{% if Points == Real %}
{% set wests, easts = "points", "points" %}
var<workgroup> points: array<array<vec4<Real>, WORKGROUP>, 2>;
{% else %}
{% set wests, easts = "wests", "easts" %}
var<workgroup> wests: array<array<vec4<Real>, WORKGROUP>, 2>;
var<workgroup> easts: array<array<vec4<Real>, WORKGROUP>, 2>;
{% endif %}

// Gives this thread's outermost points, and gets those next to them. What wraps around lands in the halo.
fn exchange(thread: Place, own: Sides) -> Sides {
    turn ^= 1u;
    {{ wests }}[turn][thread] = own.west;
    {% if Points != Real %}
    easts[turn][thread] = own.east;
    {% endif %}
    workgroupBarrier();
    return Sides({{ easts }}[turn][(thread - 1u) % WORKGROUP], {{ wests }}[turn][(thread + 1u) % WORKGROUP]);
}

#include "walk.wgsl"

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    walk(grid, thread, thread);
}
