"""Indexing, convolution, pooling, images, recurrent layers and ai.onnx.ml."""

EVERYWHERE: dict[str, str] = {}

CPU: dict[str, str] = {}

WEBGPU: dict[str, str] = {}
