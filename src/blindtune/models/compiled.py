"""umap-learn compiles its kernels on first use. This has that done once, into a folder that can be written."""

import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import warnings
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

NO_INDEX = r"precomputed_knn\[2\]"
"""UMAP's warning, at every fit, that it could not transform new rows. We never ask it to."""


def _umap_folder() -> Path:
    spec = find_spec("umap")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache
def cache_folder() -> Path:
    """Where numba would cache by itself, or else the first place that we can write to."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    usual = Path(chosen) if chosen else _umap_folder() / "__pycache__"
    for folder in (usual, user_cache_path("blindtune") / "numba"):
        if _writable(folder):
            return folder
    # numba loads code from its cache, so a folder that another user made will not do.
    shared = Path(tempfile.gettempdir()) / f"blindtune-numba-{os.getuid()}"
    return shared if _writable(shared) and shared.lstat().st_uid == os.getuid() else Path(tempfile.mkdtemp())


def _marker() -> Path:
    """Named after all that numba's own cache depends on."""
    source, cpu = _umap_folder() / "layouts.py", Path("/proc/cpuinfo")
    flags = [line for line in cpu.read_text().splitlines() if line.startswith("flags")][:1] if cpu.exists() else []
    facts = (source, source.stat().st_mtime, version("numba"), sys.version, platform.machine(), flags)
    return cache_folder() / f"blindtune-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.compiled"


def is_compiled() -> bool:
    return _marker().exists()


@cache
def import_umap() -> Any:
    """For workers. The first to come compiles while the others wait."""
    if cache_folder() != _umap_folder() / "__pycache__":
        os.environ["NUMBA_CACHE_DIR"] = str(cache_folder())
    if not is_compiled():
        with FileLock(_marker().with_suffix(".lock")):
            if not is_compiled():
                # In a process of its own, so that every fit on every worker runs code loaded from the cache.
                subprocess.run([sys.executable, "-P", "-m", f"{__package__}.warm_up"], check=True)
                _marker().touch()
    import umap

    warnings.filterwarnings("ignore", NO_INDEX)
    return umap
