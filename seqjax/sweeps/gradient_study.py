"""A comparison's study of sampled gradients, on one of the models that it trained."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from seqjax import files
from seqjax.data.batches import Sequential
from seqjax.data.scoring import streams
from seqjax.folder import SweepFolder
from seqjax.heads.diagnostics import gradient_errors
from seqjax.heads.noise import noise_distribution
from seqjax.results import Run
from seqjax.schema import FLAT_HEADS, SAMPLED_HEADS
from seqjax.tasks.registry import Tasks
from seqjax.trained.language_model import TrainedModel

SAMPLES = (4, 32, 256, 2048)
POSITIONS, DRAWS = 128, 128


def write_gradient_study(folder: SweepFolder, runs: list[Run], tasks: Tasks) -> None:
    """Writes gradients.json, from the best model that has a row for each word, if there is one."""
    flat = [run for run in runs if run.finished and run.config.head.name in FLAT_HEADS]
    if not flat:
        folder.gradients_file.unlink(missing_ok=True)
        return
    flat.sort(key=lambda run: run.result["valid/perplexity"])
    best = flat[0]
    noise = next((r for r in flat if r.config.head.name in SAMPLED_HEADS), best).config.head
    if noise.noise == "ngram":  # The study shares its noise between positions.
        noise = dataclasses.replace(noise, noise="unigram")
    subject = {
        "model": best.name,
        "head": best.config.head.name,
        "step": best.result["train/best_step"],
        "noise": f"unigram^{noise.noise_power}" if noise.noise == "unigram" else noise.noise,
    }
    if subject.items() <= (folder.gradients() or {}).items():
        return

    model = TrainedModel(folder.point(best.name))
    ids = tasks(best.config).data.splits["valid"]
    batcher = Sequential(ids, len(streams(len(ids))) - 1, best.config.train.seq_len)
    batch = jax.tree.map(lambda x: x[0], batcher(np.arange(1)))
    real = np.flatnonzero(batch.weights)
    picked = real[np.linspace(0, len(real) - 1, min(POSITIONS, len(real)), dtype=int)]

    def read(module: Any) -> Any:
        hidden_BTD, _ = module.hidden(batch, module.initial_state(len(batch.inputs)))
        hidden_ND = hidden_BTD.reshape(-1, hidden_BTD.shape[-1])[picked]
        return hidden_ND, batch.targets.ravel()[picked], *module.head.weights()

    apply = jax.jit(functools.partial(model.module.apply, method=read))
    hidden_ND, targets_N, table_VD, bias_V = apply({"params": model.params})
    q = noise_distribution(model.module.make_head().unigram, noise.noise, noise.noise_power)
    errors = [gradient_errors(hidden_ND, targets_N, table_VD, bias_V, q, k, DRAWS) for k in SAMPLES]
    study = {"positions": len(picked), "draws": DRAWS, "samples": SAMPLES, "errors": errors}
    files.write_json(folder.gradients_file, subject | study)
