"""What the loop needs to know of a task."""

from typing import Any, Protocol

import flax.linen as nn
import numpy as np


class Task(Protocol):
    """Tasks that are equal share their compiled programs."""

    @property
    def module(self) -> nn.Module:
        """A module with two methods, and the random streams `dropout` and `noise`.

        `initial_state(batch_size)` gives what is carried from step to step.
        `loss(batch, state, dropout_rate)` gives (summed loss, (`Tally`, state)).
        Each array of a batch or a state has the rows of the batch as its first axis. Rows
        of zeros must count for nothing, unless a batch has `batch_size` rows.
        """

    @property
    def data_hash(self) -> str: ...

    @property
    def averages_loss(self) -> bool:
        """Whether a step follows the gradient of the mean loss, or of the sum."""

    @property
    def validates(self) -> bool:
        """Whether there is validation data. Without it, the last parameters are the best."""

    @property
    def batch_size(self) -> int: ...

    @property
    def steps_per_epoch(self) -> int: ...

    @property
    def frozen(self) -> tuple[tuple[str, ...], ...]:
        """The paths under which no parameter changes."""

    @property
    def has_origin(self) -> bool:
        """Whether some starting weights are given."""

    def start(self, params: Any) -> Any:
        """The random weights, with those in place."""

    def batches(self, steps: np.ndarray, seed: int) -> Any:
        """The batches of these consecutive steps, stacked."""

    def build_device_batches(self, steps: np.ndarray, seed: int, step_capacity: int) -> Any:
        """Returns the same batches as device arrays, padded to `step_capacity` steps.

        None selects `batches`. A batch built on the device has exactly `batch_size` rows.
        """

    def validate(self, params: Any) -> dict[str, float]:
        """Metrics on the validation subset. `seqjax.goals` says which marks the best parameters."""

    def sample(self, params: Any) -> str | None:
        """Something that the model makes, to show beside its scores."""

    def __hash__(self) -> int: ...
