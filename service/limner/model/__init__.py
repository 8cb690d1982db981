"""A model file, and running it in this process."""
