import jax
import jax.numpy as jnp
import numpy as np
import pytest

from seqjax.decoding.loop import OPEN, Decoding, decode
from seqjax.decoding.sampling import Sampling
from seqjax.kernels import derive_step_key

P = np.array([0.1, 0.4, 0.05, 0.3, 0.15, 0.0])


@pytest.mark.parametrize(
    ("choose", "odds"),
    [
        (Sampling(), P == 0.4),
        (Sampling(1.0), P),
        (Sampling(0.5), P**2),
        (Sampling(1.0, top_k=3), P * (P > 0.12)),
        (Sampling(1.0, top_k=6), P),
        (Sampling(1.0, top_p=0.69), P * (P > 0.2)),
        (Sampling(1.0, top_p=0.71), P * (P > 0.12)),
        (Sampling(1.0, top_p=1e-9), P == 0.4),
        (Sampling(1.0, top_k=2, top_p=0.55), P == 0.4),
    ],
)
def test_words_are_drawn_with_their_chances(choose, odds):
    scores = jnp.tile(jnp.log(P) + 3, (20_000, 1))
    shares = np.bincount(choose(scores, derive_step_key(0, 0)), minlength=6) / len(scores)
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.012)
    assert ((shares > 0) == (odds > 0)).all()


def test_given_tokens_stay_and_the_loop_ends_when_every_row_has_stopped():
    def count_up(calls, ids):
        return jax.nn.one_hot((ids[:, -1] + 1) % 5, 5), calls + 1

    tokens = jnp.full((2, 9), OPEN).at[0, 0].set(3).at[1, :3].set(jnp.array([1, 0, 3]))
    done = decode(
        count_up, Decoding(tokens, 0, jnp.zeros(2, bool)), 8, Sampling(), derive_step_key(0, 0), 0
    )
    assert done.tokens[:, :6].tolist() == [[3, 4, 0, 1, 2, OPEN], [1, 0, 3, 4, 0, OPEN]]
    assert done.state == 4
