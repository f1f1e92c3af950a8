"""Studies of earlier formats, in today's shape."""
