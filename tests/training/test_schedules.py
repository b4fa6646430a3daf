import numpy as np
import pytest

from seqjax.schema import Optim
from seqjax.training.schedules import schedule


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"schedule": "constant"}, [1, 1, 1, 1]),
        ({"schedule": "linear"}, [1, 0.75, 0.5, 0.25]),
        ({"schedule": "linear", "warmup": 0.5}, [0.5, 1, 1, 0.5]),
        ({"schedule": "cosine"}, (1 + np.cos(np.pi * np.arange(4) / 4)) / 2),
        ({"schedule": "exponential", "hold": 0.5, "final_scale": 0.01}, [1, 1, 1, 0.1]),
    ],
)
def test_the_factors_of_four_steps(options, expected):
    shares = np.arange(5) / 4
    np.testing.assert_allclose(schedule(Optim(**options), shares[:-1], shares[1:]), expected)
