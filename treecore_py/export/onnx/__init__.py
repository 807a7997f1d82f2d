"""A fitted model as an ONNX graph. Importing the modules of this package imports `onnx`."""
