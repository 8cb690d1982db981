"""The maths of a model, written once, as ONNX. Fitting runs parts of this same graph."""
