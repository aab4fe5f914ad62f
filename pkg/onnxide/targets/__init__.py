"""What runs the primitives: numpy, WGSL and GLSL."""
