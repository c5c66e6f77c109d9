"""The background subtraction kernel against its NumPy reference."""

import numpy as np
import pytest
from reference import background as reference

from fmda._jit.background import OLDEST, SAMPLE, subtract_background


@pytest.mark.parametrize("count", [400, 1, 0])
def test_matches_the_reference(count):
    random = np.random.default_rng(count)
    samples = np.zeros(count, SAMPLE).view(np.recarray)
    colours = random.uniform(0, 255, (count, 3)).astype(np.float32)
    for name in ("colour", "rival"):
        samples[name] = colours + random.normal(size=(count, 3)) * random.choice([3, 60], (count, 1))
    samples["variance"] = random.uniform(0, 60, count)
    samples["age"], samples["rival_age"] = random.choice([1, 2, 40, OLDEST], (2, count))
    expected, after = reference.subtract_background(colours, samples, 2.5, 20.0)
    moving = np.zeros(count, bool)
    subtract_background(colours, samples, 2.5, 20.0, moving)
    np.testing.assert_array_equal(moving, expected)
    for name in SAMPLE.names:
        np.testing.assert_allclose(samples[name], after[name], rtol=1e-5, atol=1e-3, err_msg=name)
