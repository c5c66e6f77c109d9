"""Multi-manifold discriminant analysis: equations (9) to (16) and (19) of Deng et al. (2014)."""

import dataclasses
import functools
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda._jit.project import Basis, embedded_distances
from fmda._jit.scatter import scatter_terms
from fmda.errors import InputError
from fmda.learning.manifold import heat_weights, weighted_centre
from fmda.learning.tensors import (
    MAX_MAGNITUDE,
    Floats,
    Metric,
    along,
    as_tensors,
    euclidean_distances,
    flat,
    project,
)
from fmda.settings import Settings, setting
from fmda.snapshot import Arrays, Snapshot

Doubles = NDArray[np.float64]

MAX_MODE_LENGTH = 1024
MAX_SAMPLES = 4096
_ROUNDING = 1e-6  # An eigenvalue below this share of the largest is float32 noise.
_ORTHONORMAL_TOLERANCE = 1e-5


@dataclasses.dataclass(frozen=True)
class Analysis(Settings):
    """Settings of the discriminant analysis.

    criterion: "difference" is the paper's (16): the eigenvectors of A_inter − A_intra with a positive
        eigenvalue. "ratio" takes the generalised eigenvectors of A_inter against A_intra, and scales
        them so that a submanifold spreads equally along each.
    intra_neighbours, inter_neighbours: K1 and K2.
    radius, sigma: the tensor distance's neighbourhood, as in `tensor_distances`.
    bandwidth: of the heat weights (11); 0 means the mean neighbour distance.
    regularisation: for "ratio", the share of its mean eigenvalue that is added to A_intra's diagonal.
    """

    criterion: str = setting("difference", choices=("difference", "ratio"))
    intra_neighbours: int = setting(3, 1, MAX_SAMPLES)
    inter_neighbours: int = setting(5, 1, MAX_SAMPLES)
    radius: int = setting(1, 0, 64)
    sigma: float = setting(0.8, 1e-3, 1e3)
    bandwidth: float = setting(0.0, 0, MAX_MAGNITUDE)
    regularisation: float = setting(0.1, 1e-4, 1e4)

    @functools.cached_property
    def metric(self) -> Metric:
        """The tensor distance that picks the neighbours."""
        return Metric(self.radius, self.sigma)


@dataclasses.dataclass(frozen=True, eq=False)
class Discriminant:
    """What tells one submanifold from the rest: its weighted centre, and a matrix (length, rank) a mode."""

    centre: Floats
    projections: tuple[Floats, ...]

    @property
    def ranks(self) -> tuple[int, ...]:
        """The shape of an embedded tensor."""
        return tuple(matrix.shape[1] for matrix in self.projections)

    def transform(self, tensors: ArrayLike) -> Floats:
        """Return (tensor − centre) ×₁ U₁ ×₂ U₂ ... for a stack (n, ...), with shape (n, *ranks)."""
        embedded = as_tensors(tensors, "tensors", self.centre.shape) - self.centre
        for mode, matrix in enumerate(self.projections):
            embedded = project(embedded, matrix, mode)
        return embedded

    def distances(self, tensors: ArrayLike) -> Floats:
        """Return the embedded distance ε of (19) for a stack (n, ...), with shape (n,)."""
        if self.centre.ndim != 3:
            return np.linalg.norm(flat(self.transform(tensors)), axis=1)
        scratch = flat(as_tensors(tensors, "tensors", self.centre.shape)).copy()
        out = np.empty(len(scratch), np.float32)
        embedded_distances(scratch, self.centre.ravel(), self.centre.shape, self.basis, out)
        return out

    @functools.cached_property
    def basis(self) -> Basis:
        """The projections in the cheapest form that the piece `embedded_distance` takes."""
        forms = [_cheapest_form(matrix, mode) for mode, matrix in enumerate(self.projections)]
        directions = np.zeros((len(forms), max(vectors.size for vectors, _ in forms)), np.float32)
        for row, (vectors, _) in zip(directions, forms, strict=True):
            row[: vectors.size] = vectors.ravel()
        counts = np.array([len(vectors) for vectors, _ in forms], np.int64)
        return directions, counts, np.array([dropped for _, dropped in forms])

    def snapshot(self) -> Arrays:
        """Return what `restore` needs."""
        return {"centre": self.centre} | {f"projection{p}": u for p, u in enumerate(self.projections)}

    @classmethod
    def restore(cls, saved: Snapshot, shape: tuple[int, ...]) -> Self:
        """Rebuild the discriminant of tensors of `shape`."""
        projections = []
        for mode, length in enumerate(shape):
            matrix = saved.take(f"projection{mode}", np.float32, (length, None), -1e4, 1e4)
            saved.require(1 <= matrix.shape[1] <= length, f"projection{mode} has shape {matrix.shape}")
            projections.append(matrix)
        return cls(saved.take("centre", np.float32, shape, -MAX_MAGNITUDE, MAX_MAGNITUDE), tuple(projections))


