    let origin = group.xy * vec2(WX, WY * ROWS);
    let cell = local.xy * vec2(1u, ROWS);
    let at = origin + cell;
    let first_z = RADIUS + group.z * DEPTH;
    let end_z = min(first_z + DEPTH, params.nz - RADIUS);
