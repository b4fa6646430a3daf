"""Sequence models in JAX, built to compare softmax approximations.

Importing this module does not import JAX, so that the command line answers quickly.
"""

import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from seqjax.errors import Diverged, InputError
from seqjax.plan import defaults, experiment, make_plan
from seqjax.trained.opening import load, load_vectors, mix

__all__ = ["Diverged", "InputError", "defaults", "experiment", "load", "load_vectors", "mix", "run"]


def run(
    config: ConfigDict | str | os.PathLike[str],
    workdir: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Any:
    """Runs or resumes an experiment, as the command line does.

    Args:
      config: a config, a shipped experiment's name, or a config file.
      workdir: the run's folder. The default is one under ./runs, named by the settings.
      overrides: values by dotted key, such as {"head.name": "nce", "sweep.seed": [0, 1]}.

    Returns:
      The content of result.json. For a sweep, a list with the rows of results.csv, where a point
      that diverged, failed or was pruned has that `status`. None on each host but the first.

    Raises:
      InputError: if the config, the data or the folder cannot be used.
      Diverged: if a single run meets a non-finite loss.
    """
    from seqjax.launcher import launch

    config = config if isinstance(config, ConfigDict) else experiment(config)
    launched = launch(make_plan(config, overrides or {}), workdir)
    return launched and launched.results
