"""The entropy, and the nine steps of Deng et al. (2014) from end to end, in float64."""

from collections import Counter
from types import SimpleNamespace

import numpy as np

from reference.tensors import discriminant, embedded_distance, feature_tensor
from reference.warp import crop


def second_order_entropy(pixels, box, rows, columns):
    """Equation (20), with its minus sign and its sum over j."""
    grey = np.floor(255 * crop(pixels, box, rows, columns, 1).mean(axis=2) + 0.5)
    pairs = Counter(
        (grey[i + 1, j + 1], round(grey[i : i + 3, j : j + 3].mean())) for i, j in np.ndindex(rows, columns)
    )
    shares = np.array(list(pairs.values())) / (rows * columns)
    return -(shares * np.log(shares)).sum()


def likeness(first, second, mean_weight):
    """The correlation of two patches (rows, channels, columns), lowered where their means differ."""
    means = [patch.mean(axis=(0, 2), keepdims=True, dtype=float) for patch in (first, second)]
    a, b = first - means[0], second - means[1]
    apart = np.sum(np.broadcast_to(means[0] - means[1], a.shape) ** 2)
    return np.sum(a * b) / (np.linalg.norm(a) * np.linalg.norm(b) + mean_weight * apart)


def paper_run(frames, boxes, motion, random, patch, particles, initial_frames, printed_gate=False):
    """Return the boxes (frames − 1, targets, 4), and how many tensors each submanifold ends with."""
    targets = [
        SimpleNamespace(
            box=np.array(box, float),
            samples=[feature_tensor(frames[0], box, *patch)],
            entropy=second_order_entropy(frames[0], box, *patch),
            model=None,
            changes=[],
            errors=[],
        )
        for box in boxes
    ]
    history = []
    for frame in frames[1:]:
        grown = [
            target
            for target in targets
            if _step(frame, target, motion * random.standard_normal((particles, 4)), patch, printed_gate)
        ]
        for target in grown:
            if len(target.samples) % initial_frames == 0:
                rivals = [sample for other in targets if other is not target for sample in other.samples]
                target.model = discriminant(target.samples, rivals)
        history.append([target.box for target in targets])
    return np.array(history), [len(target.samples) for target in targets]


def _step(frame, target, moves, patch, printed_gate):
    """Steps 7 and 8, or 2 and 3 before the first analysis. Says whether the submanifold grew."""
    candidates = [target.box, *(target.box + moves[1:])]
    tensors = [feature_tensor(frame, box, *patch) for box in candidates]
    errors = [embedded_distance(tensor, *(target.model or (target.samples[0], []))) for tensor in tensors]
    best = np.argmin(errors)
    target.box = candidates[best]
    before, target.entropy = target.entropy, second_order_entropy(frame, target.box, *patch)
    if target.model:
        target.changes.append(abs(target.entropy - before))
        target.errors.append(errors[best])
        limit = 1.2 * np.mean(target.errors)
        fits = errors[best] > limit if printed_gate else errors[best] < limit
        if not (fits and target.changes[-1] < 1.2 * np.mean(target.changes)):
            return False
    target.samples.append(tensors[best])
    return True
