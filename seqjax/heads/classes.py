"""The two-level class softmax (Goodman, 2001)."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from seqjax import kernels
from seqjax.data.vocabulary import ranks
from seqjax.heads import trees
from seqjax.heads.base import Head, Score, pick
from seqjax.layers.table import Table, constant


class Class(Head):
    """p(w) = p(class of w) * p(w | class of w), each a softmax.

    A class keeps its words' rows in pages of about √V slots: one page, unless `paths` makes a
    larger class. Positions are sorted by class into blocks, and a block meets each page of its
    class in one matrix product. A page is a row of the table, so a step updates only the pages
    of its targets' classes.

    Attributes:
      grouping: `frequency` or `balanced`: see `trees.assign_classes`.
      paths: words with the same path form a class, as in Brown clusters.
    """

    grouping: str = "frequency"
    paths: trees.WordPaths | None = None

    def setup(self) -> None:
        unigram = self.unigram
        self.classes = trees.assign_classes(unigram, self.grouping, self.paths)
        sizes, mass = np.bincount(self.classes), np.bincount(self.classes, unigram)
        self.page_size = math.ceil(len(unigram) / len(sizes))
        self.page_counts = kernels.ceil_divide(sizes, self.page_size)
        self.first_pages = np.cumsum(self.page_counts) - self.page_counts
        shape = (int(self.page_counts.sum()), self.page_size)
        places = ranks(-self.classes) - (np.cumsum(sizes) - sizes)[self.classes]
        self.slots = self.first_pages[self.classes] * self.page_size + places
        prior = np.full(math.prod(shape), kernels.MASKED_LOGIT)
        prior[self.slots] = np.log(unigram / mass[self.classes])
        self.class_table = Table((len(sizes), self.features))
        self.class_bias = Table((len(sizes),), constant(np.log(mass)))
        self.table = Table((*shape, self.features))
        self.bias = Table(shape, constant(prior.reshape(shape)))

    def _class_log_probs(self, hidden_ND: jax.Array) -> jax.Array:
        return jax.nn.log_softmax(
            kernels.multiply_matrices(hidden_ND, self.class_table.whole().T)
            + self.class_bias.whole()
        )

    def score_rows(self, hidden_ND: jax.Array, targets_N: jax.Array) -> Score:
        size = len(targets_N)
        classes_N = jnp.asarray(self.classes)[targets_N]
        positions_IB, pages_I = self._work(classes_N)
        used_I = positions_IB[:, 0] < size
        used_P = jnp.zeros(self.table.shape[0], bool).at[pages_I].max(used_I)
        hidden_IBD = hidden_ND.at[positions_IB].get(mode="fill", fill_value=0)
        logits_IBS = kernels.multiply_grouped(
            hidden_IBD, self.table.whole(used_P), pages_I, used_I.sum()
        )
        logits_IBS += self.bias.whole(used_P)[pages_I, None]

        slots_IS = pages_I[:, None] * self.page_size + jnp.arange(self.page_size)
        wanted_IB = jnp.asarray(self.slots)[targets_N].at[positions_IB].get(mode="clip")
        found_IB = jnp.where(slots_IS[:, None] == wanted_IB[..., None], logits_IBS, 0).sum(-1)
        logits_N = jnp.zeros(size).at[positions_IB].add(found_IB, mode="drop")
        log_z_N = _logsumexp_by(
            jax.nn.logsumexp(logits_IBS, -1).ravel(), positions_IB.ravel(), size
        )
        return Score(pick(self._class_log_probs(hidden_ND), classes_N) + logits_N - log_z_N)

    def _work(self, classes_N: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Pairs of a block of positions [I, B], filled up with N, and a page [I]."""
        size, page_counts = len(classes_N), jnp.asarray(self.page_counts)
        block_size = kernels.get_group_block_size(size, len(page_counts))
        most = int(self.page_counts.max())
        # Room for the worst case: a part-filled block for every class, and all the full blocks
        # in the largest class.
        room = int(np.sort(self.page_counts)[-size:].sum()) + size // block_size * most
        members_C = jnp.bincount(classes_N, length=len(page_counts))
        items_C = kernels.ceil_divide(members_C, block_size) * page_counts
        classes_I = jnp.repeat(jnp.arange(len(items_C)), items_C, total_repeat_length=room)
        index_I = jnp.arange(room) - (jnp.cumsum(items_C) - items_C)[classes_I]
        blocks_I, pages_I = jnp.divmod(index_I, page_counts[classes_I])
        places_IB = blocks_I[:, None] * block_size + jnp.arange(block_size)
        sorted_IB = (jnp.cumsum(members_C) - members_C)[classes_I, None] + places_IB
        positions_IB = jnp.argsort(classes_N).at[sorted_IB].get(mode="clip")
        positions_IB = jnp.where(places_IB < members_C[classes_I, None], positions_IB, size)
        return positions_IB, jnp.asarray(self.first_pages)[classes_I] + pages_I

    def distribution(self, hidden_ND: jax.Array) -> jax.Array:
        table_VD = self.table.whole().reshape(-1, self.features)[self.slots]
        logits_VN = table_VD @ hidden_ND.T + self.bias.whole().ravel()[self.slots, None]
        log_z_CN = _logsumexp_by(logits_VN, jnp.asarray(self.classes), len(self.page_counts))
        return (logits_VN + (self._class_log_probs(hidden_ND).T - log_z_CN)[self.classes]).T


def _logsumexp_by(values: jax.Array, groups: jax.Array, num_groups: int) -> jax.Array:
    """logsumexp over the first axis within each group. Values of a group past the last are lost."""
    top = jax.ops.segment_max(jax.lax.stop_gradient(values), groups, num_groups)
    shifted = values - top.at[groups].get(mode="fill", fill_value=jnp.inf)
    return top + jnp.log(jax.ops.segment_sum(jnp.exp(shifted), groups, num_groups))
