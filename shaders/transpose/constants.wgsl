const WORKGROUP = {{ WORKGROUP }}u;
// Each BLOCK x BLOCK block is transposed in place. A thread holds ROWS of its rows.
const BLOCK = {{ BLOCK }}u;
const ROWS = {{ ROWS }}u;
// Loops are written out for these values.
const_assert ROWS == {{ ROWS }}u && BLOCK == {{ BLOCK }}u;
