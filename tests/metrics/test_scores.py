import itertools

import numpy as np
import pytest
import sacrebleu

from seqjax.metrics.labels import confusion, label_scores, span_scores, spans
from seqjax.metrics.translation import translation_scores
from seqjax.models.hmm import viterbi


def test_binary_scores_follow_their_definitions():
    true, predicted = np.array([1, 1, 1, 0, 0, 0, 0, 1]), np.array([1, 0, 1, 0, 1, 1, 0, 1])
    scores = label_scores(confusion(true, predicted, 2))
    assert (scores["accuracy"], scores["f1"]) == (5 / 8, 2 * 3 / (4 + 5))
    assert scores["macro_f1"] == pytest.approx((6 / 9 + 4 / 7) / 2)
    assert scores["matthews"] == pytest.approx(np.corrcoef(true, predicted)[0, 1])
    assert label_scores(confusion(true, 0 * true, 2))["matthews"] == 0


def test_spans_follow_conll():
    assert spans(["I-A", "I-A", "B-A", "I-B", "O", "B-A"]) == {
        (0, 2, "A"),
        (2, 3, "A"),
        (3, 4, "B"),
        (5, 6, "A"),
    }
    assert spans(["B-A", "E-A", "S-A", "I-A"]) == {(0, 2, "A"), (2, 3, "A"), (3, 4, "A")}
    scores = span_scores([["B-A", "I-A"], ["I-A", "B-B"]], [["B-A", "O"], ["B-A", "O"]])
    assert scores == {"f1": 2 / 5, "precision": 1 / 2, "recall": 1 / 3, "spans": 3}


def test_bleu_is_sacrebleus_corpus_score():
    outputs, references = ["The cat sat on a mat.", "A dog"], ["the cat sat on the mat.", "a dog"]
    scores = translation_scores(outputs, references, lowercase=True)
    assert scores["bleu"] == sacrebleu.corpus_bleu(outputs, [references], lowercase=True).score
    assert scores["bleu"] > translation_scores(outputs, references, lowercase=False)["bleu"] > 0
    assert "nrefs:1|case:lc" in scores["bleu_signature"] and scores["accuracy"] == 0.5


def test_viterbi_finds_the_likeliest_path():
    rng = np.random.default_rng(0)
    transitions, emissions = rng.normal(size=(4, 4)), rng.normal(size=(20, 4, 3))
    for path, own in zip(viterbi(transitions, emissions), emissions, strict=True):

        def score(tags, own=own):
            return transitions[(3, *tags), (*tags, 3)].sum() + own[range(4), tags].sum()

        assert tuple(path) == max(itertools.product(range(3), repeat=4), key=score)
