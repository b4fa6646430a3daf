"""From runs to ranked entries. Every choice is made on validation scores."""

import dataclasses
import functools
import math
import statistics

from scipy.special import stdtrit

from seqjax.config import flatten, show
from seqjax.goals import Goal
from seqjax.groups import group
from seqjax.relevance import idle_keys, yardstick_keys
from seqjax.results import Run
from seqjax.schema import BUDGET_KEYS


@dataclasses.dataclass(frozen=True)
class Entry:
    """Runs that differ only in their seed."""

    runs: list[Run]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def head(self) -> str:
        return self.first.config.head.name

    @property
    def regime(self) -> str | None:
        return self.first.values.get("regime")

    @property
    def finished(self) -> bool:
        return all(run.finished for run in self.runs)

    @property
    def variant(self) -> str:
        """The swept settings that set this entry apart from others of its head and regime."""
        compared = ("optim.learning_rate", *BUDGET_KEYS) if self.regime else ()
        hidden = {"seed", "regime", "head.name", *compared}
        values = {key: value for key, value in self.first.values.items() if key not in hidden}
        return ", ".join(f"{_SHORT.get(key, key)}={show(value)}" for key, value in values.items())

    @property
    def label(self) -> str:
        config = self.first.config
        if "head.name" in self.first.values or self.regime:
            return f"{self.head}, {self.variant}" if self.variant else self.head
        return self.variant or (
            config.model.name if "head.name" in idle_keys(config) else self.head
        )

    @functools.cached_property
    def goal(self) -> Goal:
        return Goal.of(
            self.first.config,
            self.first.result | dict.fromkeys(k for row in self.first.curve for k in row),
        )

    @property
    def is_scored(self) -> bool:
        return self.has(self.goal.key)

    @property
    def yardstick(self) -> str:
        """Scores compare only where this is equal. Only a perplexity depends on the vocabulary."""
        settings, origin = flatten(self.first.config), self.first.provenance
        decisive = [settings[key] for key in yardstick_keys(self.first.config)]
        data = str(origin.get("data_hash")).partition("+")[0]
        return repr(
            [
                self.goal,
                data if self.goal.name == "perplexity" else origin.get("examples_hash"),
                decisive,
            ]
        )

    def has(self, key: str) -> bool:
        return self.finished and all(key in run.result for run in self.runs)

    def mean(self, key: str) -> float:
        return statistics.fmean(run.result[key] for run in self.runs)

    def interval(self, key: str) -> float:
        """Half the width of Student's 95% interval for the mean; 0 with a single seed."""
        values = [run.result[key] for run in self.runs]
        if len(values) < 2:
            return 0.0
        return stdtrit(len(values) - 1, 0.975) * statistics.stdev(values) / math.sqrt(len(values))


_SHORT = {"head.num_samples": "K", "head.noise": "noise", "head.cutoffs": "cutoffs"}


def entries(runs: list[Run]) -> list[Entry]:
    """Every entry, best first among those that compare. One with an unfinished seed comes last."""
    alike = group(
        runs, lambda run: repr([item for item in run.values.items() if item[0] != "seed"])
    )
    found = list(map(Entry, alike.values()))
    kinds = list(group(found, lambda entry: entry.yardstick))

    def place(entry: Entry) -> tuple[float, ...]:
        score = entry.goal.sign * entry.mean(entry.goal.key) if entry.is_scored else math.inf
        return not entry.finished, kinds.index(entry.yardstick), score

    return sorted(found, key=place)


def comparable(ranked: list[Entry]) -> bool:
    """Whether the finished entries' scores are of the same thing."""
    return len({entry.yardstick for entry in ranked if entry.finished}) < 2


def ranking(runs: list[Run]) -> dict[str | None, list[Entry]]:
    """The entries of each regime, best first. In a comparison, each at its best learning rate."""
    best = [same[0] for same in group(entries(runs), lambda e: (e.regime, e.label)).values()]
    return dict(sorted(group(best, lambda entry: entry.regime).items(), key=lambda x: x[0] or ""))
