"""Types, casts, functions, sequences, optionals, strings and control flow."""

EVERYWHERE: dict[str, str] = {}

CPU: dict[str, str] = {}

WEBGPU: dict[str, str] = {}
