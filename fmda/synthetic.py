"""Generated scenes with exact ground truth: textured, look-alike walkers on a textured ground.

    scene = crossing(4)                                  # or crowd(500, size=(3840, 2160), length=None)
    result = fmda.track(scene, boxes=scene.boxes(0))
    fmda.evaluate(result, scene.truth())

    there_and_back = Walker(route((0, 20, 80), (40, 200, 80), (80, 20, 80)))
    scene = Scene([there_and_back], length=81, walls=[(90, 0, 50, 240)], camera=steady((0, 0), (0.5, 0)))

Sizes are (width, height) and positions are top-left corners, in pixels. Any frame can be drawn on its
own, and depends only on the scene's arguments.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fmda.errors import InputError
from fmda.tracks import Box, State, Track, Tracks

if TYPE_CHECKING:
    from fmda.trajectories import Trajectories

Pair = tuple[float, float]
Route = Callable[[int], Sequence[float]]
"""Gives (x, y) on a frame; for a walker whose size changes, (x, y, w, h)."""
Sprite = tuple[NDArray[np.uint8], NDArray[np.bool_]]

_GROUND_SIDE = 1024
_CLOTH_SIDE = 32
_POSES = 6
_FRAMES_PER_POSE = 3
_MOST_NOISE = 40
_NOISE_SHIFTS = 4099
_VISIBLE_SHARE = 0.5
# Shirt, trousers, skin and hair, which every walker shares.
_UNIFORM = np.array([(62, 92, 172), (48, 48, 66), (205, 162, 132), (58, 42, 32)], np.float32)


def route(*waypoints: Sequence[float]) -> Route:
    """Move straight between waypoints (frame, x, y) or (frame, x, y, w, h), resting at either end."""
    frames, *columns = np.array(waypoints, float).T
    return lambda index: [float(np.interp(index, frames, column)) for column in columns]


def steady(start: Pair, velocity: Pair = (0, 0)) -> Route:
    """Move from `start` at `velocity`, in pixels a frame, for ever."""
    return lambda index: (start[0] + velocity[0] * index, start[1] + velocity[1] * index)


def wander(start: Pair, velocity: Pair, room: Pair) -> Route:
    """Move like `steady`, but bounce to stay between (0, 0) and `room`."""
    free = steady(start, velocity)
    return lambda index: [
        side - abs(at % (2 * side) - side) if side > 0 else 0
        for at, side in zip(free(index), room, strict=True)
    ]


@dataclass(frozen=True)
class Walker:
    """One target, whose `route` is on the ground: the camera's motion comes on top.

    A greater `depth` is farther away; at equal depth, the walker whose feet are lower is in front.
    Walkers with the same `look` are identical; by default each has its own.
    """

    route: Route
    size: Pair = (24, 56)
    depth: float = 0
    look: int | None = None


class Scene:
    """A clip of RGB uint8 frames, with the box of every walker on every frame. Ids count from 1.

    Parameters
    ----------
    length
        The number of frames; None never ends.
    walls
        Boxes on the ground that hide whoever is behind them.
    camera
        The route of the frame's top-left corner over the ground, which has no edge.
    likeness
        From 0, where each walker has its own colours, to 1, where all are identical.
    noise
        Sensor noise: each value moves by up to this many levels.
    """

    def __init__(
        self,
        walkers: Sequence[Walker],
        size: tuple[int, int] = (320, 240),
        length: int | None = 100,
        *,
        walls: Sequence[Sequence[float]] = (),
        camera: Route | None = None,
        likeness: float = 0.7,
        noise: int = 3,
        seed: int = 0,
    ) -> None:
        if not 0 <= noise <= _MOST_NOISE:
            raise InputError(f"noise must be from 0 to {_MOST_NOISE}; got {noise!r}")
        self.walkers = tuple(walkers)
        self.size = size
        self.length = length
        self._camera = camera or steady((0, 0))
        self._seed = seed
        # Colours leave room for the noise, so that adding it cannot wrap around.
        self._brightest = 255 - 2 * noise
        random = np.random.default_rng(seed)
        width, height = size
        ground = self._bytes(14 * _texture(random, _GROUND_SIDE // 2, 1.3) + (132, 136, 122))
        ground = ground.repeat(2, axis=0).repeat(2, axis=1)
        self._ground = np.pad(ground, ((0, height), (0, width), (0, 0)), mode="wrap")
        self._noise = random.integers(0, 2 * noise + 1, height * width * 3 + _NOISE_SHIFTS, np.uint8)
        self._walls = [(np.rint(wall[:2]), self._bricks(round(wall[2]), round(wall[3]))) for wall in walls]
        self._outfits = [
            _outfit(seed, number if walker.look is None else walker.look, likeness)
            for number, walker in enumerate(self.walkers)
        ]
        self._sprites: dict[tuple[int, int], Sprite] = {}

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return map(self.frame, itertools.count() if self.length is None else range(self.length))

    def boxes(self, index: int) -> NDArray[np.float64]:
        """Return each walker's box on frame `index`, in view or not. Shape (n, 4), whole pixels."""
        boxes = np.array([(*walker.route(index), *walker.size)[:4] for walker in self.walkers], float)
        boxes = np.rint(boxes.reshape(-1, 4))
        boxes[:, :2] -= np.rint(self._camera(index))
        boxes[:, 2:] = np.maximum(boxes[:, 2:], 1)
        return boxes

    def frame(self, index: int) -> NDArray[np.uint8]:
        """Draw frame `index`. Shape (h, w, 3)."""
        width, height = self.size
        left, top = (round(at) % _GROUND_SIDE for at in self._camera(index))
        frame = self._ground[top : top + height, left : left + width].copy()
        for _, region, (colours, mask) in self._layers(index):
            np.copyto(frame[region], colours, where=mask)
        shift = np.random.default_rng((self._seed, index)).integers(_NOISE_SHIFTS)
        frame += self._noise[shift : shift + frame.size].reshape(frame.shape)
        return frame

    def visibility(self, index: int) -> NDArray[np.float64]:
        """Return the share of each walker's body that can be seen on frame `index`. Shape (n,)."""
        count = len(self.walkers)
        owners = np.full(self.size[::-1], count)
        for owner, region, (_, mask) in self._layers(index):
            owners[region][mask[..., 0]] = owner
        sizes = self.boxes(index)[:, 2:].astype(int).tolist()
        areas = [self._sprite(number, index, *size)[1][..., 0].sum() for number, size in enumerate(sizes)]
        return np.bincount(owners.ravel(), minlength=count)[:count] / np.maximum(areas, 1)

    def tracks(self, index: int) -> Tracks:
        """Return the truth on frame `index`. Scores are visibilities; under a half is occluded."""
        tracks: list[Track] = []
        for row, share in zip(self.boxes(index).tolist(), self.visibility(index).tolist(), strict=True):
            box = Box(*row)
            state = State.TRACKED if share >= _VISIBLE_SHARE else State.OCCLUDED
            in_view = box.share_in_view(*self.size[::-1]) > 0
            tracks.append(Track(len(tracks) + 1, box, share, state if in_view else State.OUTSIDE))
        return Tracks(tracks)

    def truth(self) -> "Trajectories":
        """Return the truth on every frame."""
        from fmda.trajectories import Trajectories

        if self.length is None:
            raise InputError("an endless scene has no whole truth; use tracks(index)")
        return Trajectories.collect((index, None, self.tracks(index)) for index in range(self.length))

    def _layers(self, index: int) -> Iterator[tuple[int, tuple[slice, slice], Sprite]]:
        """Yield, from back to front, a walker's number (n for a wall), its region and its part in view."""
        boxes = self.boxes(index).astype(int).tolist()
        order = sorted(range(len(boxes)), key=lambda n: (-self.walkers[n].depth, boxes[n][1] + boxes[n][3]))
        layers = [(n, boxes[n][:2], self._sprite(n, index, *boxes[n][2:])) for n in order]
        camera = np.rint(self._camera(index))
        layers += [(len(boxes), (corner - camera).astype(int), bricks) for corner, bricks in self._walls]
        for owner, (x, y), (colours, mask) in layers:
            left, right = max(x, 0), min(x + mask.shape[1], self.size[0])
            top, bottom = max(y, 0), min(y + mask.shape[0], self.size[1])
            if left < right and top < bottom:
                part = np.s_[top - y : bottom - y, left - x : right - x]
                yield owner, np.s_[top:bottom, left:right], (colours[part], mask[part])

    def _sprite(self, number: int, index: int, width: int, height: int) -> Sprite:
        pose = (index // _FRAMES_PER_POSE + number) % _POSES
        sprite = self._sprites.get((number, pose))
        if sprite is None or sprite[1].shape[:2] != (height, width):
            colours, mask = _figure(self._outfits[number], pose, width, height)
            sprite = self._sprites[number, pose] = self._bytes(colours), mask[..., None].repeat(3, axis=2)
        return sprite

    def _bricks(self, width: int, height: int) -> Sprite:
        y, x = np.ogrid[:height, :width]
        mortar = (y % 10 == 0) | ((x + y // 10 * 11) % 22 == 0)
        colours = np.where(mortar[..., None], (176, 168, 156), (150, 88, 70))
        return self._bytes(colours), np.ones((height, width, 3), bool)

    def _bytes(self, colours: NDArray[np.floating]) -> NDArray[np.uint8]:
        return np.clip(colours, 0, self._brightest).astype(np.uint8)


def crossing(
    count: int = 4,
    size: tuple[int, int] = (320, 240),
    length: int = 100,
    *,
    box: Pair = (24, 56),
    likeness: float = 0.7,
    seed: int = 0,
) -> Scene:
    """Return a scene in which walkers start apart at both sides, and cross in pairs to the other side."""
    random = np.random.default_rng(seed)
    room_x, room_y = size[0] - box[0], size[1] - box[1]
    lanes = math.ceil(count / 2)
    walkers = []
    for number in range(count):
        lane = room_y * (number // 2 + 0.5) / lanes
        sides = room_x * random.uniform((0.02, 0.8), (0.2, 0.98))
        first, last = sides[::-1] if number % 2 else sides
        top, end_top = np.clip(lane + box[1] * random.uniform(-0.2, 0.2, 2), 0, room_y)
        walkers.append(Walker(route((0, first, top), (max(length - 1, 1), last, end_top)), box))
    return Scene(walkers, size, length, likeness=likeness, seed=seed)


def crowd(
    count: int = 10,
    size: tuple[int, int] = (640, 480),
    length: int | None = 100,
    *,
    box: Pair = (24, 56),
    speed: float = 2.0,
    likeness: float = 0.7,
    seed: int = 0,
) -> Scene:
    """Return a scene in which walkers start on a grid and wander in view, at up to `speed` px a frame."""
    random = np.random.default_rng(seed)
    room = (size[0] - box[0], size[1] - box[1])
    columns = max(1, min(count, math.ceil(math.sqrt(count * size[0] / box[0] * box[1] / size[1]))))
    rows = math.ceil(count / columns)
    walkers = []
    for number in range(count):
        start = (room[0] * (number % columns + 0.5) / columns, room[1] * (number // columns + 0.5) / rows)
        heading, pace = random.uniform(0, 2 * math.pi), speed * random.uniform(0.5, 1)
        velocity = (pace * math.cos(heading), pace * math.sin(heading) / 2)
        walkers.append(Walker(wander(start, velocity, room), box))
    return Scene(walkers, size, length, likeness=likeness, seed=seed)


def _texture(random: np.random.Generator, side: int, smoothness: float) -> NDArray[np.float32]:
    """Return mostly grey noise that tiles, with unit deviation. Shape (side, side, 3)."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(random.standard_normal((4, side, side), np.float32))
    fields = np.fft.irfft2(spectrum * (frequency + 0.02) ** -smoothness, (side, side))
    fields -= fields.mean(axis=(1, 2), keepdims=True)
    texture = np.moveaxis(fields[0] + 0.3 * fields[1:], 0, -1)
    return (texture / texture.std()).astype(np.float32)


def _outfit(seed: int, look: int, likeness: float) -> NDArray[np.float32]:
    """Return the cloth of each body part. Shape (4, side, side, 3)."""
    shared, own = np.random.default_rng((seed, 0, 1)), np.random.default_rng((seed, look, 2))
    colours = _UNIFORM + (1 - likeness) * own.uniform(-80, 80, (4, 3)) * [[1], [0.7], [0.3], [0.3]]
    cloth = math.sqrt(likeness) * _texture(shared, _CLOTH_SIDE, 1.5)
    cloth += math.sqrt(1 - likeness) * _texture(own, _CLOTH_SIDE, 1.5)
    contrasts = np.array([32, 16, 6, 8]).reshape(4, 1, 1, 1)
    return (colours[:, None, None] + contrasts * cloth).astype(np.float32)


def _figure(
    outfit: NDArray[np.float32], pose: int, width: int, height: int
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Return the colours (h, w, 3) and the outline (h, w) of a walker who fills the box."""
    across, down = (np.arange(width) + 0.5) / width, (np.arange(height)[:, None] + 0.5) / height
    off_centre = np.abs(across - 0.5)
    head = (off_centre / 0.22) ** 2 + ((down - 0.1) / 0.1) ** 2 <= 1
    torso = (off_centre / 0.5) ** 4 + ((down - 0.39) / 0.21) ** 4 <= 1
    stride = 0.06 + 0.07 * math.sin(2 * math.pi * pose / _POSES)
    legs = (down > 0.55) & (np.abs(off_centre - 0.17 - stride * (down - 0.55) / 0.45) <= 0.17)
    part = np.select([head & (down < 0.07), head, torso], [3, 2, 0], 1)
    colours = outfit[part, (down * _CLOTH_SIDE).astype(int), (across * _CLOTH_SIDE).astype(int)]
    return colours, head | torso | legs
