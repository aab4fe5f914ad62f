"""Arithmetic, activations, reductions, normalisations, shapes, signals and random numbers."""

EVERYWHERE: dict[str, str] = {
    "gemm_high_rank_transpose": "Gemm takes only matrices",
    "gemm_linear_[erv]*_bias": "Gemm takes only matrices",
    "logsoftmax_small_log_probability_float[36]*_expanded*": "the standard's function body rounds the answer away",
}

CPU: dict[str, str] = {}

WEBGPU: dict[str, str] = {}
