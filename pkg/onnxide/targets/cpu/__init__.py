"""The primitives in numpy: the CPU provider, host steps and constant folding."""
