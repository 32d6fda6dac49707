"""What a table's column is, by its heading."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from spectra.core.arrays import folded
from spectra.core.xray import SYMBOLS

PPM_PER_UNIT = {"%": 1e4, "g/kg": 1e3, "ppm": 1.0, "ppb": 1e-3}
UNIT_SPELLINGS = {
    "%": r"(wt|weight|mass|m)?[ ._]*(%|percent|pct|perc)",
    "g/kg": r"g/kg|mg/g",
    "ppm": r"ppm|mg[/_]kg|[uµμ]g[/_]g",
    "ppb": r"ppb|[uµμ]g[/_]kg|ng[/_]g",
    "counts": r"counts?|cts|net",
    "cps": r"cps|counts/s",
}
ANY_UNIT = "|".join(UNIT_SPELLINGS.values())
UNIT_AT_END = re.compile(rf"(.+?)(?:[ _.,/]*[(\[]({ANY_UNIT})[)\]]|[ _.,]+({ANY_UNIT})|(%|ppm))", re.I)
ELEMENT = re.compile(r"([a-z]{1,2}?)(\d?O\d?)?(?:[ _.-]?[KLM](?:[abαβ]\d?|12|1))?(?:[ _.]conc(?:entration)?\.?)?", re.I)
ERROR_WORD = (
    r"(?:(?:std|abs)\.?[ _]?)?err(?:or)?(?:[ _.]?\ds)?|(?:\d[ .-]?)?(?:sigma|σ|s\.?d|stde?v|std\.?[ _]?dev|std|sem)\.?"
    r"|\d ?se?|unc(?:ert(?:ainty)?)?\.?|\+/?-|±"
)
# Each gives the heading of the values, which is empty where they simply stand before.
ERRORS = [
    re.compile(r"()(?:\+/?-|±)(?:\.\d+)?"),
    re.compile(rf"(?!std$|sem$)(.*?)[ _.]*[(\[]?(?<![^\W_])(?:{ERROR_WORD})[)\]]?", re.I),
    re.compile(r"(.+?)(?:\+/?-|±)"),
    re.compile(rf"(?:{ERROR_WORD})[ _.]+(.+)", re.I),
]
# Facts about a variable that are neither its values nor their errors.
ABOUT = re.compile(r"(.+?)[ _.]+[(\[]?(%? ?(rsd|cv)|lod|loq|m?dl|detection limit|rel(ative)?\.? ?\w+)\b.*", re.I)
ELEMENTS = {symbol.lower(): symbol for symbol in SYMBOLS}
REMAINDERS = {"le": "LE", "bal": "Bal"}  # what an instrument did not measure

# Most telling first.
SAMPLE_NAMES = [
    r"sample",
    r"sample[ _.]?(name|id|no\.?|code|label)",
    r"name|ident|specimen",
    r"id|anid|label|filename",
    r"(?!method|user|project|site|group|class|source|operator|batch|lot).*[ _](name|id)",
]
BOOKKEEPING = re.compile(
    r"|unnamed.*|#|.* #|.*[ _.](id|no|nr|num|number|code)\.?|(n[or]|num|number|id|index|idx|row|run|order|seq\w*)\.?"
    r"|(position|lat|lon|long|elevation|altitude|utm)([ _.(\[].*)?|x|z"
    r"|.*(depth|latitude|longitude|northing|easting|coord).*|(top|bottom)[ _(\[]+[cm]?m\W?|sample (weight|mass).*"
    r"|(total|sum|suma|summe)([ _.]*[(\[%].*)?|sum of .*"
    r"|(date|time|datetime|timestamp|year|month|day|vintage)([ _.]*[(\[].*)?"
    r"|(live|real|elapsed)[ _.]?time.*|.*duration.*|serial.*|instrument.*"
    r"|.*(pressure|temperature).*|injection|vial|batch|lot|rep|replicate"
    r"|sample|group|class|label|type|source|site|cluster|file|folder|unit|units|validity|valid"
)


class Analyte(NamedTuple):
    name: str
    unit: str


def unit_named(text: str) -> str:
    """The standard spelling of a unit of content or intensity, or ""."""
    text = text.strip(" ()[]")
    return next((unit for unit, pattern in UNIT_SPELLINGS.items() if re.fullmatch(pattern, text, re.I)), "")


@lru_cache(4096)
def element_of(heading: str, any_case: bool = False) -> Analyte | None:
    """The element or oxide that a heading such as "Rb", "RbKa1", "Rb Concentration" or "Rb (ppm)" names."""
    title, unit = _without_unit(normalize("NFKC", heading))
    bare = re.sub(r"[ _.]concentration$", "", title, flags=re.I).lower()
    if bare in REMAINDERS:
        return Analyte(REMAINDERS[bare], unit)
    if bare in ELEMENTS and (any_case or title.startswith(ELEMENTS[bare])):  # "Co" is no oxide of carbon
        return Analyte(ELEMENTS[bare], unit)
    parts = ELEMENT.fullmatch(title)
    if not parts or parts[1].lower() not in ELEMENTS or bare == "no":
        return None
    name = ELEMENTS[parts[1].lower()] + (parts[2] or "").upper()
    return Analyte(name, unit) if any_case or title.startswith(name) else None


def element_share(headings: Sequence[str]) -> float:
    """The share that name elements. Letters alone count for nothing, since samples are often called B, C or F."""
    symbols = [found.name for heading in headings if (found := element_of(heading))]
    return len(set(symbols)) / len(headings) if sum(len(symbol) > 1 for symbol in symbols) >= 2 else 0.0


def variable_key(heading: str) -> str:
    """Equal for two headings of one variable."""
    analyte = element_of(heading) or element_of(heading, any_case=True)
    return folded(analyte.name if analyte else heading)


@lru_cache(4096)
def error_of(heading: str) -> Analyte | None:
    """If a heading such as "Fe +/-" or "err_Fe (ppm)" is that of errors: of what, and in which unit."""
    title, unit = _without_unit(heading)
    for text, stated in [(title, unit), (heading, "")]:
        for pattern in ERRORS:
            if found := pattern.fullmatch(text):
                return Analyte(found[1], stated)
    return None


def _without_unit(heading: str) -> tuple[str, str]:
    found = UNIT_AT_END.fullmatch(heading)
    return (found[1], unit_named(next(filter(None, found.groups()[1:])))) if found else (heading, "")


@lru_cache(4096)
def naming_rank(heading: str) -> int | None:
    """How plainly a heading announces sample names: lower is plainer."""
    return next((rank for rank, pattern in enumerate(SAMPLE_NAMES) if re.fullmatch(pattern, folded(heading))), None)


def conversion(old: str, new: str) -> float | None:
    """The factor between two units, or None if one is a content and the other is not. Unstated units match any."""
    if old == new or not old or not new:
        return 1.0
    return PPM_PER_UNIT[old] / PPM_PER_UNIT[new] if old in PPM_PER_UNIT and new in PPM_PER_UNIT else None
