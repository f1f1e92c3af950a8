"""What the cluster and embedding targets share: the table, UMAP and its settings."""
