"""One pass from bytes to numbers."""

import numpy as np

from spectra.core.block import Array
from spectra.core.kernel import inlined, kernel

POWERS = np.array([float(f"1e{power}") for power in range(309)])
LONGEST = 10**17  # further digits cannot change a float64
NEWLINE, RETURN, SPACE, TAB, COMMA, SEMICOLON, QUOTE, END_OF_FILE = b'\n\r \t,;"\x1a'
PLUS, MINUS, ZERO, LOWER_E, UPPER_E = b"+-0eE"
ENDING = b"\n\n"  # must close the text, so that looking ahead needs no test of bounds


@kernel
def scan(text: Array, mark: int, grouping: int) -> tuple[Array, bool, int, int]:
    """Return the values, whether all are int32, the values on each line (or 0), and the first stray byte (or -1)."""
    out = np.empty(len(text) // 2)
    count = line_start = columns = i = 0
    whole = even = True
    while i < len(text) - 1:
        end, plain = np.uint64(i), 0
        while _is_digit(text[end]):
            plain = 10 * plain + (text[end] - ZERO)
            end += np.uint64(1)
        if text[end] <= RETURN and i < np.int64(end) < i + 10:  # a plain count, as most numbers are
            out[count] = plain
            count, i = count + 1, np.int64(end)  # type: ignore[assignment]
        byte = text[i]
        if (byte == NEWLINE) | (byte == RETURN):
            if count > line_start:
                even &= columns == 0 or columns == count - line_start
                columns, line_start = count - line_start, count
            i += 1 + (text[i + 1] == NEWLINE)
            continue
        if not _is_digit(byte) and _separates(byte):
            i += 1
            continue
        start, negative = i, byte == MINUS
        if negative or byte == PLUS:
            i += 1
        first_digit, mantissa, power = i, 0, 0
        while _is_digit(text[i]) or (text[i] == grouping and _is_digit(text[i + 1])):
            if text[i] != grouping:
                mantissa, power = _append(mantissa, power, text[i])
            i += 1
        digits = i - first_digit
        if text[i] == mark and (mark != COMMA or _is_digit(text[i + 1])):
            i += 1
            while _is_digit(text[i]):
                mantissa, power = _append(mantissa, power - 1, text[i])
                digits += 1
                i += 1
        if (text[i] == LOWER_E) | (text[i] == UPPER_E):
            sign, exponent = -1 if text[i + 1] == MINUS else 1, 0
            i += 1 + ((text[i + 1] == MINUS) | (text[i + 1] == PLUS))
            digits *= _is_digit(text[i])
            while _is_digit(text[i]):
                exponent = min(10 * exponent + (text[i] - ZERO), 9999)
                i += 1
            power += sign * exponent
        if digits == 0 or power > 290 or not _separates(text[i]):
            return out[:count], whole, 0, start
        value = mantissa * POWERS[power] if power >= 0 else mantissa / POWERS[min(-power, 308)]
        whole &= value == np.floor(value) and value < 2**31
        out[count] = -value if negative else value
        count += 1
    return out[:count], whole, columns if even else 0, -1


@inlined
def _append(mantissa: int, power: int, digit: int) -> tuple[int, int]:
    return (10 * mantissa + (digit - ZERO), power) if mantissa < LONGEST else (mantissa, power + 1)


@inlined
def _is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= ZERO + 9)


@inlined
def _separates(byte: int) -> bool:
    line_end = (byte == RETURN) | (byte == NEWLINE) | (byte == END_OF_FILE)
    return line_end | (byte == SPACE) | (byte == COMMA) | (byte == TAB) | (byte == SEMICOLON) | (byte == QUOTE)
