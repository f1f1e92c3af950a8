"""Reduced copies of a pipeline's data."""
