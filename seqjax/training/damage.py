"""Telling sound checkpoints from damaged ones."""

import itertools
import logging
from pathlib import Path

from seqjax import files
from seqjax.training.progress import Progress

log = logging.getLogger(__name__)


def set_damaged_aside(folder: Path) -> None:
    """Moves each damaged checkpoint to `checkpoints-damaged/`. The caller holds the run's lock."""
    for step in saved_steps(folder):
        if not is_sound(path := folder / str(step)):
            aside = folder.with_name(f"{folder.name}-damaged")
            aside.mkdir(exist_ok=True)
            places = (aside / (f"{step}" + f"-{n}" * (n > 1)) for n in itertools.count(1))
            place = path.rename(next(place for place in places if not place.exists()))
            log.warning("Warning: %s is damaged, and is not used; it is now %s", path, place)
        elif not files.is_sealed(path):  # A kill came between the save and its checksums.
            files.seal(path)


def saved_steps(folder: Path) -> list[int]:
    """The newest first."""
    return sorted((int(p.name) for p in folder.glob("*") if p.name.isdigit()), reverse=True)


def is_sound(path: Path, skip: tuple[str, ...] = ()) -> bool:
    """One without checksums, as after a kill or from seqjax 0.1.0, is sound if it can be read."""
    if (intact := files.is_intact(path, skip)) is not None:
        return intact
    import tensorstore

    try:
        Progress(**files.read_json(path / "progress/metadata"))
        items = files.read_json(path / "_CHECKPOINT_METADATA")["item_handlers"]
        for item in (path / name for name in items if name not in ("progress", *skip)):
            files.read_json(item / "_METADATA")
            # A failed restore prints tracebacks from Orbax's threads, so the store is read bare.
            base = {"driver": "file", "path": f"{item.resolve()}/"}
            store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result()
            if not sum(len(store[key]) for key in store.list().result()):
                return False
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False
    return True
