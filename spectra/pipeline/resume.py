"""A run's scratch: beside its output, locked against a second run, and found again by `--resume`."""

import json
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import Any

import locket

import spectra
from spectra.core.errors import UnwritableError, UsageError
from spectra.core.graphs import Cost
from spectra.core.spill import writing_to
from spectra.core.store import Store
from spectra.io.combine.measurements import Measurements
from spectra.pipeline.job import Job

CHANGES = {
    "version": "another release wrote the chunks on scratch",
    "inputs": "the inputs have changed",
    "recipe": "the recipe has changed",
    "chunks": "the memory limit or the number of workers has changed the chunk size",
}


class Scratch(Store):
    """Scratch is cleared when the run ends, unless it is `resumable` and was interrupted or could not write."""

    def __init__(self, job: Job, measurements: Measurements, *, resumable: bool = False) -> None:
        super().__init__(job.budget, job.scratch, Cost.LOW)
        self.job, self.measurements = job, measurements
        self.recipe = job.recipe.dump(job.recipe.preprocess or [], job.recipe.pca)
        self.attempt, self.resumable = token_hex(8), resumable and bool(job.output)

    def must_spill(self, name: str) -> bool:
        return self.job.resume and bool(name)

    def subfolder(self, name: str, sizes: tuple[int, ...]) -> Path:
        if self.folder is None:
            self._open(name, sizes)
        assert self.folder
        return self.folder / f"{self.attempt}-{name or token_hex(4)}"

    def note_if_unused(self) -> None:
        if self.job.resume and self.folder is None:
            self.measurements.notes.append("Started afresh: this input is small enough to need no scratch.")

    def __exit__(self, *failure: object) -> None:
        error = failure[1]
        if self.folder:
            self.lock.release()
        if self.folder and self.resumable and isinstance(error, UnwritableError):
            raise UnwritableError(f"{error} The work so far is in {self.folder}, for --resume.") from None
        if not isinstance(error, KeyboardInterrupt) or not self.resumable:
            super().__exit__()
        if isinstance(error, Exception):
            self.job.require_unchanged()  # which may be its cause

    def _open(self, name: str, sizes: tuple[int, ...]) -> None:
        output = self.job.output and self.job.output.resolve()
        title = f".{output.name}.{_digest(str(output))[:8]}" if output else f".spectra.{self.attempt}"
        beside = output and output.parent  # which a cluster's workers usually share
        folder = self.make_folder(f"{title}.scratch", beside)
        self.lock = locket.lock_file(folder / "lock", timeout=0)
        try:
            self.lock.acquire()
        except locket.LockError:
            raise UsageError(
                f"Another run is writing {self.job.output}. Wait for it, or name another output."
            ) from None
        self.folder, manifest, earlier = folder, self._manifest(sizes), {}
        with suppress(OSError, ValueError):
            earlier = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        changed = [reason for key, reason in CHANGES.items() if earlier.get(key) != manifest[key]]
        if self.job.resume and changed:
            reason = changed[0] if earlier else "there are no chunks on scratch"
            self.measurements.notes.append(f"Started afresh: {reason}.")
        elif self.job.resume:
            self.attempt = Path(earlier["attempt"]).name
            done = len(list(folder.glob(f"{self.attempt}-{name}/*.npz")))
            self.measurements.notes.append(f"Resumed with {done} of {len(sizes)} chunks from scratch.")
        for stale in folder.iterdir():
            if stale.is_dir() and not stale.name.startswith(self.attempt):
                shutil.rmtree(stale)
        with writing_to(folder):
            (folder / "manifest.json").write_text(json.dumps(manifest | {"attempt": self.attempt}), encoding="utf-8")

    def _manifest(self, sizes: tuple[int, ...]) -> dict[str, str]:
        inputs = self.job.stamps if self.job.given is None else self.attempt
        parts = {"inputs": inputs, "recipe": self.recipe, "chunks": sizes}
        return {"version": spectra.__version__} | {key: _digest(part) for key, part in parts.items()}


def _digest(value: Any) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
