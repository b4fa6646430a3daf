"""A run's n-gram model, as a folder of NumPy files that are mapped and not read."""

import shutil
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from seqjax import files
from seqjax.errors import InputError
from seqjax.models.ngram import NGramModel


def store_ngrams(model: NGramModel, folder: Path) -> None:
    """`about.npy` comes last, so a folder that has it is whole."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, array in sorted(model.to_arrays().items(), key=lambda item: item[0] == "about"):
        with files.replacing(folder / f"{name}.npy") as partial, partial.open("wb") as file:
            # np.save, given a real file, does not notice if the disk fills during its last block.
            array = np.ascontiguousarray(array)
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            file.write(array.reshape(-1).data)


def stored_ngrams(folder: Path) -> NGramModel:
    """What `store_ngrams` wrote."""
    try:
        return NGramModel.from_arrays({f.stem: np.load(f, "r") for f in folder.glob("*.npy")})
    except (KeyError, ValueError, EOFError):
        raise InputError(
            f"{folder} is missing or damaged; remove the run's result.json, and launch it again"
        ) from None
