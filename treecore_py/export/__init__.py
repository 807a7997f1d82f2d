"""A fitted model in other forms: words, SQL, ONNX and pictures."""
