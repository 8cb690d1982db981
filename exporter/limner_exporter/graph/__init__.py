"""Builds ONNX graphs and runs them. Fitting runs parts of the graph that is exported."""
