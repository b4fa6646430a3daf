"""The files of a run folder, and of a sweep folder."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from seqjax import files
from seqjax.config import Settings, flatten, show, validate
from seqjax.errors import InputError
from seqjax.goals import cost
from seqjax.schema import Config

FORMAT_VERSION = 1
BPE_FILE, WORDPIECE_FILE, VOCABULARY_FILE = "bpe.model", "tokenizer.json", "vocabulary.json"
SOURCE_FOLDER, TASK_FILE = "source_side", "task.json"

Weights = dict[tuple[str, ...], Any]
"""Stored parameters, by their paths."""


@dataclasses.dataclass(frozen=True)
class SizeRecord:
    """The content of sizes.json: which device-dependent values a run or a sweep uses.

    Attributes:
      uses_accelerator_defaults: False if it uses the experiment's own values.
      values: the device-dependent values in effect in the latest launch.
      accelerator_defaults: the experiment's declaration, including keys that the user set.
      fallback_reason: why an accelerator used the experiment's own values, if it did.
    """

    uses_accelerator_defaults: bool = False
    values: Settings = dataclasses.field(default_factory=dict)
    accelerator_defaults: Settings = dataclasses.field(default_factory=dict)
    fallback_reason: str | None = None

    def describe(self) -> str:
        """Returns a line for the log and the report."""
        device_type = "Accelerator" if self.uses_accelerator_defaults else "CPU"
        pairs = ", ".join(f"{key}={show(value)}" for key, value in self.values.items())
        text = f"{device_type} defaults: {pairs}"
        if self.fallback_reason:
            text += f". The accelerator defaults are not usable: {self.fallback_reason}"
        return text


class Folder:
    """A folder that seqjax owns. The file called `MANIFEST` marks it, and is written first."""

    MANIFEST: str
    KIND: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self.sizes_file = path / "sizes.json"

    def exists(self) -> bool:
        return (self.path / self.MANIFEST).is_file()

    def manifest(self) -> dict[str, Any]:
        """The manifest, without its format version."""
        if not self.exists():
            inner = min(self.path.glob(f"*/{self.MANIFEST}"), default=None)
            hint = f"name one in it, such as {inner.parent}" if inner else f"no {self.MANIFEST}"
            raise InputError(f"{self.path} is not a {self.KIND} folder: {hint}")
        manifest = self._read(self.MANIFEST)
        version = manifest.pop("format_version", None) if isinstance(manifest, dict) else None
        if version != FORMAT_VERSION:
            writer = "another program" if version is None else "a newer seqjax"
            raise InputError(f"{self.path / self.MANIFEST} was written by {writer}")
        return manifest

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        files.write_json(self.path / self.MANIFEST, {"format_version": FORMAT_VERSION, **manifest})

    def read_size_record(self) -> SizeRecord | None:
        """Returns None if the experiment declared no accelerator defaults."""
        if (stored := self._read(self.sizes_file.name)) is None:
            return None
        try:
            settings = {key: flatten(stored[key]) for key in ("values", "accelerator_defaults")}
            return SizeRecord(**(stored | settings))
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{self.sizes_file} is corrupt or was not written by seqjax") from None

    def write_size_record(self, record: SizeRecord | None) -> None:
        """Stores a changed record. Precedes the manifest, so that no manifest is without it."""
        stored = self.read_size_record()
        if record == stored or (self.exists() and not (record and stored)):
            return
        with self.locked():
            if record:
                files.write_json(self.sizes_file, dataclasses.asdict(record))
            else:  # Left by a launch that stopped before it wrote a manifest.
                self.sizes_file.unlink()

    def check_vacant(self) -> None:
        """Refuses a folder that is not ours, but holds a name that we would write."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder")
        if not self.exists():
            for name in (name for name in _RESERVED if (self.path / name).exists()):
                held = {"config.json": "a single run", "sweep.json": "a sweep"}.get(name, name)
                raise InputError(f"{self.path} already holds {held}; choose another --workdir")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other launches out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by another launch") from None
        with lock:
            yield

    def _read(self, name: str) -> Any:
        """A JSON file's value, or None if there is no such file."""
        try:
            return files.read_json(self.path / name)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputError(f"{self.path / name} is damaged: {error}") from None


