"""onnxruntime's own operators, as its optimiser and model builders emit them."""
