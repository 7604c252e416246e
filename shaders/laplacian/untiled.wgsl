// The 3-D Laplacian, with a thread for each point.

#include "bindings.wgsl"

#include "is_inside.wgsl"

@compute @workgroup_size(WX, WY)
fn main(@builtin(global_invocation_id) at: vec3u) {
    if !is_inside(at.x, params.nx) || !is_inside(at.y, params.ny) || !is_inside(at.z, params.nz) {
        return;
    }
    let row = params.nx;
    let plane = params.nx * params.ny;
    let i = at.z * plane + at.y * row + at.x;
    var sum = params.weights[0].x * u[i];
    {% for d in range(1, RADIUS + 1) %}
    sum += params.weights[{{ d }}].x * (u[i - {{ d }}u] + u[i + {{ d }}u]);
    sum += params.weights[{{ d }}].y * (u[i - {{ d }}u * row] + u[i + {{ d }}u * row]);
    sum += params.weights[{{ d }}].z * (u[i - {{ d }}u * plane] + u[i + {{ d }}u * plane]);
    {% endfor %}
    f[i] = sum;
}
