"""vectors.npz: a finished run's word vectors with their n-grams, which NumPy alone can read."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from seqjax import files
from seqjax.data.vocabulary import FIRST_WORD, Vocabulary
from seqjax.errors import InputError
from seqjax.folder import RunFolder
from seqjax.vectors.space import WordVectors
from seqjax.vectors.subwords import Subwords


def store_vectors(vectors: WordVectors, path: Path) -> None:
    """The words are left out: they are those of the run's vocabulary."""
    arrays: dict[str, Any] = vars(vectors.subwords) if vectors.subwords else {}
    with files.replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, vectors=vectors.vectors, **arrays)


def stored_vectors(folder: RunFolder, subwords: bool = True) -> WordVectors:
    """What `store_vectors` wrote."""
    try:
        with np.load(folder.vectors_file) as file:
            read = {name: file[name] for name in (file if subwords else ["vectors"])}
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise InputError(
            f"{folder.vectors_file} is damaged ({error}); remove it to use the checkpoint"
        ) from None
    arrays = {name: x if x.ndim else x.item() for name, x in read.items()}
    words = Vocabulary.load(folder.vocabulary_file).words[FIRST_WORD:]
    return WordVectors(words, arrays.pop("vectors"), Subwords(**arrays) if arrays else None)
