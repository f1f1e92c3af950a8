"""What can be tuned. Each mode is one folder here, and one line in `registry.py`."""
