"""One pass from bytes to a bare run of numbers.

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


@kernel
def scan(text: Array, mark: int, grouping: int, out: Array) -> tuple[int, bool, int, int]:
    """Return the count in `out`, whether all are int32, the values on each line (or 0), and a stray byte's place."""
    count = line_start = columns = i = 0
    whole = even = True
    while i < len(text):
        end, plain, _ = _digits(text, i, 0)
        byte = text[np.uint64(end)]
        if byte <= RETURN and i < end < i + 10:  # a plain count, as most numbers are
            out[count] = plain
            count, i = count + 1, end
        elif byte == mark and end > i and not whole:  # or a short decimal, as in a trace
            stop, plain, _ = _digits(text, end + 1, plain)
            if end + 1 < stop < i + 17 and _separates(text[np.uint64(stop)]):
                out[np.uint64(count)] = plain / POWERS[np.uint64(stop - end - 1)]
                count, i = count + 1, stop
        byte = text[np.uint64(i)]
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
def _is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= ZERO + 9)


@inlined
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@inlined
def _separates(byte: int) -> bool:
    line_end = _ends_line(byte) | (byte == END_OF_FILE)
    return line_end | (byte == SPACE) | (byte == COMMA) | (byte == TAB) | (byte == SEMICOLON) | (byte == QUOTE)
