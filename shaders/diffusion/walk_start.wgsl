    let x = grid.group.x * STORED_COLUMNS + thread * WIDTH - HALO;
    let is_halo = thread * WIDTH - HALO >= STORED_COLUMNS;
    // A grid taller than 65,535 workgroups continues along z.
    let top = min(1u + (grid.group.z * grid.groups.y + grid.group.y) * params.rows, params.ny - 1u);
    let rows = min(params.rows, params.ny - 1u - top);
    let stored_rows = select(rows, 0u, is_halo);
