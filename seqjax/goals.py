"""The validation score by which checkpoints are kept, runs ranked and searches steered."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from seqjax.schema import Config

LABELS = {
    "perplexity": "perplexity",
    "bleu": "BLEU",
    "chrf": "chrF",
    "accuracy": "accuracy",
    "f1": "F1",
    "matthews": "Matthews",
    "rmse": "RMSE",
}
_DEFAULTS = {"bleu": "bleu", "spans": "f1", "accuracy": "accuracy", "rmse": "rmse"}
"""The first of these figures that a run has decides its goal."""


class Goal(NamedTuple):
    name: str

    @classmethod
    def of(cls, config: Config, figures: Mapping[str, Any]) -> "Goal":
        """The goal of a run, given its result or a row of its validation figures."""
        found = (name for figure, name in _DEFAULTS.items() if f"valid/{figure}" in figures)
        return cls(config.eval.metric or next(found, "perplexity"))

    @property
    def key(self) -> str:
        return f"valid/{self.name}"

    @property
    def title(self) -> str:
        return f"Validation {LABELS[self.name]}"

    @property
    def sign(self) -> int:
        """1 if lower is better, and else -1."""
        return 1 if self.name in ("perplexity", "rmse") else -1


def cost(config: Config, figures: Mapping[str, Any]) -> float:
    """The goal as a number to be made low. Of equal scores, that with the lower loss wins."""
    goal, loss = Goal.of(config, figures), figures.get("valid/loss", 0.0)
    return loss if goal.sign > 0 else 1e-6 * loss - figures[goal.key]
