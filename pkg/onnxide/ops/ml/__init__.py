"""The classical models of ai.onnx.ml. Where the standard is vague, as on two classes, they follow onnxruntime."""
