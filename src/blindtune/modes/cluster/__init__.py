"""Tuning UMAP and HDBSCAN for groups."""
