"""Laws that hold for any input, tried on seeded random ones."""

import functools
import itertools
import unicodedata

import jax
import numpy as np
import pytest

from seqjax import heads
from seqjax.data import scoring, sources
from seqjax.data.batches import Random, Sequential
from seqjax.data.bpe import BytePairs, train_bpe
from seqjax.data.tokenizer import Tokenizer
from seqjax.data.vocabulary import EOS, EOS_ID, UNK
from seqjax.data.windows import WindowBatcher
from seqjax.formats.arpa import read_arpa, write_arpa
from seqjax.formats.stored_ngrams import store_ngrams, stored_ngrams
from seqjax.formats.word_vectors import FORMATS, read_vectors, write_vectors
from seqjax.models.ngram import estimate
from seqjax.vectors.space import WordVectors

LETTERS = [*"abZΣß19.,'’-<>\\=\"é中の▁😀", "\u0301", "\u200d", "\xa0", "\u2028", "\x85", "\x1c"]
PIECES = [*LETTERS, *"   \t\n\n", UNK, "<0x41>"]


def generators(count):
    return (np.random.default_rng(seed) for seed in range(count))


def text_of(rng, pieces, most):
    return unicodedata.normalize("NFC", "".join(rng.choice(pieces, rng.integers(1, most))))


def words_of(rng, count):
    words = {}
    while len(words) < count:
        words[text_of(rng, LETTERS, 5)] = None
    return list(words)


def tokens_of(tokenizer, blocks):
    return [token for coded in tokenizer(blocks) for token in coded.tolist()]


@pytest.mark.parametrize("kind", ["whitespace", "word", "char", "bpe"])
def test_tokens_keep_the_text_however_it_is_cut_into_blocks(kind, tmp_path, monkeypatch):
    sample = text_of(np.random.default_rng(0), PIECES, 3000)
    bpe = BytePairs(train_bpe([sample], len(sample), 320)) if kind == "bpe" else None
    for case, rng in enumerate(generators(100)):
        text, blank = text_of(rng, PIECES, 60) + "\n", bool(rng.integers(2))
        tokenizer = Tokenizer(kind, score_blank_lines=blank, bpe=bpe)
        tokens, lines = tokens_of(tokenizer, [text]), text.split("\n")[:-1]
        (path := tmp_path / f"{case}.txt").write_bytes(text.encode())
        monkeypatch.setattr(sources, "BLOCK", int(rng.integers(1, 12)))
        assert tokens_of(tokenizer, sources.read_blocks(str(path))) == tokens, repr(text)
        if tokenizer.lossless:
            assert tokenizer.text(tokens) == text
        elif kind == "whitespace":
            split = ([*line.split(), EOS] for line in lines if blank or line.split())
            assert tokens == list(itertools.chain(*split)), repr(text)
        else:
            assert "".join("".join(tokens).replace(EOS, "").split()) == "".join(text.split())


def test_language_model_batches_pair_each_target_with_the_token_before():
    for rng in generators(100):
        size, rows, length = rng.integers(1, [200, 12, 12]).tolist()
        ids = np.arange(1, size + 1)
        batcher = Sequential(ids, rows, length)
        epoch = batcher.steps_per_epoch
        batch = batcher(np.arange(epoch) + epoch * rng.integers(3))
        inputs, targets, real = (x.swapaxes(0, 1).reshape(rows, -1) for x in batch[:3])
        assert targets[real > 0].tolist() == ids.tolist()
        assert (inputs[:, 0] == EOS_ID).all() and (inputs == targets - 1)[:, 1:][
            real[:, 1:] > 0
        ].all()
        assert batch.restart[0].all() and not batch.restart[1:].any()

        batch = Random(ids, rows, min(length, size))(np.arange(5), seed=size)
        assert batch.weights.all() and (batch.inputs == batch.targets - 1).all()


def test_scoring_batches_predict_each_token_once_from_its_own_segment():
    for rng in generators(100):
        size, rows, context = rng.integers(1, [80, 6, 10]).tolist()
        ids, edges = np.arange(1, size + 1), np.unique([0, *rng.integers(size, size=4), size])
        segments = np.column_stack([edges[:-1], edges[1:]])
        window = scoring.Window(context, int(rng.integers(1, context + 1)))
        for batches in (
            scoring.carried(ids, segments, rows, context),
            scoring.sliding(ids, segments, rows, window),
        ):
            seen = []
            for batch, positions in batches:
                row, column = np.nonzero(batch.weights)
                at = positions[row, column]
                column += 0 if batch.offsets is None else batch.offsets[row]
                assert (batch.inputs[row, column] == np.where(np.isin(at, edges), EOS_ID, at)).all()
                seen += batch.targets[batch.weights > 0].tolist()
            assert sorted(seen) == ids.tolist()


