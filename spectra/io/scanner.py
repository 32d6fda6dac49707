"""One pass from bytes to numbers: for a bare run of them, and for the rows of a table.

A text must end with a line break, so that looking ahead needs no test of bounds.
"""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel

POWERS = np.array([float(f"1e{power}") for power in range(309)])
LONGEST = 10**17  # further digits cannot change a float64
NEWLINE, RETURN, SPACE, TAB, COMMA, SEMICOLON, QUOTE, END_OF_FILE = b'\n\r \t,;"\x1a'
PLUS, MINUS, ZERO, LOWER_E, UPPER_E = b"+-0eE"
NONE = -1
WHOLE, FRACTIONAL, TEXT = range(3)  # what a column holds


@kernel
def scan(text: Array, mark: int, grouping: int, out: Array) -> tuple[int, bool, int, int]:
    """Return the count in `out`, whether all are int32, the values on each line (or 0), and a stray byte's place."""
    count = line_start = columns = i = 0
    whole = even = True
    while i < len(text):
        end, plain, _ = _digits(text, i, 0)
        if text[end] <= RETURN and i < end < i + 10:  # a plain count, as most numbers are
            out[count] = plain
            count, i = count + 1, end
        byte = text[i]
        if _ends_line(byte):
            if count > line_start:
                even &= columns == 0 or columns == count - line_start
                columns, line_start = count - line_start, count
            i += 1 + (i + 1 < len(text) and text[i + 1] == NEWLINE)
        elif not _is_digit(byte) and _separates(byte):
            i += 1
        else:
            end, value = _number(text, i, mark, grouping)
            if end == i or not _separates(text[end]):
                return count, whole, 0, i
            whole &= value == np.floor(value) and abs(value) < 2**31
            out[count] = value
            count, i = count + 1, end
    return count, whole, columns if even else 0, NONE


@kernel
def count_lines(text: Array) -> int:
    """Of those that are not empty."""
    count, following = 0, text[1:]
    for i in range(len(following)):
        count += _ends_line(following[i]) & ~_ends_line(text[i])
    return count


@kernel
def split(
    text: Array, separator: int, mark: int, typed: Array, kinds: Array, values: Array, row: int, words: Array
) -> tuple[int, int, int]:
    """Fill `values` (column, row) from `row` on, and raise `kinds` to what the columns hold.

    The cells of `typed` columns go to `words` instead, each followed by a zero.
    Returns the next row, the bytes in `words`, and where a row is too long or a quote stays open (or NONE).
    """
    blank = TAB if separator == SPACE else SPACE
    used = i = 0
    while i < len(text):
        if _ends_line(text[i]):
            i += 1
            continue
        for column in range(len(kinds)):
            i = _skip(text, i, SPACE, blank)
            start = end = i
            quoted = text[np.uint64(i)] == QUOTE
            if not typed[column]:
                end, value = _number(text, i + quoted, mark if quoted or mark != separator else NONE, NONE)
                values[column, np.uint64(row)] = value
                if not (value == np.floor(value) and abs(value) < 2**53):
                    kinds[column] = max(kinds[column], FRACTIONAL)
                end = start if quoted and text[end] != QUOTE else end + quoted
                end = end if separator == SPACE else _skip(text, end, SPACE, SPACE)
            if typed[column] or not _ends_cell(text[np.uint64(end)], separator):
                end, filled = _copy_cell(text, start, separator, words, used)
                if end == len(text):
                    return row, used, start
                kinds[column], used = TEXT, filled if typed[column] else used
            i = end + (text[np.uint64(end)] == separator)
        i = _skip(text, i, blank if separator == SPACE else separator, SPACE)
        if not _ends_line(text[i]):
            return row, used, i
        row += 1
    return row, used, NONE


@kernel
def _copy_cell(text: Array, i: int, separator: int, words: Array, used: int) -> tuple[int, int]:
    inside = text[i] == QUOTE
    i += inside
    while i < len(text) and (inside or not _ends_cell(text[i], separator)):
        closes = inside and text[i] == QUOTE
        if closes:
            i += 1
            inside = text[i] == QUOTE  # a doubled quote stands for itself
        if inside or not closes:
            words[used] = text[i]
            used, i = used + (text[i] != 0), i + 1
    words[used] = 0
    return i, used + 1


@inlined
def _number(text: Array, start: int, mark: int, grouping: int) -> tuple[int, float]:
    """Where the number ends, and its value; or `start` and NaN if there is none."""
    sign = text[np.uint64(start)]
    first = start + ((sign == MINUS) | (sign == PLUS))
    i, mantissa, power = _digits(text, first, 0)
    while text[np.uint64(i)] == grouping and _is_digit(text[i + 1]):
        i, mantissa, dropped = _digits(text, i + 1, mantissa)
        power += dropped
    digits = i - first
    if text[np.uint64(i)] == mark and (mark != COMMA or _is_digit(text[i + 1])):
        end, mantissa, dropped = _digits(text, i + 1, mantissa)
        decimals, i = end - i - 1, end
        digits, power = digits + decimals, power + dropped - decimals
    if (text[np.uint64(i)] == LOWER_E) | (text[np.uint64(i)] == UPPER_E):
        first = i + 1 + ((text[i + 1] == MINUS) | (text[i + 1] == PLUS))
        end, exponent, _ = _digits(text, first, 0)
        power += -exponent if text[i + 1] == MINUS else exponent
        digits, i = digits * (end > first), end
    if digits == 0 or power > 290:
        return start, np.nan
    value = float(mantissa)
    if power > 0:
        value *= POWERS[power]
    elif power < 0:
        divisor = POWERS[min(-power, 308)]
        rounded, value = value, value / divisor
        if mantissa > 2**53:  # make good both roundings, so that a float written in full reads back equal
            value += (rounded - value * divisor + (mantissa - int(rounded))) / divisor
    return i, -value if sign == MINUS else value


@inlined
def _digits(text: Array, i: int, mantissa: int) -> tuple[int, int, int]:
    """Append the digits from `i` on. Return where they end, the mantissa, and how many it had no room for."""
    while _is_digit(text[np.uint64(i)]) and mantissa < LONGEST:  # an unsigned index needs no test of its sign
        mantissa = 10 * mantissa + (text[np.uint64(i)] - ZERO)
        i += 1
    kept = i
    while _is_digit(text[np.uint64(i)]):
        i += 1
    return i, mantissa, i - kept


@inlined
def _skip(text: Array, i: int, byte: int, other: int) -> int:
    while (text[np.uint64(i)] == byte) | (text[np.uint64(i)] == other):
        i += 1
    return i


@inlined
def _is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= ZERO + 9)


@inlined
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@inlined
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | _ends_line(byte) | ((separator == SPACE) & (byte == TAB))


@inlined
def _separates(byte: int) -> bool:
    line_end = _ends_line(byte) | (byte == END_OF_FILE)
    return line_end | (byte == SPACE) | (byte == COMMA) | (byte == TAB) | (byte == SEMICOLON) | (byte == QUOTE)
