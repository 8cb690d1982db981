"""Measures models and audits data."""
