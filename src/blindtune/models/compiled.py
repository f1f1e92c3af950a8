"""umap-learn compiles its kernels on first use. This has that done once, into a folder that can be written."""

import hashlib
import json
import math
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from blindtune.model import Params

SIZES = {1024: 300, 4095: 1500, math.inf: 4500}
"""For each of the layout's code paths, the most rows that take it, and the rows of a fit that compiles it."""
KERNEL_SETTINGS = ("init", "compatibility_layout", "densmap")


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


@cache
def _machine() -> str:
    """All that numba's own cache depends on."""
    source, cpu = _umap_folder() / "layouts.py", Path("/proc/cpuinfo")
    flags = [line for line in cpu.read_text().splitlines() if line.startswith("flags")][:1] if cpu.exists() else []
    target = [os.environ.get(name) for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")]
    return repr((source, source.stat().st_mtime, version("numba"), sys.version, platform.machine(), flags, target))


def _marker(*arguments: str) -> Path:
    return (
        cache_folder() / f"blindtune-{hashlib.sha256(repr((_machine(), arguments)).encode()).hexdigest()[:16]}.compiled"
    )


def _warm_up_once(*arguments: str) -> None:
    """The first to come compiles, in a process of its own, so that the fits run code loaded from the cache.

    If the helper fails, the other process compiles its part too.
    """
    if not (marker := _marker(*arguments)).exists():
        with FileLock(marker.with_suffix(".lock")):
            if not marker.exists():
                with subprocess.Popen([*(command := [sys.executable, "-P", *arguments]), "helper"]) as helper:
                    subprocess.run(command, check=True)
                    helper.kill()
                marker.touch()


def _warm_up(rows: int, settings: Params) -> tuple[str, ...]:
    size = next(own for most, own in SIZES.items() if rows <= most)
    kernels = {name: settings[name] for name in KERNEL_SETTINGS if settings.get(name) not in (None, False, "auto")}
    return "-m", f"{__package__}.warm_up", str(size), json.dumps(kernels)


def is_compiled(rows: int, settings: Params) -> bool:
    return _marker(*_warm_up(rows, settings)).exists()


def use_cache_folder() -> None:
    """Before numba is imported."""
    if cache_folder() != _umap_folder() / "__pycache__":
        os.environ["NUMBA_CACHE_DIR"] = str(cache_folder())


@cache
def import_umap() -> None:
    use_cache_folder()
    from blindtune.models.lazy_kernels import import_lazily

    import_lazily("umap")


def compile_defaults(say: Callable[[str], None]) -> Path:
    """What cluster and embedding mode need by default, for tables of any size, and what reproduce.py imports."""
    for number, (init, rows) in enumerate(steps := list(product(("spectral", "auto"), SIZES.values())), 1):
        say(f"compiling: step {number} of {len(steps)}")
        compile_for(rows, {"init": init})
    say("compiling: the rest of umap-learn")
    subprocess.run([sys.executable, "-P", "-c", "import umap"], check=True)
    return cache_folder()


def compile_for(rows: int, settings: Params) -> None:
    """Only what a fit of that many rows needs. Empty settings are no fit."""
    if settings:
        import_umap()
        _warm_up_once(*_warm_up(rows, settings))
