"""Compiled kernels: the only package that imports Numba. They take arrays and scalars, unchecked."""
