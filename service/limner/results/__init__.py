"""What a model says of an image. Clients import this too, so it needs no onnxruntime."""