def _cheapest_form(matrix: Floats, mode: int) -> tuple[NDArray[Any], bool]:
    """Return the kept directions as rows and False, or the dropped ones and True."""
    length, rank = matrix.shape
    # Dropping takes a second pass to subtract, except along the first mode.
    if (length - rank) * (2 if mode else 1) < rank:
        full, triangle = np.linalg.qr(matrix.astype(np.float64), mode="complete")
        if np.abs(np.abs(triangle) - np.eye(length, rank)).max() < _ORTHONORMAL_TOLERANCE:
            return full[:, rank:].T, True
    return matrix.T, False


def neighbourhoods(
    samples: Floats, rivals: Sequence[Floats], analysis: Analysis, threads: int = 1
) -> tuple[Floats, Floats]:
    """Return the weights (11) of each sample's neighbours: (n, n) intra, and (n, all rivals) inter."""
    whiten = analysis.metric.whiten
    whitened = whiten(samples, threads)
    within = euclidean_distances(whitened, whitened, threads)
    np.fill_diagonal(within, np.inf)
    between = [euclidean_distances(whitened, whiten(stack, threads), threads) for stack in rivals]
    return (
        heat_weights(within, analysis.intra_neighbours, analysis.bandwidth),
        heat_weights(np.concatenate(between, axis=1), analysis.inter_neighbours, analysis.bandwidth),
    )


def scatter_matrix(tensors: Floats, weights: Floats, mode: int, threads: int = 1) -> Doubles:
    """Return Σ_rs w_rs (X_r − X_s)₍ₚ₎ (X_r − X_s)₍ₚ₎ᵀ for a centred stack and (n, n) `weights`: (14)."""
    shape = along(tensors.shape[1:], mode)
    terms = np.empty((len(tensors), shape[1] ** 2), np.float32)
    scatter_terms(flat(tensors), np.ascontiguousarray(weights + weights.T), shape, terms, threads=threads)
    matrix = terms.sum(axis=0, dtype=np.float64).reshape(shape[1], shape[1])
    return (matrix + matrix.T) / 2


def generalised_eigenvectors(inter: Doubles, intra: Doubles) -> tuple[Doubles, Doubles]:
    """Solve inter u = λ intra u for positive definite `intra`: rising λ, and columns with uᵀ intra u = 1."""
    whitener = np.linalg.inv(np.linalg.cholesky(intra))
    values, vectors = np.linalg.eigh(whitener @ inter @ whitener.T)
    return values, whitener.T @ vectors


def _leading(values: Doubles, vectors: Doubles, rank: int | None) -> Floats:
    """Return `rank` leading eigenvectors; by default those with a positive value, and at least one."""
    positive = int((values > _ROUNDING * np.abs(values).max()).sum())
    return np.array(vectors[:, ::-1][:, : rank or max(1, positive)], np.float32, order="C")