def test_windows_hold_each_kept_word_once_between_its_kept_neighbours():
    for rng in generators(50):
        size, rows, length, window = rng.integers(1, [600, 6, 12, 5]).tolist()
        ids, chances = np.arange(2, size + 2), np.append([1, 0, 1], rng.integers(2, size=size - 1))
        batcher = WindowBatcher(ids, chances, rows, length, window)
        tiles, tokens = batcher(np.arange(batcher.steps_per_epoch), seed=0)
        tiles, kept = tiles.swapaxes(0, 1).reshape(-1, tiles.shape[2]), ids[chances[2:] > 0]
        padded = np.pad(kept, (window, tiles.size))
        starts = np.arange(len(tiles))[:, None] * batcher.seq_len
        np.testing.assert_array_equal(tiles, padded[starts + np.arange(tiles.shape[1])])
        assert len(tiles) * batcher.seq_len >= len(kept) and tokens.sum() == size


@pytest.mark.slow
@pytest.mark.parametrize("name", ["class", "huffman", "adaptive"])
def test_a_factored_head_is_a_distribution_for_any_counts(name):
    for rng, size in zip(generators(2), (3, 65), strict=True):
        counts = rng.permutation(
            np.append(0, 2 ** rng.integers(rng.choice([2, 40]), size=size - 1))
        )
        head, targets = heads.HEADS[name](counts, 4), rng.permutation(size)
        hidden = rng.normal(size=(size, 4)).astype(np.float32)
        init = functools.partial(head.init, method="loss")
        start = jax.device_get(jax.jit(init)(jax.random.key(0), hidden, targets))
        variables = jax.tree.map(lambda x, rng=rng: x + rng.normal(size=x.shape), start)

        def everything(head, hidden, targets):
            return (
                head.log_probs(hidden),
                head.log_prob(hidden, targets),
                head.loss(hidden, targets),
            )

        apply = jax.jit(functools.partial(head.apply, method=everything))
        log_probs, scores, (loss, _) = jax.device_get(apply(variables, hidden, targets))
        np.testing.assert_allclose(np.exp(log_probs).sum(1), 1, rtol=1e-4)
        np.testing.assert_allclose(scores, log_probs[np.arange(size), targets], atol=1e-3)
        np.testing.assert_allclose(loss, -scores.sum(), rtol=1e-4)


@pytest.mark.parametrize("format", FORMATS)
def test_any_words_and_finite_numbers_come_back_from_a_vector_file(format, tmp_path):
    for case, rng in enumerate(generators(100)):
        words, path = words_of(rng, rng.integers(1, 6)), tmp_path / f"{case}"
        bits = rng.integers(2**32, size=(len(words), rng.integers(2, 6)), dtype=np.uint32)
        vectors = np.nan_to_num(bits.view(np.float32))
        write_vectors(WordVectors(words, vectors), path, format)
        read = read_vectors(path)
        assert read.words == words and read.vectors.tobytes() == vectors.tobytes()


@pytest.mark.parametrize("smoothing", ["kneser_ney", "interpolation", "stupid_backoff"])
def test_any_ngram_model_scores_the_same_from_its_files(smoothing, tmp_path):
    for rng in generators(10):
        words = [EOS, UNK, *words_of(rng, rng.integers(1, 12))]
        train, test = (
            np.append(rng.integers(len(words), size=n), 0) for n in rng.integers(80, size=2)
        )
        model = estimate(train, len(words), int(rng.integers(1, 6)), smoothing, valid_ids=test)
        write_arpa(model, words, tmp_path / "model.arpa")
        read, read_words = read_arpa(tmp_path / "model.arpa")
        assert read_words == words
        np.testing.assert_allclose(read.score(test), model.score(test), atol=1e-4)
        store_ngrams(model, tmp_path / "stored")
        stored = stored_ngrams(tmp_path / "stored")
        np.testing.assert_array_equal(stored.score(test), model.score(test))
