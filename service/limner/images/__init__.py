"""From whatever a user has to the pixels that a model takes: decode, flatten, frame."""
