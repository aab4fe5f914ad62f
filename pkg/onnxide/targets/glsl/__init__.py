"""WebGL2's fragment shaders, written from the same kernel descriptions as WGSL. It has pointwise kernels so far."""
