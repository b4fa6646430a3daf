"""Count-based language models, in NumPy: every smoothing gives the same trie."""

from seqjax.models.ngram.model import NGramModel
from seqjax.models.ngram.smoothing import SMOOTHINGS, estimate

__all__ = ["SMOOTHINGS", "NGramModel", "estimate"]
