// Chunks are cut from the array as a whole, so a row can start inside one. These steps, in chunks,
// come nearest to a row and to a plane. The loads make up for what they miss.
const ROW = (NX + VECTOR / 2u) / VECTOR;
const PLANE = (NX * NY + VECTOR / 2u) / VECTOR;
// A thread's chunks, which lie a PLANE apart. The grid's interior must have room for them.
const BLOCK_Z = {{ BLOCK_Z }}u;
// Offsets are written out for these values.
const_assert NX == {{ NX }}u && NY == {{ NY }}u && BLOCK_Z == {{ BLOCK_Z }}u;
// The points that come before the first of the interior, and after the last.
const MARGIN = RADIUS * (NX * NY + NX + 1u);

alias Places = vec{{ VECTOR }}<u32>;
alias Mask = vec{{ VECTOR }}<bool>;

// Stores those points of a chunk that are not of the border.
fn store(chunk: u32, is_own: bool, value: Chunk) {
    const LANES = Places({{ range(VECTOR) | join(", ") }});
    let along = chunk * VECTOR % NX + LANES;
    {% if RADIUS < VECTOR - 1 %}
    // A chunk can run on into the next row.
    let x = min(along, along - NX);
    {% else %}
    // If a chunk runs on into the next row, it stays in the border there.
    let x = along;
    {% endif %}
    let in_plane = chunk * VECTOR % (NX * NY) + LANES;
    // A place before the interior wraps round, and so counts as past it.
    let is_inside = Mask(is_own)
        & (x - RADIUS < Places(NX - 2u * RADIUS))
        & (in_plane - RADIUS * NX < Places((NY - 2u * RADIUS) * NX));
    if all(is_inside) { f[chunk] = value; }
    let is_alone = is_inside & Mask(!all(is_inside));
    {% for lane in "xyzw"[:VECTOR] %}
    if is_alone.{{ lane }} { f[chunk].{{ lane }} = value.{{ lane }}; }
    {% endfor %}
}

@compute @workgroup_size(WX, WY)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let last = (NX * NY * params.nz - 1u - MARGIN) / VECTOR;
    let in_plane = id.y * ROW + id.x;
    let own = MARGIN / VECTOR + id.z * BLOCK_Z * PLANE + in_plane;
    if id.x >= ROW || in_plane >= PLANE || own > last {
        return;
    }
    // A block that would cross the far border moves back, and stores only what is its own.
    let back = BLOCK_Z - 1u - min((last - own) / PLANE, BLOCK_Z - 1u);
    let first = own - back * PLANE;

    // Each plane adds to all the sums that it belongs to, so that only those stay in registers.
    // A name that ends in _Z_Y_X is of the chunk that lies so many steps from `first`; m is minus.
    {% for plane in planes %}
    {% for name, offset in plane.loads.items() %}
    let {{ name }} = u[first {{ "-" if offset < 0 else "+" }} {{ offset | abs }}u];
    {% endfor %}
    {% for term in plane.terms %}
    {{ ("var sum%d =" if term.is_first else "sum%d +=") % term.sum }} params.weights{{ term.weight }} * {{ term.points }};
    {% endfor %}
    {% if plane.finished >= 0 %}
    store(first + {{ plane.finished }}u * PLANE, back <= {{ plane.finished }}u, sum{{ plane.finished }});
    {% endif %}
    {% if not loop.last %}

    {% endif %}
    {% endfor %}
}
