"""Where fits run: child processes of this one, or of a Dask cluster's workers."""
