"""Kernels that state their signatures are compiled at their first use, and then behave as stated."""

import sys

import numba
import numpy as np
import pytest

from blindtune.models.lazy_kernels import import_lazily

LIBRARY = """import numba
@numba.njit("f4(f4)")
def third(x): return x / 3
@numba.njit(["i8(i8)", "f8(f8)"])
def double(x): return 2 * x
@numba.njit
def caller(x): return third(x)
@numba.njit("f4(f4[::1])")
def total(values):
    result = numba.float32(0)
    for index in range(len(values)): result += values[index]
    return result
@numba.njit(fastmath=True)
def hasty(values): return total(values)
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    njit = numba.njit
    import_lazily("kernels")
    assert numba.njit is njit
    return sys.modules.pop("kernels")


def test_a_kernel_is_compiled_when_it_is_called_and_takes_only_its_stated_types(library):
    assert not library.third.signatures
    assert library.third(1.0) == float(np.float32(1 / 3)) and not library.double.signatures
    assert (library.double(0.25), len(library.double.signatures)) == (0.5, 2)
    with pytest.raises(TypeError, match="No matching definition"):
        library.third(np.ones(2))


def test_a_kernel_that_another_calls_keeps_its_stated_types(library):
    assert library.caller(1.0) == float(np.float32(1 / 3))


def test_a_kernel_does_not_take_the_fast_arithmetic_of_its_first_caller(library):
    values = np.random.default_rng(0).normal(size=10_000).astype(np.float32)
    library.hasty(values)
    assert library.total(values) == values.cumsum()[-1]
