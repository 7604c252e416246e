// One number for each tile: `reduce` writes the tiles' totals, and `main` reads them once scanned.
@group(0) @binding(3) var<storage, read_write> totals: array<u32>;
