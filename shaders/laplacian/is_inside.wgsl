fn is_inside(coordinate: u32, extent: u32) -> bool {
    return coordinate >= RADIUS && coordinate < extent - RADIUS;
}
