const ROW_MAJOR = {{ ROW_MAJOR | lower }};
// This must divide the length of a row, or of a column if A is column-major.
const VECTOR = {{ VECTOR }}u;
const WORKGROUP = {{ WORKGROUP }}u;
