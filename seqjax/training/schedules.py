"""The learning rate's course, as a factor whose peak is 1."""

import numpy as np

from seqjax import schema


def schedule(optim: schema.Optim, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The factor for steps that take the run from progress `start` to `end`, on a scale of 0 to 1.

    It rises over the share `warmup` of the budget, stays at 1 for the share `hold`, then falls to
    `final_scale`. The rise is read at a step's end and the fall at its start: no step is wasted.
    With `stairs` it falls in that many drops, the first at the end of the hold.
    """
    flat, final = optim.warmup + optim.hold, optim.final_scale or 0.0
    fallen = np.clip((start - flat) / (1 - flat), 0, 1)
    if optim.stairs:
        drops = np.floor((start - flat) / (1 - flat) * optim.stairs + 1e-9) + 1
        fallen = np.clip(drops / optim.stairs, 0, 1)
    factor = {
        "constant": np.ones_like(fallen),
        "linear": 1 - (1 - final) * fallen,
        "cosine": 1 - (1 - final) * np.sin(fallen * np.pi / 2) ** 2,
        "exponential": final**fallen,
    }[optim.schedule]
    return factor * np.minimum(end / optim.warmup, 1) if optim.warmup else factor
