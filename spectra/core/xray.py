"""Element symbols and their X-ray lines."""

import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

from platformdirs import user_cache_path

SYMBOLS = (  # noqa: SIM905
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr "
    "Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir "
    "Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U"
).split()
# What EDXRF commonly sees, by the shell whose lines it sees.
COMMON = {
    "K": [symbol for symbol in SYMBOLS[10:56] if symbol not in ("Sc", "Kr", "Tc", "Ru", "In", "Te", "Xe", "Cs")],
    "L": ["Ag", "Sn", "Ba", "Ce", "W", "Pt", "Au", "Hg", "Pb", "Bi", "Th", "U"],
}
TUBES = ("Rh", "Ag", "Mo", "Pd")
ELECTRON_KEV = 511


class Line(NamedTuple):
    name: str  # Siegbahn notation, such as "Ka1"
    level: str  # the ionised level, such as "L3"
    energy: float  # keV
    intensity: float  # share of the level's emission


def lines(element: str) -> list[Line]:
    return _table()[element]


@cache
def _table() -> dict[str, list[Line]]:
    """xraydb's emission lines. They are kept in the user's cache, since loading xraydb is a tenth of a large run."""
    path = user_cache_path("spectra") / f"xraydb-{version('xraydb')}.json"
    with suppress(OSError, ValueError, TypeError, KeyError):
        saved = json.loads(path.read_bytes())
        return {symbol: [Line(*line) for line in saved[symbol]] for symbol in SYMBOLS}
    import xraydb

    table = {
        symbol: [
            Line(name, line.initial_level, line.energy / 1000, line.intensity)
            for name, line in xraydb.xray_lines(symbol).items()
        ]
        for symbol in SYMBOLS
    }
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(table), encoding="ascii")
    return table


def line_energy(element: str, name: str) -> float:
    return next(line.energy for line in lines(element) if line.name == name)


class Series(NamedTuple):
    """An element's strongest line, and the next one that a detector can tell from it."""

    element: str
    shell: str
    alpha: float  # keV
    beta: float
    ratio: float  # of the second's area to the first's, in a thin sample


def name_line(energy: float) -> str:
    """The likeliest line at `energy` keV, such as "Zr Kα", or "" if none is near."""
    name = next((f"{one.element} {one.shell}{letter}" for one, letter in lines_near(energy)), "")
    return "Pb Lα/As Kα" if name in ("Pb Lα", "As Kα") else name  # 8 eV apart, and both common


def lines_near(energy: float) -> list[tuple[Series, str]]:
    """The series with a line at `energy` keV, and whether that is "α" or "β". The likeliest comes first."""
    misfits = [(abs(energy - centre) + handicap, one, letter) for centre, handicap, one, letter in _main_lines()]
    return [(one, letter) for _, one, letter in sorted(line for line in misfits if line[0] < 0.07 + 0.004 * energy)]


@cache
def _main_lines() -> list[tuple[float, float, Series, str]]:
    """Each with a handicap in keV, which lets the more usual line win a close call."""
    usual = {"Ca", "Fe", "K", "Pb", "Rb", "Rh", "Sr", "Zn", "Zr"}
    found = []
    for shell, handicaps in {"K": (0.02, 0.05), "L": (0.05, 0.06)}.items():
        for element in COMMON[shell]:
            resolved = shell == "L" or SYMBOLS.index(element) >= SYMBOLS.index("K")
            alpha = line_energy(element, f"{shell}a1")
            beta = line_energy(element, f"{shell}b1") if resolved else alpha
            one, favour = Series(element, shell, alpha, beta, 0.15 if shell == "K" else 0.8), 0.02 * (element in usual)
            found.append((alpha, handicaps[0] - favour, one, "α"))
            if resolved:
                found.append((beta, handicaps[1] - favour, one, "β"))
    return found
