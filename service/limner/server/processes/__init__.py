"""The supervisor and its workers, and how they work together."""
