"""Code generated from proto/limner/v1."""
