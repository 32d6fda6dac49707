"""The rows below a header, as columns: numbers where every cell is a plain one, and otherwise the text as typed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io import scanner
from spectra.io.text import closed

PART_BYTES = 2**21
MOST_CELLS_PER_BYTE = 100


class Cut(NamedTuple):
    values: Array  # (column, row)
    words: list[str]  # the cells of the typed columns, row after row, and then ""
    kinds: Array
    fault: int


def read_columns(text: bytes, start: int, separator: str, mark: str, typed: Sequence[bool]) -> list[Array]:
    """The rows begin at `start`. Columns that are `typed` stay text whatever they hold."""
    data, is_text = closed(text), np.array(typed)
    breaks = (text.find(b"\n", at) for at in range(start + PART_BYTES, len(text), PART_BYTES))
    starts = sorted({start, *(at + 1 for at in breaks if at > 0)})
    parts = np.split(data, starts)[1:]
    cut = _cut(parts, separator, mark, is_text)
    if cut.fault != scanner.NONE and len(parts) > 1:  # perhaps a part ended within quotes
        parts = [data[start:]]
        cut = _cut(parts, separator, mark, is_text)
    if cut.fault != scanner.NONE:
        line = len(re.findall(rb"\r\n?|\n", text[: start + cut.fault])) + 1
        raise DataError(f"its rows do not line up, from line {line}. Look for a stray separator or quote")
    if (cut.kinds[~is_text] == scanner.TEXT).any():  # a column holds text further down
        is_text = cut.kinds == scanner.TEXT
        cut = _cut(parts, separator, mark, is_text)
    columns = list(cut.values)
    for place in np.flatnonzero(cut.kinds == scanner.WHOLE):
        columns[place] = cut.values[place].view(np.int64)
        columns[place][:] = cut.values[place].copy()  # in place, since fresh memory would cost more than the parsing
    for turn, place in enumerate(places := np.flatnonzero(is_text)):
        columns[place] = np.fromiter(map(str.strip, cut.words[turn :: len(places)]), object, cut.values.shape[1])
    return columns


def _cut(parts: Sequence[Array], separator: str, mark: str, typed: Array) -> Cut:
    firsts = np.cumsum([0, *map(scanner.count_lines, parts)]).tolist()
    if firsts[-1] * len(typed) > MOST_CELLS_PER_BYTE * sum(map(len, parts)) + PART_BYTES:
        raise DataError("nearly all its rows are far shorter than its widest. Look for stray separators")
    values = np.empty((len(typed), firsts[-1]))

    def split(number: int) -> tuple[int, bytes, Array, int]:
        part, first, last = parts[number], firsts[number], firsts[number + 1]
        kinds, words = typed * scanner.TEXT, np.empty(len(part) + (last - first) * len(typed) + 1, np.uint8)
        end, used, fault = scanner.split(part, ord(separator), ord(mark), typed, kinds, values, first, words)
        leaves_gap = end < last and len(parts) > 1  # after a line break within quotes
        return end, words[:used].tobytes(), kinds, max(fault, 0) if leaves_gap else fault

    ends, words, kinds, faults = zip(*map(split, range(len(parts))), strict=True)
    return Cut(values[:, : ends[-1]], b"".join(words).decode().split("\0"), np.max(kinds, axis=0), max(faults))
