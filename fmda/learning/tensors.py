"""Feature tensors, mode products and the tensor distance of Deng et al. (2014), with their checks."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmda._jit.distance import squared_distances, whiten_tensors
from fmda._jit.features import CHANNELS, planar_features
from fmda._jit.project import Shape, mode_products
from fmda._jit.simd import LANES
from fmda.errors import InputError
from fmda.image import CHANNEL_ORDERS, Image, as_frame, as_image, as_range, follow_range, to_bytes
from fmda.quoting import quoted
from fmda.settings import Settings, setting
from fmda.tracks import as_box

Floats = NDArray[np.float32]

MAX_MAGNITUDE = 1e12  # Sums of squares must stay finite in float32.
MAX_PATCH_SIDE = 1024


def as_tensors(value: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    """Return a stack (n, ...) of finite tensors, each of `shape` if given, or raise `InputError`."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must be real tensors of one shape; got {quoted(value)}")
    if array.ndim < 2 or 0 in array.shape[1:] or shape not in (None, array.shape[1:]):
        wanted = ", ".join(map(str, shape)) if shape else "..."
        raise InputError(f"{name} must be a stack of tensors, of shape (n, {wanted}); got {array.shape}")
    for end in (array.min(initial=0), array.max(initial=0)):
        if not abs(float(end)) <= MAX_MAGNITUDE:
            raise InputError(f"{name} must be finite and at most {MAX_MAGNITUDE:g} in size; found {end}")
    return np.require(array, np.float32, ["C", "W", "A", "E"])


def flat(tensors: Floats) -> Floats:
    """View a contiguous stack (n, ...), which may be empty, as (n, size)."""
    return tensors.reshape(len(tensors), math.prod(tensors.shape[1:]))


def along(shape: tuple[int, ...], mode: int) -> Shape:
    """Return (outer, length, inner): how kernels see a tensor of `shape` along `mode`."""
    return math.prod(shape[:mode]), shape[mode], math.prod(shape[mode + 1 :])


def project(tensors: Floats, matrix: Floats, mode: int, threads: int = 1) -> Floats:
    """Project a stack (n, ...) onto the columns of `matrix` (length, rank) along `mode`. Unchecked."""
    shape, rank = tensors.shape[1:], matrix.shape[1]
    out = np.empty((len(tensors), *shape[:mode], rank, *shape[mode + 1 :]), np.float32)
    mode_products(flat(tensors), along(shape, mode), matrix.T.flatten(), rank, flat(out), threads=threads)
    return out


def euclidean_distances(first: Floats, second: Floats, threads: int = 1) -> Floats:
    """Return the (n, m) distances between two stacks. Unchecked."""
    out = np.empty((len(first), len(second)), np.float32)
    squared_distances(flat(first), flat(second), out, threads=threads)
    return np.sqrt(out, out=out)


def planar_tensors(
    image: Image, boxes: ArrayLike, size: tuple[int, int], gain: float = 1.0, threads: int = 1
) -> Floats:
    """Return the feature tensors of `boxes` in the kernels' layout, (n, rows, 12, columns). Unchecked."""
    corners = np.array(boxes, np.float64, order="C").reshape(-1, 4)
    out = np.empty((len(corners), size[0], CHANNELS, size[1]), np.float32)
    planar_features(image.pixels, image.order, corners, float(gain), out, threads=threads)
    return out


@dataclasses.dataclass(frozen=True)
class _Patch(Settings):
    size: tuple[int, int] = setting((64, 32), 1, MAX_PATCH_SIDE)
    channel_order: str = setting("rgb", choices=tuple(CHANNEL_ORDERS))


