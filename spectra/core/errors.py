"""Errors meant for the user, and the phrases that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import SupportsInt


class SpectraError(ValueError):
    """A fault that the user can mend. The message names the cause and the remedy."""

    exit_status = 1


class DataError(SpectraError):
    """The input cannot be read or analysed."""


class UnwritableError(DataError):
    """An output cannot be written."""


class UsageError(SpectraError):
    """The command, recipe or arguments are wrong."""

    exit_status = 2


def listing(items: Iterable[object], most: int = 6, count: int | None = None) -> str:
    """Join a few items, and count the rest: all that follow, or up to a known `count`."""
    remaining = iter(items)
    shown = ", ".join(map(str, islice(remaining, most)))
    rest = sum(1 for _ in remaining) if count is None else max(count - most, 0)
    return f"{shown} and {rest:,} more" if rest else shown


def counted(count: SupportsInt, noun: str, plural: str | None = None) -> str:
    return f"{int(count):,} {noun if int(count) == 1 else plural or noun + 's'}"


def p_value(chance: float) -> str:
    return f"p = {chance:.2g}" if not chance < 1e-15 else "p < 1e-15"


def suggestion(word: object, choices: Iterable[object]) -> str:
    """The sentence that follows an unknown name: its likely spelling, or else the choices."""
    known = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(word).casefold(), known, n=1)
    if close:
        return f"Did you mean '{known[close[0]]}'?"
    return f"Choose from: {listing(known.values(), 20)}." if known else "There are none to choose from."
