"""Fits a head: on folds, to tune and calibrate it, and then on every image."""
