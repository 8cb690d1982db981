"""Chooses settings for a data set, from its training images alone."""