def feature_tensors(
    frame: Any,
    boxes: Any,
    size: tuple[int, int] = (64, 32),
    *,
    channel_order: str = "rgb",
    intensity_range: tuple[float, float] | None = None,
) -> Floats:
    """Return the feature tensor (4) of each box (x, y, w, h), as float32 of shape (n, rows, columns, 12).

    Each box is resampled to `size`, (rows, columns). The channels are value in [0, 1], x gradient,
    y gradient and gradient magnitude: of red, then of green, then of blue. A gradient is the difference
    between a sample's two neighbours. `intensity_range` is black and white: by default 0 and 255 for
    uint8, and for other types this frame's own range with some headroom.
    """
    patch, pixels = _Patch(size, channel_order), as_frame(frame)
    if not np.iterable(boxes):
        raise InputError(f"boxes must be a list of (x, y, w, h); got {quoted(boxes)}")
    checked = [as_box(box) for box in boxes]
    for box in checked:
        if not box.share_in_view(*pixels.shape[:2]):
            raise InputError(f"box {tuple(box)} is outside the {pixels.shape[1]}×{pixels.shape[0]} frame")
    if intensity_range is not None:
        pixels = to_bytes(pixels, as_range(intensity_range))
    elif pixels.dtype != np.uint8:
        pixels = to_bytes(pixels, follow_range(pixels, None))
    planar = planar_tensors(as_image(pixels, patch.channel_order), checked, patch.size)
    return np.ascontiguousarray(planar.transpose(0, 1, 3, 2))


@functools.lru_cache(maxsize=8)
def _cholesky_bands(shape: tuple[int, ...], radius: int, sigma: float) -> Floats:
    """Return the root of each mode's factor of g_lm, as `whiten_tensors` takes them."""
    from scipy.linalg import cholesky_banded  # Slow to import.

    bands = np.zeros((len(shape), min(radius + 1, max(shape)), max(shape) + LANES), np.float32)
    for mode, length in enumerate(shape):
        offsets = np.arange(min(radius + 1, length))[:, None]
        factor = np.exp(-(offsets**2) / (2 * sigma**2)) * (np.arange(length) + offsets < length)
        try:
            bands[mode, : len(offsets), :length] = cholesky_banded(factor, lower=True)
        except np.linalg.LinAlgError:
            raise InputError(
                f"radius {radius} and sigma {sigma} give no metric along a mode of length {length}, since "
                "a squared distance can be negative; lower sigma or raise the radius"
            ) from None
    return bands


@dataclasses.dataclass(frozen=True)
class Metric(Settings):
    """The coefficients g_lm of (7): a Gaussian of the distance between two entries' indices.

    `sigma` is its width, and it is zero where any index differs by more than `radius`.
    Radius 0 gives the Euclidean distance.
    """

    radius: int = setting(1, 0, 64)
    sigma: float = setting(0.8, 1e-3, 1e3)

    def check(self, shape: tuple[int, ...]) -> None:
        """Raise `InputError` unless this is a metric on tensors of `shape`."""
        _cholesky_bands(tuple(shape), self.radius, self.sigma)

    def whiten(self, tensors: Floats, threads: int = 1) -> Floats:
        """Map a stack (n, ...) to where the tensor distance is Euclidean. Checks only the metric."""
        shape, out = tensors.shape[1:], np.empty(tensors.shape, np.float32)
        bands = _cholesky_bands(shape, self.radius, self.sigma)
        whiten_tensors(flat(tensors), np.array(shape, np.int64), bands, flat(out), threads=threads)
        return out


def tensor_distances(first: ArrayLike, second: ArrayLike, *, radius: int = 1, sigma: float = 0.8) -> Floats:
    """Return the (n, m) tensor distances (6) between stacks of shape (n, ...) and (m, ...).

    Entries count as neighbours within `radius` along every mode, weighted by a Gaussian of width
    `sigma`. A pair of values that gives no metric raises `InputError`.
    """
    metric, left = Metric(radius, sigma), as_tensors(first, "first")
    right = as_tensors(second, "second", left.shape[1:])
    return euclidean_distances(metric.whiten(left), metric.whiten(right))


def tensor_distance(first: ArrayLike, second: ArrayLike, *, radius: int = 1, sigma: float = 0.8) -> float:
    """Return the tensor distance (6) between two tensors of one shape. See `tensor_distances`."""
    pair = as_tensors([first, second], "first and second")  # type: ignore[arg-type]
    return float(tensor_distances(pair[:1], pair[1:], radius=radius, sigma=sigma)[0, 0])
