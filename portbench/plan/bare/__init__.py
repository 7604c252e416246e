"""Makes a kernel of a bare shader: its resources, made-up inputs, uniforms and grid."""
