"""Indexing, convolution, pooling, images, recurrent layers and ai.onnx.ml."""

EVERYWHERE: dict[str, str] = {
    "affine_grid_3d_align_corners_expanded": "the standard's function body has an If whose branches differ in rank",
    "averagepool_3d_dilations_large_*_is_1_*_True": "it counts taps beyond the padding, and onnxruntime does not",
}

CPU: dict[str, str] = {}

WEBGPU: dict[str, str] = {}
