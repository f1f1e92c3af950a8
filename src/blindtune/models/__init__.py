"""The calls into the numeric libraries: preparing columns, neighbours, UMAP and HDBSCAN."""
