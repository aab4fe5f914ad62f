"""Types, symbolic dims, scalar expressions and the tensor primitives that every operator is written in."""
