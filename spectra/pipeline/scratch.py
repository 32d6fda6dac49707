"""Keeping preprocessed blocks between passes: in memory if they fit, and otherwise on scratch disk."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from operator import methodcaller
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np

import spectra
from spectra.core import tasks
from spectra.core.arrays import EVERYTHING, Selection
from spectra.core.block import Block
from spectra.core.blocks import Blocks, Step, through
from spectra.core.errors import DataError, UsageError
from spectra.core.memory import Budget
from spectra.core.moments import Moments
from spectra.io.combine.samples import Dataset

WORKER_SHARE = 0.45  # of a remote worker's memory; Dask starts to spill at 0.6
CHANGES = {
    "version": "another release wrote the blocks on scratch",
    "inputs": "the inputs have changed",
    "recipe": "the recipe has changed",
    "blocks": "the memory limit or the number of workers has changed the block size",
}


@dataclass(frozen=True)
class Held:
    """A part in memory."""

    block: Block
    statistics: Moments

    @classmethod
    def of(cls, block: Block) -> "Held":
        return cls(block.having(values=np.ascontiguousarray(block.values), cells={}), Moments.of(block))

    def rows(self, selection: Selection) -> Block:
        return self.block.rows(selection)

    def moments(self) -> Moments:
        return self.statistics

    def __sizeof__(self) -> int:
        """What tells Dask to send a task to its block, and not the block to the task."""
        return self.block.values.nbytes


@dataclass(frozen=True)
class Spilled:
    """A part on disk, made by whoever first finds it missing. A lost worker or killed run costs only what it held."""

    source: Dataset
    steps: tuple[Step, ...]
    template: Block
    path: Path

    def rows(self, selection: Selection) -> Block:
        self._ensure()
        with np.load(self.path.with_suffix(".npz")) as saved:
            added = {key[1:]: saved[key] for key in saved if key.startswith("+")}
            coords = {
                name: values.astype(object) if values.dtype.kind == "U" else values for name, values in added.items()
            }
            reference = saved["reference"]
        values = np.asarray(np.load(self.path, mmap_mode="r"))
        return self.template.having(
            values=values, coords={**self.source.labels.coords, **coords}, reference=reference
        ).rows(selection)

    def moments(self) -> Moments:
        self._ensure()
        with np.load(self.path.with_suffix(".npz")) as saved:
            return Moments(**{key: saved[key][()] for key in Moments.__dataclass_fields__})

    def _ensure(self) -> None:
        if self.path.exists():
            return
        raw = self.source.rows(EVERYTHING)
        held = Held.of(through(self.steps, raw))
        added = {name: values for name, values in held.block.coords.items() if values is not raw.coords.get(name)}
        extras: dict[str, Any] = {
            f"+{name}": values.astype(str) if values.dtype == object else values for name, values in added.items()
        }
        temporary = self.path.with_suffix(f".{token_hex(4)}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with temporary.open("wb") as file:
                np.savez(file, reference=held.block.reference, **extras, **asdict(held.statistics))
            temporary.replace(self.path.with_suffix(".npz"))
            with temporary.open("wb") as file:
                np.save(file, held.block.values)
            temporary.replace(self.path)  # last, so that its presence means that both are whole
        except OSError as error:
            raise DataError(
                f"{self.path.parent}: scratch cannot be written ({error.strerror or error}). Make room, "
                "or pass --scratch."
            ) from None


class Keeper:
    """Decides where a run's blocks stay. Use it as a context, which clears scratch unless the run is interrupted."""

    def __init__(
        self, dataset: Dataset, budget: Budget, output: Path | None, folder: Path | None, resume: bool
    ) -> None:
        self.dataset, self.budget, self.output, self.parent, self.resume = dataset, budget, output, folder, resume
        self.recipe = ""
        self.folder: Path | None = None
        self._lock: Any = None

    def __call__(self, data: Blocks) -> tuple[Blocks, Moments]:
        if not data.steps and data.source is not None:
            return data, data.total(Moments.of)
        template = data.take(np.arange(1)).having(cells={})
        size = len(data) * template.values[0].nbytes
        if data.source is not None or (self._fits(size, len(data)) and not self.resume):
            parts = tasks.persist(tasks.defer(data.task(Held.of), data.parts))
        else:
            folder = self._open(data, size)
            parts = [
                Spilled(part, data.steps, template, folder / f"{place}.npy") for place, part in enumerate(data.parts)
            ]
        kept = replace(data, parts=parts, steps=(), source=None, width=len(template.axis))
        return kept, tasks.total(methodcaller("moments"), parts)

    def _fits(self, size: int, samples: int) -> bool:
        if (client := tasks.active_client()) and self.budget.limit is None:
            limits = client.run(_worker_memory).values()
            if all(limits):
                return size < WORKER_SHARE * sum(limits)
        return self.budget.holds(size, samples)

    def _open(self, data: Blocks, size: int) -> Path:
        import locket

        folder = self._place()
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock = locket.lock_file(folder / "lock", timeout=0)
            lock.acquire()
        except locket.LockError:
            raise UsageError(f"Another run is writing {self.output}. Wait for it, or name another output.") from None
        except OSError as error:
            raise DataError(
                f"{folder}: scratch cannot be made ({error.strerror}). Pass --scratch with another folder."
            ) from None
        self.folder, self._lock = folder, lock
        manifest = {
            "version": spectra.__version__,
            "inputs": _digest([_stamp(path) for path in self.dataset.paths]),
            "recipe": _digest(
                [self.recipe, sha256(data.reference.tobytes()).hexdigest(), _labels_digest(self.dataset)]
            ),
            "blocks": _digest(data.bounds.tolist()),
        }
        earlier = {}
        with suppress(OSError, ValueError):
            earlier = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        changed = [reason for key, reason in CHANGES.items() if earlier.get(key) != manifest[key]]
        # A fresh start gets a new name, so that a worker's own disk can never serve stale blocks.
        blocks = folder / (Path(earlier["folder"]).name if self.resume and not changed else token_hex(8))
        for stale in folder.iterdir():
            if stale.is_dir() and stale != blocks:
                shutil.rmtree(stale)
        done = list(blocks.glob("*.npy"))
        if self.resume:
            reason = changed[0] if earlier and changed else "there are no blocks on scratch"
            self.dataset.notes.append(
                f"Started afresh: {reason}."
                if changed
                else f"Resumed with {len(done)} of {len(data.parts)} blocks from scratch."
            )
        needed, free = size - sum(file.stat().st_size for file in done), shutil.disk_usage(folder).free
        if 1.02 * needed > free:
            raise DataError(
                f"{folder}: scratch needs {needed / 1e9:.2g} GB, but {free / 1e9:.2g} GB is free. Make room, "
                "or pass --scratch."
            )
        (folder / "manifest.json").write_text(json.dumps(manifest | {"folder": blocks.name}), encoding="utf-8")
        return blocks

    def _place(self) -> Path:
        """Beside the output, which a cluster's workers usually share, unless that is a RAM disk."""
        key = _digest(str(self.output.resolve()))[:8] if self.output else token_hex(4)
        name = f".{self.output.name if self.output else 'spectra'}.{key}.scratch"
        if self.parent:
            return self.parent.resolve() / name
        from platformdirs import user_cache_path

        for parent in [*([self.output.resolve().parent] if self.output else []), user_cache_path("spectra")]:
            if not _is_in_memory(parent):
                return parent / name
        raise UsageError("The data do not fit in memory, and no scratch disk was found. Pass --scratch with a folder.")

    def __enter__(self) -> "Keeper":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.folder is None:
            return
        self._lock.release()
        if kind is KeyboardInterrupt and self.output:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        if client := tasks.active_client():
            with suppress(OSError):
                client.run(shutil.rmtree, self.folder, ignore_errors=True, on_error="ignore")


def _worker_memory(dask_worker: Any) -> int | None:
    return dask_worker.memory_manager.memory_limit


def _is_in_memory(path: Path) -> bool:
    import psutil

    mounts = [disk for disk in psutil.disk_partitions(all=True) if path.is_relative_to(disk.mountpoint)]
    return bool(mounts) and max(reversed(mounts), key=lambda disk: len(disk.mountpoint)).fstype in ("tmpfs", "ramfs")


def _stamp(path: str) -> list[Any]:
    files = sorted(map(str, Path(path).rglob("*"))) if os.path.isdir(path) else [path]
    return [path, *((found.st_size, found.st_mtime_ns) for found in map(os.stat, files))]


def _labels_digest(dataset: Dataset) -> str:
    """Stages may divide by a column of the sample sheet."""
    numbers = [values.tobytes() for values in dataset.labels.coords.values() if values.dtype != object]
    return sha256(b"".join(numbers)).hexdigest()


def _digest(value: Any) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