def _excess_ratios(inter: Doubles, intra: Doubles, regularisation: float) -> tuple[Doubles, Doubles]:
    """Return values that are positive where the ratio exceeds 1, and vectors that ignore the data's scale."""
    spread, identity = np.trace(intra) / len(intra), np.eye(len(intra))
    scaled = intra / spread if spread > 0 else identity
    values, vectors = generalised_eigenvectors(inter, scaled + regularisation * identity)
    return values - spread, vectors


def analyse(
    samples: Floats,
    rivals: Sequence[Floats],
    analysis: Analysis,
    *,
    ranks: Sequence[int] | None = None,
    modes: Sequence[int] | None = None,
    threads: int = 1,
) -> Discriminant:
    """Fit a stack of `samples` against the stacks in `rivals`, at least one tensor each. Unchecked.

    The modes are solved in the order `modes`; for planar feature tensors the paper's is (0, 2, 1).
    """
    count = len(samples)
    intra_weights, inter_weights = neighbourhoods(samples, rivals, analysis, threads)
    centre = weighted_centre(samples, intra_weights)

    # Only the rivals that are some sample's neighbour take further part.
    used = np.flatnonzero(inter_weights.any(axis=0))
    others = [tensor for stack in rivals for tensor in stack]
    tensors = np.stack([*samples, *(others[index] for index in used)])
    tensors -= centre
    intra, inter = np.zeros((2, len(tensors), len(tensors)), np.float32)
    intra[:count, :count], inter[:count, count:] = intra_weights, inter_weights[:, used]

    projections: dict[int, Floats] = {}
    for mode in modes or range(centre.ndim):
        if analysis.criterion == "difference":
            values, vectors = np.linalg.eigh(scatter_matrix(tensors, inter - intra, mode, threads))
        else:
            spread = scatter_matrix(tensors[:count], intra_weights, mode, threads)
            separation = scatter_matrix(tensors, inter, mode, threads)
            values, vectors = _excess_ratios(separation, spread, analysis.regularisation)
        projections[mode] = _leading(values, vectors, ranks[mode] if ranks else None)
        if len(projections) < centre.ndim:
            tensors = project(tensors, projections[mode], mode, threads)
    return Discriminant(centre, tuple(projections[mode] for mode in range(centre.ndim)))


def _checked_ranks(ranks: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    given = tuple(ranks) if np.iterable(ranks) else ()
    if len(given) != len(shape) or not all(
        isinstance(rank, numbers.Integral) and 1 <= int(rank) <= length
        for rank, length in zip(given, shape, strict=True)
    ):
        raise InputError(f"ranks must be one whole number a mode, from 1 up to {shape}; got {ranks!r}")
    return tuple(map(int, given))


def fit_discriminant(
    samples: ArrayLike, rivals: ArrayLike, *, ranks: Sequence[int] | None = None, **settings: Any
) -> Discriminant:
    """Learn the projections that keep `samples` (n, ...) together and `rivals` (m, ...) away.

    `samples` is one submanifold and `rivals` all the others, as tensors of one shape and any order.
    `ranks` fixes how many directions each mode keeps; `settings` are the fields of `Analysis`.
    """
    analysis = Analysis.from_mapping(settings)
    own = as_tensors(samples, "samples")
    shape = own.shape[1:]
    others = as_tensors(rivals, "rivals", shape)
    for name, stack in (("samples", own), ("rivals", others)):
        if not 1 <= len(stack) <= MAX_SAMPLES:
            raise InputError(f"{name} must hold from 1 to {MAX_SAMPLES:,} tensors; got {len(stack):,}")
    if max(shape) > MAX_MODE_LENGTH:
        raise InputError(f"tensors of shape {shape} exceed the limit of {MAX_MODE_LENGTH:,} along a mode")
    return analyse(own, [others], analysis, ranks=None if ranks is None else _checked_ranks(ranks, shape))
