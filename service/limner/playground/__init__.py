"""A page on which to draw and watch a model decide. It is a client of the real service."""
