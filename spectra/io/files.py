"""Writing a file so that it appears whole or not at all, and never in the place of an input or of results."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import h5py
import psutil

from spectra.core.errors import UnwritableError, UsageError


def is_results(path: str | Path) -> bool:
    with suppress(OSError), h5py.File(path, "r") as file:
        return "recipe" in file.attrs and "samples" in file
    return False


def is_among(path: Path, others: Iterable[str | Path | None]) -> bool:
    """Under any name, such as a link's."""
    if not path.exists():
        return False
    own = path.stat()
    for other in filter(None, others):
        with suppress(OSError):  # a pattern, or a file that is gone
            if os.path.samestat(own, os.stat(other)):
                return True
    return False


def input_spared(path: Path) -> UsageError:
    return UsageError(f"{path} is an input, and is never replaced. Name another output with -o.")


def require_writable(path: Path, force: bool, *, by_results: bool = False) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file to write.")
    if not by_results and is_results(path):
        raise UsageError(f"{path} holds results, which only other results replace. Name another output with -o.")
    if path.exists() and not force:
        raise UsageError(f"{path} exists. Pass --force to replace it, or name another file with -o.")


@contextmanager
def replacing(path: Path, force: bool, *, by_results: bool = False) -> Iterator[Path]:
    """A temporary name beside `path`, which becomes `path` only once the file is whole."""
    require_writable(path, force, by_results=by_results)
    temporary = path.with_name(f".{path.name}.{token_hex(4)}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_strays(path)
        yield temporary
        require_writable(path, force, by_results=by_results)  # another run may have finished meanwhile
        os.replace(temporary, path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise UnwritableError(
            f"{path}: it cannot be written ({cause}). Make room, close it, or choose another place."
        ) from None
    finally:
        if temporary.exists():
            temporary.unlink()


def _clear_strays(path: Path) -> None:
    """What killed runs left of this file."""
    for stray in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}*.part"):
        writer = stray.suffixes[-2][1:]
        if not (writer.isdigit() and psutil.pid_exists(int(writer))):
            stray.unlink(missing_ok=True)
