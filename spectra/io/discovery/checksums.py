"""What a results file records of each input, to tell it from any other."""

import os
from hashlib import sha256
from pathlib import Path

import numpy as np

WHOLE_CHECKSUM_BYTES = 2**25
PIECE_BYTES = 2**16


def checksum_of_bytes(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()


def checksum_of_path(path: str) -> str:
    """A checksum; of a large file only 64 spread pieces, since reading it twice would double the cost of a run."""
    if os.path.isdir(path):
        files = sorted(file for file in Path(path).rglob("*") if file.is_file())
        listing = "".join(f"{file.relative_to(path).as_posix()} {file.stat().st_size}\n" for file in files)
        pieces = [checksum_of_path(str(file)) for file in files[:: max(len(files) // 8, 1)]]
        return "sampled-" + checksum_of_bytes("".join([listing, *pieces]).encode())
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        if size <= WHOLE_CHECKSUM_BYTES:
            return checksum_of_bytes(file.read())
        digest = sha256(str(size).encode())
        for start in np.linspace(0, size - PIECE_BYTES, 64).astype(int):
            file.seek(start)
            digest.update(file.read(PIECE_BYTES))
    return "sampled-sha256:" + digest.hexdigest()
