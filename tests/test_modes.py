"""Tests that need Numba in another mode, and so a process of their own."""

from runs import ROOT, TESTS, python

# The files that test kernels directly. The others named here are about compiled code as such.
KERNEL_TESTS = [
    path
    for path in sorted(TESTS.glob("test_*.py"))
    if "from fmda._jit" in path.read_text(encoding="utf-8")
    and path.stem not in ("test_embedding", "test_kernel_cache", "test_modes")
]


def run_tests(*arguments, **environment):
    python("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *arguments, cwd=ROOT, **environment)


def test_no_input_makes_a_kernel_read_out_of_bounds(method):
    run_tests(TESTS / "bounds_checked.py", "-k", f"{method} or checks_are_on", NUMBA_BOUNDSCHECK=1)


def test_kernels_match_their_references_uncompiled():
    # Whole runs and studies of learning would take minutes in plain Python.
    chosen = "(match or test_simd or test_warp) and not whole"
    run_tests(*KERNEL_TESTS, "-k", chosen, NUMBA_DISABLE_JIT=1)
