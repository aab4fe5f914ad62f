"""DynamicQuantizeLSTM: an LSTM with 8-bit weights, whose inputs and states are quantised before each product."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims
from onnxide.ir.graph import Tensor
from onnxide.ir.views import concat, narrow, refit, reshape
from onnxide.ops.contrib.integer_products import dynamic_quantize_mat_mul
from onnxide.ops.recurrent import Product, Settings, lstm_over
from onnxide.ops.registry import MICROSOFT, operator


def _product(weights: Tensor, scales: Tensor, zeros: Tensor, settings: Settings) -> Product:
    count = settings.directions
    shape = (count, *weights.shape[1:2], 4 * settings.hidden_size)
    weights = refit(weights, shape, "the shapes of its weights and of its gates")
    scales, zeros = (reshape(x, (count, 1, dims.div(x.size, count))) for x in (scales, zeros))

    def product(x: Tensor) -> Tensor:
        if x.shape[0] == 1:
            return dynamic_quantize_mat_mul(x, weights, scales, zeros)
        # Each direction's state has a range of its own.
        apart = ([narrow(each, 0, k, 1) for each in (x, weights, scales, zeros)] for k in range(count))
        return concat([dynamic_quantize_mat_mul(*operands) for operands in apart], 0)

    return product


@operator("DynamicQuantizeLSTM", domain=MICROSOFT)
def dynamic_quantize_lstm(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    w_scale: Tensor | None = None,
    w_zero: Tensor | None = None,
    r_scale: Tensor | None = None,
    r_zero: Tensor | None = None,
    *,
    hidden_size: int,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    input_forget: int = 0,
) -> list[Tensor]:
    if not (w_scale and w_zero and r_scale and r_zero):
        raise InvalidModel("it needs a scale and a zero point for both of its weights")
    settings = Settings(activation_alpha, activation_beta, activations, clip, direction, hidden_size)
    project, recur = _product(weights, w_scale, w_zero, settings), _product(recurrence, r_scale, r_zero, settings)
    return lstm_over(x, project, recur, biases, lengths, [initial_h, initial_c], peepholes, settings, input_forget)
