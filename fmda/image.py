"""Turn whatever a caller passes as a frame into the one layout that kernels read."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmda.errors import InputError
from fmda.quoting import quoted
from fmda.tracks import MAX_SIDE

CHANNEL_ORDERS = {"rgb": (0, 1, 2), "bgr": (2, 1, 0)}
_GREY = (0, 0, 0)
_WORD_BYTES = 4
_BAND_VALUES = 2**16
_RANGE_SAMPLES = 20_000
_OUTLIER_SHARE = 0.0005
_HEADROOM = 0.1


class Image(NamedTuple):
    """A frame as kernels read it.

    `pixels` is read-only, C-contiguous uint8 of shape (h, w, c), with rows of at least four bytes.
    `order` holds the indices of red, green and blue along c; they are equal for a grey frame.
    """

    pixels: NDArray[np.uint8]
    order: tuple[int, int, int]


Range = tuple[float, float]


def as_frame(frame: Any) -> NDArray[Any]:
    """Return `frame` as an array of shape (h, w, 1, 3 or 4) without copying, or raise `InputError`."""
    try:
        array = np.asarray(frame)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"a frame must be an array of pixels: {' '.join(str(error).split())}") from None
    if array.dtype.kind not in "buif" or array.ndim == 0:
        raise InputError(f"a frame must be an array of numbers; got {quoted(frame)}")
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.size == 0:
        channels_first = array.ndim == 3 and array.shape[0] in (1, 3, 4)
        hint = "; it looks channels-first, so pass numpy.moveaxis(frame, 0, -1)" if channels_first else ""
        raise InputError(f"a frame has shape (h, w) or (h, w, 1, 3 or 4); got {np.shape(frame)}{hint}")
    if max(array.shape) > MAX_SIDE:
        raise InputError(f"a frame of shape {array.shape} exceeds the limit of {MAX_SIDE:,} px a side")
    return array


def as_range(value: Any) -> Range:
    """Return `value` as a finite, rising pair of intensities, or raise `InputError`."""
    try:
        low, high = np.asarray(value, np.float64).reshape(2).tolist()
    except (TypeError, ValueError, OverflowError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise InputError(f"intensity_range must be (low, high) with low < high; got {quoted(value)}")
    return low, high


def follow_range(frame: NDArray[Any], current: Range | None) -> Range | None:
    """Return the intensities to show as black and white, given those used on the frame before.

    Every change shifts what targets look like, so the range stays put while the frame fits it well.
    It jumps when it no longer serves: after a dark frame, or a flash. None means nothing seen yet.
    """
    step = max(1, math.isqrt(frame.shape[0] * frame.shape[1] // _RANGE_SAMPLES))
    values = frame[::step, ::step, :3].astype(np.float64).ravel()
    values = values[np.abs(values) < np.finfo(np.float32).max]
    if not values.size:
        return current
    # Dead and hot pixels must not set the scale.
    outliers = int(values.size * _OUTLIER_SHARE)
    values.partition((outliers, values.size - 1 - outliers))
    low, high = float(values[outliers]), float(values[-1 - outliers])
    if low == high:
        low, high = float(values.min()), float(values.max())
    if low == high:
        return current
    if current is not None:
        slack = _HEADROOM * (current[1] - current[0])
        if current[0] - slack <= low and high <= current[1] + slack and high - low > 2 * slack:
            return current
    return low - _HEADROOM * (high - low), high + _HEADROOM * (high - low)


def to_bytes(frame: NDArray[Any], levels: Range | None) -> NDArray[np.uint8]:
    """Map `levels` to 0..255. NaN becomes black, as does everything while `levels` is None."""
    if levels is None:
        return np.zeros(frame.shape, np.uint8)
    out = np.empty(frame.shape, np.uint8)
    precision, gain = np.result_type(frame.dtype, np.float32), 255 / (levels[1] - levels[0])
    # A band of rows at a time, so that the intermediate floats stay in the processor's cache.
    rows = max(1, _BAND_VALUES // frame[0].size)
    with np.errstate(all="ignore"):
        for top in range(0, len(frame), rows):
            scaled = np.subtract(frame[top : top + rows], levels[0], dtype=precision)
            scaled *= gain
            scaled[np.isnan(scaled)] = 0
            out[top : top + rows] = np.rint(scaled.clip(0, 255, out=scaled), out=scaled)
    return out


def as_image(pixels: NDArray[np.uint8], channel_order: str = "rgb") -> Image:
    """Wrap uint8 pixels of shape (h, w, c), copying only if they are not contiguous."""
    order = CHANNEL_ORDERS[channel_order] if pixels.shape[2] > 1 else _GREY
    if pixels.shape[2] == 3 and pixels.strides[2] < 0:
        # `frame[..., ::-1]`, the usual way from BGR to RGB, needs no copy.
        pixels, order = pixels[..., ::-1], order[::-1]
    if pixels.shape[1] * pixels.shape[2] < _WORD_BYTES:
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, _WORD_BYTES - pixels.shape[2])))
    # Always read-only, so that each kernel has one signature and compiles once.
    view = _contiguous(pixels).view()
    view.setflags(write=False)
    return Image(view, order)


def _contiguous(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if pixels.flags.c_contiguous:
        return pixels
    if pixels[0].flags.c_contiguous:
        return np.ascontiguousarray(pixels)
    # NumPy would copy pixel by pixel, which takes several times as long.
    out = np.empty(pixels.shape, np.uint8)
    for channel in range(pixels.shape[2]):
        out[..., channel] = pixels[..., channel]
    return out
