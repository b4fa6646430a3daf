"""What a run needs of its data, whatever kind that is."""

from pathlib import Path
from typing import Any, Protocol


class Dataset(Protocol):
    @property
    def key(self) -> str:
        """A hash of the content and the settings."""

    def store(self, folder: Path) -> None:
        """Writes all that is needed to read new inputs in the same way."""

    def describe(self) -> dict[str, Any]:
        """Its part of provenance.json."""
