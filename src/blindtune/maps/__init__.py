"""What the modes that map a table share: its features, the settings of UMAP, and the stored maps."""
