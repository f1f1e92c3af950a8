"""The report of a cluster study."""
