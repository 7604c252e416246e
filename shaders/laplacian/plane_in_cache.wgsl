// Neighbours within the plane come straight from the buffer, and so mostly from the cache.

fn open_plane(origin: vec2u, cell: vec2u, z: u32) {}

fn neighbour(origin: vec2u, cell: vec2u, z: u32, dx: i32, dy: i32) -> Chunk {
    let at = origin + cell + vec2u(vec2(dx, dy));
    return u[index(at.x, at.y, z)];
}
