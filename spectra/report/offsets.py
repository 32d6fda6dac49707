"""Noticing that new samples miss a model alike, as they do when the instrument has changed."""

import re
from collections import Counter
from collections.abc import Iterable

from spectra.core.errors import listing

FEWEST = 5
MOST_SAMPLES, COMMON, CONTRARY = 0.5, 0.4, 0.1
DIRECTION = re.compile(r"(?:^|[,;:] )([^,;:]+?) (high|low)\b")


def offset_hint(reasons: Iterable[str], count: int) -> list[str]:
    """`reasons` says of each of `count` samples why it was flagged or unassigned, and is empty for the others."""
    found = [set(DIRECTION.findall(reason)) for reason in reasons]
    missed = sum(map(bool, found))
    if missed < max(MOST_SAMPLES * count, FEWEST):
        return []
    votes = Counter(cause for causes in found for cause in sorted(causes))
    shared = [
        f"{name} {way}"
        for (name, way), times in votes.most_common()
        if times >= COMMON * missed and votes[name, "low" if way == "high" else "high"] <= CONTRARY * missed
    ]
    hint = (
        f"Most new samples miss in the same way: {listing(shared, 8)}. Unless they share an origin, that suggests an "
        "instrument offset. Measure check standards on both instruments, and refit with the transfer stage."
    )
    return [hint] if shared else []
