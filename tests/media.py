"""Small media files for tests, written without fmda's own writer."""

import time
from fractions import Fraction

import av
import numpy as np

from fmda.synthetic import crossing

STEP = 4


def numbered(count, height=48, width=64):
    """Frames whose top half tells their number. Noise below it makes them costly to encode."""
    frames = np.random.default_rng(0).integers(0, 256, (count, height, width, 3), dtype=np.uint8)
    frames[:, : height // 2] = STEP * np.arange(count).reshape(-1, 1, 1, 1) + 8
    return frames


def numbers_of(frames):
    return [round((frame[:8].mean() - 8) / STEP) for frame in frames]


def encode(path, frames, codec="libx264", *, milliseconds=None, pixels="yuv420p", prepare=None, **muxer):
    with av.open(str(path), "w", muxer.pop("format", None), container_options=muxer) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.bit_rate = 0 if codec == "libx264" else 4_000_000
        stream.codec_context.pix_fmt = pixels
        stream.codec_context.thread_count = 1
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, array in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = array.shape[:2]
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(array, "rgb24" if array.dtype == np.uint8 else pixels)
            frame.pts = number if milliseconds is None else milliseconds[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def cut(path, share=0.6):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share) | 1])
    return path


def street(path, length=20, **muxer):
    """Write two walkers who pass each other, and return their scene."""
    scene = crossing(2, (160, 120), 100, box=(16, 36))
    encode(path, map(scene.frame, range(length)), **muxer)
    return scene


def endless(path, repeats=2000):
    """Write a clip that takes seconds to track, by repeating a short stream."""
    street(path)
    path.write_bytes(path.read_bytes() * repeats)
    return path


def wait_for(condition, seconds=240):
    """Wait until `condition()` is true. The limit leaves room for compiling kernels on a busy machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value
