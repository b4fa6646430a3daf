import collections
import itertools
import lzma
import math

import numpy as np
import pytest

from seqjax import threads
from seqjax.errors import InputError
from seqjax.models.ngram import SMOOTHINGS, NGramModel, counting, estimate
from seqjax.models.ngram.listed import Listing, from_listings

V = 40
NORMALISED = [name for name in SMOOTHINGS if name != "stupid_backoff"]


def text(seed, size, num_words=V):
    """Zipf words and some blank lines. The last word of the vocabulary never comes."""
    weights = 1 / np.arange(1, num_words) ** 1.5
    weights[0] = 0.2
    return np.random.default_rng(seed).choice(num_words - 1, size, p=weights / weights.sum())


TRAIN, VALID = np.append(text(0, 1500), 0), np.append(text(1, 300), V - 1)


def events(ids, order):
    """Each token with its context."""
    line = ("<s>",)
    for word in ids.tolist():
        yield line[max(0, len(line) - order + 1) :], word
        line = (*line, word) if word else ("<s>",)


def followers(ids, order):
    counts = collections.defaultdict(collections.Counter)
    for context, word in events(ids, order):
        for start in range(len(context) + 1):
            counts[context[start:]][word] += 1
    return counts


def kneser_ney(order):
    raw, counts = followers(TRAIN, order), collections.defaultdict(collections.Counter)
    for context, words in raw.items():
        if len(context) == order - 1 or context[:1] == ("<s>",):
            counts[context] = words
        if context:
            counts[context[1:]].update(words.keys())
    discounts = []
    for n in range(order):
        t = collections.Counter(c for h in counts if len(h) == n for c in counts[h].values())
        found = [
            k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] if t[1] and t[k] else 0
            for k in (1, 2, 3)
        ]
        discounts.append([0, *found] if min(found) > 0 else [0, 0.5, 1, 1.5])

    def p(context, word):
        lower, words = p(context[1:], word) if context else 1 / V, counts[context]
        taken = {w: discounts[len(context)][min(c, 3)] for w, c in words.items()}
        kept = words[word] - taken.get(word, 0)
        return (kept + sum(taken.values()) * lower) / words.total() if words else lower

    return p


def interpolated(weights):
    counts = followers(TRAIN, len(weights))

    def p(context, word):
        lower, words = p(context[1:], word) if context else 1 / V, counts[context]
        weight = weights[len(context)]
        return weight * words[word] / words.total() + (1 - weight) * lower if words else lower

    return p


def definition(model, smoothing):
    order, counts = model.order, followers(TRAIN, model.order)
    if smoothing == "kneser_ney":
        return kneser_ney(order)
    if smoothing == "interpolation":
        return interpolated([model.figures[f"weight/{n + 1}gram"] for n in range(order)])
    if smoothing == "add_k":
        return lambda h, word: (counts[h][word] + 0.1) / (counts[h].total() + 0.1 * V)
    counts[()].update(set(range(V)) - set(counts[()]))

    def stupid(context, word):
        words = counts[context[max(0, context.count("<s>") - 1) :]]
        return words[word] / words.total() if words[word] else 0.4 * stupid(context[1:], word)

    return lambda h, word: stupid(("<s>",) * (order - 1 - len(h)) + h, word)


def fit(order, smoothing="kneser_ney"):
    return estimate(TRAIN, V, order, smoothing, add_k=0.1, valid_ids=VALID)


def windows(ids, width):
    padded = np.append(np.zeros(width, int), ids)
    return np.lib.stride_tricks.sliding_window_view(padded, width)[:-1]


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_scores_follow_the_definition(smoothing, order, monkeypatch):
    monkeypatch.setattr(threads, "BLOCK", 100)
    model = fit(order, smoothing)
    p = definition(model, smoothing)
    expected = np.log([p(*event) for event in events(VALID, order)])
    np.testing.assert_allclose(model.score(VALID), expected, atol=1e-5)
    whole = model.log_probs(windows(VALID, order - 1))
    np.testing.assert_allclose(whole[np.arange(len(VALID)), VALID], expected, atol=1e-5)
    assert model.normalised == (smoothing in NORMALISED)


@pytest.mark.parametrize("smoothing", NORMALISED)
@pytest.mark.parametrize("ids", [TRAIN, [0], [2], [0, 0, 0], [2, 3, 0] * 9, [2] * 50])
def test_every_distribution_sums_to_one(smoothing, ids):
    model = estimate(np.array(ids), V, 4, smoothing, valid_ids=np.array(ids[:200]))
    contexts = np.array(list(itertools.product([0, 1, 2, 3, 20, V - 1], repeat=3)))
    log_probs = model.log_probs(contexts)
    assert np.isfinite(log_probs).all()
    np.testing.assert_allclose(np.exp(log_probs).sum(axis=1), 1, atol=1e-5)
    drawn, log_q = model.sample(contexts, 3, np.random.default_rng(0))
    np.testing.assert_allclose(log_q, np.take_along_axis(log_probs, drawn, 1))


