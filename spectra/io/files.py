"""Writing a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from spectra.core.errors import DataError, UsageError


def require_writable(path: Path, force: bool) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not force:
        raise UsageError(f"{path} exists. Pass --force to replace it, or name another file with -o.")


@contextmanager
def replacing(path: Path, force: bool) -> Iterator[Path]:
    """A temporary name beside `path`, which becomes `path` only once the file is whole."""
    require_writable(path, force)
    temporary = path.with_name(f".{path.name}.{token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        require_writable(path, force)  # another run may have finished meanwhile
        os.replace(temporary, path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise DataError(
            f"{path}: it cannot be written ({cause}). Make room, close it, or choose another place."
        ) from None
    finally:
        if temporary.exists():
            temporary.unlink()