_RESERVED = (
    *("config.json", "sweep.json", "provenance.json", "result.json", "metrics.jsonl"),
    *("vocabulary.json", "word_paths.json", "checkpoints", "report.html", "results.csv"),
    *("gradients.json", "vectors.npz", "ngrams", BPE_FILE, WORDPIECE_FILE, SOURCE_FOLDER),
    *(TASK_FILE, "exhibits.json", "hmm.npz", "translations.txt"),
    *("custom_model.py", "custom_head.py"),
)


class RunFolder(Folder):
    """One run. It is enough by itself to load the model, and can be moved."""

    MANIFEST, KIND = "config.json", "run"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.checkpoints = path / "checkpoints"
        self.events = path / "tensorboard"
        self.ngrams = path / "ngrams"
        self.exhibits_file = path / "exhibits.json"
        self.hmm_file = path / "hmm.npz"
        self.translations_file = path / "translations.txt"
        self.metrics_file = path / "metrics.jsonl"
        self.provenance_file = path / "provenance.json"
        self.result_file = path / "result.json"
        self.vectors_file = path / "vectors.npz"
        self.vocabulary_file = path / VOCABULARY_FILE
        self.word_paths_file = path / "word_paths.json"

    def config(self) -> Config:
        return validate(flatten(self.manifest()))

    def write_config(self, config: Config) -> None:
        self.write_manifest(dataclasses.asdict(config))

    def provenance(self) -> dict[str, Any] | None:
        return self._read(self.provenance_file.name)

    def result(self) -> dict[str, Any] | None:
        """None until the run has finished or diverged."""
        return self._read(self.result_file.name)

    def checksums(self) -> dict[str, str]:
        """Those of the files that say how to read inputs."""
        names = (VOCABULARY_FILE, BPE_FILE, WORDPIECE_FILE, TASK_FILE)
        paths = (side + name for side in ("", f"{SOURCE_FOLDER}/") for name in names)
        return {
            name: files.checksum(self.path / name) for name in paths if (self.path / name).exists()
        }

    def changed_files(self) -> list[str]:
        """Those of them that are not as the run wrote them."""
        now, written = self.checksums(), (self.provenance() or {}).get("checksums", {})
        return [name for name in written if now.get(name) != written[name]]

    def check_files(self) -> None:
        for name in self.changed_files():
            raise self.damaged(self.path / name)

    def damaged(self, path: Path) -> InputError:
        return InputError(
            f"{path} is damaged or missing; remove the run's result.json, and launch it again"
        )

    def task(self) -> dict[str, Any]:
        """What a model needs to know of its data, besides the vocabulary."""
        return self._read(TASK_FILE) or {}

    def exhibits(self) -> dict[str, Any]:
        """What a finished run has for its report to show, such as samples."""
        return self._read(self.exhibits_file.name) or {}

    def word_paths(self) -> tuple[tuple[str, ...], ...] | None:
        paths = self._read(self.word_paths_file.name)
        return paths and tuple(map(tuple, paths))

    def metrics(self) -> list[dict[str, Any]]:
        """The rows of the log. A line that a kill or a power cut has spoilt is not one."""
        content, rows = self.metrics_file.read_bytes() if self.metrics_file.exists() else b"", []
        for line in content.split(b"\n")[:-1]:
            with contextlib.suppress(ValueError):
                rows.append(json.loads(line))
        return rows

    def validation_costs(self) -> list[float]:
        config = self.config()
        return [cost(config, row) for row in self.metrics() if "valid/loss" in row]

    def latest_step(self) -> int:
        """The step of the newest checkpoint, or 0."""
        names = (path.name for path in self.checkpoints.glob("*"))
        return max((int(name) for name in names if name.isdigit()), default=0)


class SweepFolder(Folder):
    """A run folder for each point. The manifest lists the points of the latest launch."""

    MANIFEST, KIND = "sweep.json", "sweep"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.results_file = path / "results.csv"
        self.gradients_file = path / "gradients.json"

    def point(self, name: str) -> RunFolder:
        return RunFolder(self.path / name)

    def gradients(self) -> dict[str, Any] | None:
        return self._read(self.gradients_file.name)