def test_a_tiny_corpus_says_what_was_done():
    model = estimate(np.array([2, 3, 0]), 4, 5)
    assert "discounts cannot be estimated for order 1" in model.notes[0]
    assert model.notes[-1] == "No line is long enough to hold a 5-gram."
    assert model.figures["discount/2gram/3+"] == 1.5
    assert [model.figures[f"ngrams/{n}"] for n in range(1, 6)] == [4, 3, 2, 1, 0]


def test_interpolation_weights_maximise_the_validation_likelihood():
    def likelihood(weights):
        p = interpolated(weights)
        return sum(math.log(p(*event)) for event in events(VALID, 3))

    best = np.array(list(fit(3, "interpolation").fitted.values()))
    for step in np.concatenate([np.eye(3), -np.eye(3)]):
        assert likelihood(np.clip(best + 0.02 * step, 0, 0.9999)) < likelihood(best) + 0.01


def test_large_ids_and_keys_too_wide_to_pack_change_nothing(monkeypatch):
    expected = fit(12, "stupid_backoff").score(TRAIN)
    monkeypatch.setattr(counting, "_SORT_BITS", 30)
    ids = TRAIN * 25_000
    scores = estimate(ids, 10**6, 12, "stupid_backoff").score(ids)
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def katz():
    """After word 2, word 1 is less likely than backing off would make it."""
    words = Listing(np.arange(3)[:, None], np.log([0.2, 0.5, 0.3]), np.log([1, 1, 1.8]))
    return from_listings([words, Listing(np.array([[2, 1]]), np.log([0.1]), np.zeros(1))])


@pytest.mark.parametrize("make", [lambda: fit(1), lambda: fit(4), lambda: fit(3, "add_k"), katz])
def test_samples_follow_the_model(make):
    model, draws = make(), 20_000
    contexts = np.array([[0, 0, 0], [1, 1, 1], [1, 0, 2], [2, 1, 2], [1, 1, model.num_words - 1]])
    ids, log_q = model.sample(contexts, draws, np.random.default_rng(0))
    log_probs = model.log_probs(contexts)
    np.testing.assert_allclose(log_q, np.take_along_axis(log_probs, ids, 1))
    counts = np.array([np.bincount(row, minlength=model.num_words) for row in ids])
    expected = draws * np.exp(log_probs)
    assert np.all(np.abs(counts - expected) < 4.5 * np.sqrt(expected) + 1)


def test_mapped_arrays_restore_the_model(tmp_path):
    model = fit(3, "stupid_backoff")
    for name, array in model.to_arrays().items():
        np.save(tmp_path / name, array)
    again = NGramModel.from_arrays({p.stem: np.load(p, mmap_mode="r") for p in tmp_path.iterdir()})
    np.testing.assert_array_equal(again.score(VALID), model.score(VALID))
    np.testing.assert_equal(again.zipf, model.zipf)
    assert (again.normalised, again.notes, again.figures) == (False, model.notes, model.figures)


def test_zipf_curves_give_the_count_at_each_rank():
    counts, curves = followers(TRAIN, 3), fit(1).zipf
    assert len(curves) == 3
    for n, curve in enumerate(curves):
        ranked = np.sort([c for h in counts if len(h) == n for c in counts[h].values()])[::-1]
        assert (curve[0, 0], curve[-1, 0]) == (1, len(ranked))
        np.testing.assert_array_equal(curve[:, 1], ranked[curve[:, 0] - 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(0), "at least 1"),
        (lambda: fit(2, "katz"), "no smoothing"),
        (lambda: estimate(TRAIN[:0], V, 2), "tokens, not 0"),
        (lambda: estimate(TRAIN, 5, 2), "do not fit 5 words"),
        (lambda: estimate(TRAIN, V, 2, "add_k", add_k=0), "above 0"),
        (lambda: estimate(TRAIN, V, 2, "interpolation"), "validation text"),
        (lambda: fit(2).score(np.array([V])), "do not fit"),
        (lambda: fit(2, "stupid_backoff").sample(np.array([[0]]), 1, None), "sum to 1"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_penn_treebank_perplexities_are_kenlms(real_data):
    numbers = {"<eos>": 0, "<unk>": 1}

    def read(split):
        with lzma.open(real_data / "ptb" / f"ptb.{split}.txt.xz", "rt") as file:
            words = file.read().replace("\n", " <eos> ").split()
        return np.array([numbers.setdefault(word, len(numbers)) for word in words])

    train, test = read("train"), read("test")
    for order, expected in (3, 148.28), (5, 141.19):
        scores = estimate(train, len(numbers), order).score(test)
        assert math.exp(-scores.mean()) == pytest.approx(expected, rel=1e-4)
