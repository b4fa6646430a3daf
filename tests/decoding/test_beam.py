import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from seqjax.decoding.beam import beam_search
from seqjax.decoding.loop import OPEN, Decoding, decode
from seqjax.decoding.sampling import Sampling

WORDS, STATES, LIMIT, INPUTS = 3, 101, 5, 12
TABLE = jax.nn.log_softmax(1.5 * np.random.default_rng(0).normal(size=(STATES, WORDS)))


def read(state, token):
    """A model whose state is a hash of the whole prefix."""
    state = (7 * state + token + 1) % STATES
    return TABLE[state], state


def search(beam, penalty, n_best=1, limits=(LIMIT,) * INPUTS):
    def step(state, tokens, parents):
        return read(jnp.take_along_axis(state, parents, 1), tokens)

    first = jnp.arange(INPUTS)[:, None].repeat(beam, 1)
    return beam_search(step, first, jnp.array(limits), LIMIT, beam, penalty, n_best)


def exhaustive(state, penalty, limit):
    found, table = [], np.asarray(TABLE)
    for length in range(limit):
        for words in itertools.product(range(1, WORDS), repeat=length):
            total, now = 0.0, state
            for before, word in itertools.pairwise([0, *words, 0]):
                now = (7 * now + before + 1) % STATES
                total += table[now, word]
            found.append((total / (length + 1) ** penalty, [*words] + [0] * (LIMIT - length)))
    return sorted(found, reverse=True)


@pytest.mark.parametrize(("penalty", "n_best"), [(0.0, 1), (1.0, 1), (2.0, 1), (0.6, 4)])
def test_a_wide_beam_equals_exhaustive_search(penalty, n_best):
    limits = [LIMIT, 3] * (INPUTS // 2)
    found = search(48, penalty, n_best, limits)
    for row, limit in enumerate(limits):
        scores, tokens = zip(*exhaustive(row, penalty, limit)[:n_best], strict=True)
        assert found.tokens[row, :n_best].tolist() == list(tokens)
        np.testing.assert_allclose(found.scores[row, :n_best], scores, rtol=1e-5)


def test_a_beam_of_one_is_greedy():
    tokens = jnp.full((INPUTS, LIMIT), OPEN).at[:, 0].set(0)
    start = Decoding(tokens, jnp.arange(INPUTS), jnp.zeros(INPUTS, bool))
    greedy = decode(lambda s, t: read(s, t[:, 0]), start, LIMIT - 1, Sampling(), jax.random.key(0))
    expected = greedy.tokens[:, 1:] * jnp.cumprod(greedy.tokens[:, 1:] > 0, 1)
    assert len(set((expected > 0).sum(1).tolist())) > 2
    assert search(1, 2.0).tokens[:, 0, :-1].tolist() == expected.tolist()


def test_the_length_penalty_changes_the_ranking():
    short, long = ((search(4, penalty).tokens[:, 0] > 0).sum() for penalty in (0.0, 2.0))
    assert short < long
