"""Quantisation and attention."""

EVERYWHERE: dict[str, str] = {}

CPU: dict[str, str] = {}

WEBGPU: dict[str, str] = {}
