"""Every random number derives from the study's seed and a purpose, never from the order of work."""

import hashlib


def derive_seed(seed: int, *purpose: str | int) -> int:
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1  # fits a signed 32-bit integer, as most programs need
