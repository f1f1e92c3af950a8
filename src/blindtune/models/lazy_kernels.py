"""Importing a library without compiling all its numba kernels.

numba compiles a kernel that states its signatures as soon as it is defined. umap-learn and pynndescent state over a
hundred, of which a fit uses a few. Here those are compiled at their first use instead, for the same signatures.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numba
from numba import njit
from numba.core.sigutils import is_signature

UNSTATED: dict[str, Any] = {"fastmath": False, "error_model": "python"}
"""numba's defaults. Unless they are stated, a kernel takes them from whichever kernel calls it first."""


def import_lazily(name: str) -> None:
    numba.njit = _lazy_njit
    try:
        import_module(name)
    finally:
        numba.njit = njit


def _lazy_njit(*arguments: Any, **options: Any) -> Any:
    stated = arguments[0] if arguments else None
    if not (is_signature(stated) or isinstance(stated, list)):
        return njit(*arguments, **options)

    def decorate(function: Callable[..., Any]) -> Any:
        kernel: Any = njit(**UNSTATED | options)(function)

        def compile_stated(_: object) -> Any:
            """numba asks for the types of a call, and then calls what it gets."""
            del kernel.compile  # numba's own method shows again
            for signature in stated if isinstance(stated, list) else [stated]:
                kernel.compile(signature)
            kernel.disable_compile()
            return kernel

        kernel.compile = compile_stated
        return kernel

    return decorate
