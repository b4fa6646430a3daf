"""Skip-gram and the continuous bag of words (Mikolov et al., 2013), on tiles of text."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels
from seqjax.data.vocabulary import EOS_ID
from seqjax.data.windows import Windows
from seqjax.heads import Head, Tiles
from seqjax.layers.means import bag_mean
from seqjax.models.tally import Stateless, Tally


class SkipGram(Stateless):
    """Each word predicts those within `window` places on its line.

    word2vec draws each word's window from 1 to W. Here a pair at distance d has the weight
    (W - d + 1) / W, which is the chance that the draw includes it.

    Attributes:
      make_inputs: the module that turns ids into the vectors that are wanted.
      predict_centres: for a head whose targets cost more than its inputs. The neighbours predict
        the centre: the pairs of a text are the same, but a tile has fewer targets.
    """

    make_inputs: Callable[[], nn.Module]
    make_head: Callable[[], Head]
    window: int
    predict_centres: bool = False

    def setup(self) -> None:
        self.inputs, self.head = self.make_inputs(), self.make_head()

    def tiles(self, ids_GM: jax.Array, training: bool) -> Tiles:
        """What the head is to predict."""
        distances_NM, paired_GNM = self._pairs(ids_GM)
        weights_GNM = paired_GNM * np.float32((self.window + 1 - distances_NM) / self.window)
        centres_GN = ids_GM[:, self.window : -self.window]
        if self.predict_centres:
            return Tiles(self.inputs(ids_GM), centres_GN, weights_GNM.mT, 2 * self.window)
        return Tiles(self.inputs(centres_GN), ids_GM, weights_GNM, 2 * self.window)

    def loss(
        self, batch: Windows, state: Any, dropout_rate: Any = None
    ) -> tuple[jax.Array, tuple[Tally, Any]]:
        """The head's training loss, summed over the pairs."""
        total, *logged = self.head.tile_loss(self.tiles(jnp.asarray(batch.ids), training=True))
        return total, (Tally(logged[0], logged[1], batch.tokens.sum()), state)

    def score(self, ids_GM: jax.Array, baseline_V: np.ndarray) -> jax.Array:
        """Sums over the pairs: of the exact log-probability, the target's baseline, and 1."""
        tiles = self.tiles(ids_GM, training=False)
        baseline = (jnp.asarray(baseline_V)[tiles.targets] * tiles.weights.sum(1)).sum()
        return jnp.stack([self.head.tile_log_prob(tiles), baseline, tiles.weights.sum()])

    def _pairs(self, ids_GM: jax.Array) -> tuple[np.ndarray, jax.Array]:
        """The distance from each centre to each word of its tile, and whether they are a pair."""
        centres, places_M = slice(self.window, -self.window), np.arange(ids_GM.shape[1])
        distances_NM = np.abs(places_M[centres, None] - places_M)
        # Lines get even numbers. Each line end gets an odd one, and so is paired with nothing.
        counting_MM = np.float32(np.sign(places_M - places_M[:, None]) + 1)
        lines_GM = jnp.matmul(ids_GM == EOS_ID, counting_MM, precision="highest")
        near_NM = (distances_NM > 0) & (distances_NM <= self.window)
        return distances_NM, near_NM & (lines_GM[:, centres, None] == lines_GM[:, None])


class CBOW(SkipGram):
    """The mean of the words around a word predicts it.

    In training each window is drawn from 1 to W. Scoring uses the whole window.
    """

    def tiles(self, ids_GM: jax.Array, training: bool) -> Tiles:
        distances_NM, paired_GNM = self._pairs(ids_GM)
        if training:
            shape = (*paired_GNM.shape[:2], 1)
            reach_GN1 = jax.random.randint(self.make_rng("noise"), shape, 1, self.window + 1)
            paired_GNM &= distances_NM <= reach_GN1
        counts_GN1 = paired_GNM.sum(-1, keepdims=True, dtype=jnp.float32)
        sums_GND = kernels.multiply_matrices(paired_GNM.astype(jnp.float32), self.inputs(ids_GM))
        hidden_GND = bag_mean(sums_GND, jnp.maximum(counts_GN1, 1))
        weights_GNN = jnp.eye(len(distances_NM)) * (counts_GN1 > 0)
        return Tiles(hidden_GND, ids_GM[:, self.window : -self.window], weights_GNN, 1)
