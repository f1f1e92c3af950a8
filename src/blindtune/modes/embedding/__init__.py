"""Tuning UMAP for a faithful map."""
