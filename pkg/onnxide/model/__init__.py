"""Reading ONNX files into plain data, with the weights left where they are."""
