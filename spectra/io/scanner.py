"""One pass from bytes to numbers."""

import numpy as np

from spectra.core.block import Array
from spectra.core.kernel import inlined, kernel

POWERS = np.array([float(f"1e{power}") for power in range(309)])
LONGEST = 10**17  # further digits cannot change a float64
NEWLINE, RETURN, SPACE, TAB, COMMA, SEMICOLON, QUOTE, END_OF_FILE = b'\n\r \t,;"\x1a'
PLUS, MINUS, ZERO, LOWER_E, UPPER_E = b"+-0eE"


@kernel
def scan(text: Array, mark: int, grouping: int) -> tuple[Array, bool, int, int]:
    """Return the values, whether all are int32, the values on each line (or 0) and the first stray byte (or -1)."""
    size = len(text)
    out = np.empty(size // 2 + 1)
    count = line_start = columns = i = 0
    whole = even = True
    while i <= size:
        byte = _at(text, i)
        if byte == NEWLINE or byte == RETURN:  # noqa: SIM109
            if count > line_start:
                even &= columns == 0 or columns == count - line_start
                columns, line_start = count - line_start, count
            i += 1
            continue
        if byte < PLUS or byte == COMMA or byte == SEMICOLON:  # noqa: SIM109
            if not _separates(byte):
                return out[:count], whole, 0, i
            i += 1
            continue
        start, negative = i, byte == MINUS
        if negative or byte == PLUS:
            i += 1
        first_digit, mantissa, power = i, 0, 0
        while True:
            byte = _at(text, i)
            if not _is_digit(byte):
                if byte != grouping or not _is_digit(_at(text, i + 1)):
                    break
            elif mantissa < LONGEST:
                mantissa = 10 * mantissa + (byte - ZERO)
            else:
                power += 1
            i += 1
        digits = i - first_digit
        if byte == mark and (mark != COMMA or _is_digit(_at(text, i + 1))):
            i += 1
            while _is_digit(_at(text, i)):
                if mantissa < LONGEST:
                    mantissa = 10 * mantissa + (_at(text, i) - ZERO)
                    power -= 1
                digits += 1
                i += 1
            byte = _at(text, i)
        if byte == LOWER_E or byte == UPPER_E:  # noqa: SIM109
            exponent, i = _exponent(text, i + 1)
            power += exponent
            byte = _at(text, i)
        if digits == 0 or power > 290 or not _separates(byte):
            return out[:count], whole, 0, start
        value = float(mantissa)
        if power != 0:
            value = value * POWERS[power] if power > 0 else value / POWERS[min(-power, 308)]
            whole &= value == np.floor(value)
        whole &= value < 2**31
        out[count] = -value if negative else value
        count += 1
    return out[:count], whole, columns if even else 0, -1


@inlined
def _exponent(text: Array, i: int) -> tuple[int, int]:
    """The exponent that starts at `i`, and where it ends. One without digits comes back too large to pass."""
    sign = -1 if _at(text, i) == MINUS else 1
    if _at(text, i) == MINUS or _at(text, i) == PLUS:
        i += 1
    start, exponent = i, 0
    while _is_digit(_at(text, i)):
        exponent = min(10 * exponent + (_at(text, i) - ZERO), 9999)
        i += 1
    return sign * exponent if i > start else 9999, i


@inlined
def _at(text: Array, i: int) -> int:
    return np.int64(text[np.uint64(i)]) if i < len(text) else NEWLINE  # type: ignore[return-value]


@inlined
def _is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inlined
def _separates(byte: int) -> bool:
    line_end = (byte == RETURN) | (byte == NEWLINE) | (byte == END_OF_FILE)
    return line_end | (byte == SPACE) | (byte == COMMA) | (byte == TAB) | (byte == SEMICOLON) | (byte == QUOTE)
