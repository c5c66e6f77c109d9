"""Tests that need Numba in another mode, and so a process of their own."""

import pytest
from runs import ROOT, TESTS, python

# The files that test kernels directly. The others named here are about compiled code as such.
KERNEL_TESTS = [
    path.name
    for path in sorted(TESTS.glob("test_*.py"))
    if "from fmda._jit" in path.read_text(encoding="utf-8")
    and path.stem not in ("test_embedding", "test_kernel_cache", "test_modes")
]


def run_tests(*arguments, **environment):
    python("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *arguments, cwd=ROOT, **environment)


def test_no_input_makes_a_kernel_read_out_of_bounds(method):
    run_tests(TESTS / "bounds_checked.py", "-k", f"{method} or checks_are_on", NUMBA_BOUNDSCHECK=1)


@pytest.mark.parametrize("name", KERNEL_TESTS)
def test_kernels_pass_their_tests_uncompiled(name):
    run_tests(TESTS / name, NUMBA_DISABLE_JIT=1)
