"""Chooses a framing and a cell size for a data set, from its training images alone."""
