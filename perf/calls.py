"""Real calls of every kernel, recorded while the library works on a generated scene."""

import contextlib
import functools
import pkgutil
import time
import warnings
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np

import fmda
import fmda._jit
from fmda._jit.policy import Kernel
from fmda._jit.warp import crop_patches
from fmda.image import as_image
from fmda.learning import feature_tensors, fit_discriminant
from fmda.learning.identity import Identities
from fmda.methods import METHODS
from fmda.motion_detector import MotionDetector
from fmda.synthetic import crowd

SLOWDOWN = 3


def all_kernels() -> dict[str, Kernel]:
    """Find every kernel of the package, by name."""
    modules = (import_module(info.name) for info in pkgutil.walk_packages(fmda._jit.__path__, "fmda._jit."))
    values = (value for module in modules for value in vars(module).values())
    return {value.source.__name__: value for value in values if isinstance(value, Kernel)}


def slowed(name: str) -> contextlib.AbstractContextManager[Any]:
    """Make one kernel take SLOWDOWN times as long in this process, to show that the check notices."""
    kernels, original = all_kernels(), Kernel.__call__
    if name not in kernels:
        raise fmda.InputError(f"there is no kernel {name!r}; there are {', '.join(sorted(kernels))}")

    def dawdle(kernel: Kernel, *arguments: Any, **options: Any) -> Any:
        began = time.perf_counter()
        result = original(kernel, *arguments, **options)
        until = began + SLOWDOWN * (time.perf_counter() - began)
        while kernel is kernels[name] and time.perf_counter() < until:
            pass
        return result

    return mock.patch.object(Kernel, "__call__", dawdle)


def _is_writable(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.flags.writeable


def _bytes(array: Any) -> Any:
    return array.reshape(-1).view(np.uint8)


def _aligned_copy(array: Any) -> Any:
    """Copy an array to the same place in a cache line, on which the speed of vector loads depends."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = (array.ctypes.data - raw.ctypes.data) % 64
    raw[start : start + array.nbytes] = _bytes(array)
    return raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)


class Call:
    """A kernel's arguments, kept so that the same call can be made again."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = [_aligned_copy(value) if _is_writable(value) else value for value in arguments]
        self._saved = [(value, _bytes(value).copy()) for value in self.arguments if _is_writable(value)]

    def restore(self) -> None:
        """Undo what the kernel wrote."""
        for value, saved in self._saved:
            np.copyto(_bytes(value), saved)


def _exercise() -> None:
    scene = crowd(4, length=24, box=(32, 80))
    frames, boxes = list(scene), scene.boxes(0)
    for method in METHODS:
        fmda.track(frames, boxes, method=method)
    nearby = boxes[:, None] + np.random.default_rng(0).normal(0, 1, (len(boxes), 12, 4))
    own, rivals = (feature_tensors(frames[0], some) for some in nearby[:2])
    model = fit_discriminant(own, rivals)
    model.distances(rivals)
    model.transform(rivals)
    crop_patches(*as_image(frames[0]), nearby[0], np.empty((len(nearby[0]), 64, 32, 3), np.float32))
    identities, detector, ids = Identities(), MotionDetector(), list(range(len(boxes)))
    for id in ids:
        identities.add(as_image(frames[0]), id, boxes[id])
    for index, frame in enumerate(frames):
        identities.remember(as_image(frame), ids, scene.boxes(index))
        identities.similarity(as_image(frame), ids, scene.boxes(index))
        detector(frame)


@functools.cache
def recorded_calls() -> dict[str, Call]:
    """Return the last of each kernel's largest calls. This also loads or compiles its serial twin."""
    calls: dict[str, Call] = {}
    largest: dict[str, int] = {}
    original = Kernel.__call__

    def record(kernel: Kernel, *arguments: Any, **options: Any) -> Any:
        name, size = kernel.source.__name__, sum(getattr(value, "nbytes", 0) for value in arguments)
        if size >= largest.get(name, 0):
            largest[name], calls[name] = size, Call(arguments)
        return original(kernel, *arguments, **options)

    with mock.patch.object(Kernel, "__call__", record):
        _exercise()
    if missed := all_kernels().keys() - calls.keys():
        warnings.warn(f"the suite's scene never calls {', '.join(sorted(missed))}", stacklevel=2)
    return calls
