"""What a column's title says: the words by which columns get their roles."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from spectra.core.arrays import folded
from spectra.core.xray import SYMBOLS
from spectra.io.axes import stated_unit
from spectra.io.tables.units import without_unit

ELEMENTS = {symbol.lower(): symbol for symbol in SYMBOLS}
REMAINDERS = {"le": "LE", "bal": "Bal"}  # what an instrument did not measure
ELEMENT = re.compile(
    r"([a-z]{1,2}?)(?:(\d?O\d?)(?:[ _-]?\(?t(?:ot)?\)?|\*)?)?(?:[ _.-]{0,2}\(?[KLM](?:[abαβ]\d?|12|1)?\)?)?", re.I
)
COMPOUND = re.compile(
    r"[a-z]{3}(ol|([ae]n|ur|ni)al|[aeoyi]ne|in|ate|[iy]de|ose|ic|yl|ur[ae]n|ole)s?\b|acid|säure|ester|ether|ami[nd]e|\boil"
    r"|camphor|\b(cit|ne)ral|urea|water|ammonia|(\b[ni]-|me)c\d|c\d*h\d|c\d+:\d",
    re.I,
)
PERHAPS_COMPOUND = re.compile(r"[A-Z]{2}|\d|[A-Za-z]{12}|[Uu]nknown|[Pp]eak|^[^aeiouy]{3,}$")

# What a number says about an element, a compound or a peak. Of the kinds that a table gives, the first is analysed.
MEASURED = {
    "content": r"((final|calc\w*|sample)\.? ?)?(conc(entration|n)?|amount|content|results?|quantity|value"
    r"|konz(entration)?|gehalt|menge)",
    "area": r"((peak|net|corr\w*|component)\.?[ _]?)?(area|fläche|aire)|resp(onse)?",
    "intensity": r"(net[ _.]?)?(int(ens(ity)?)?|counts?|cps|abundance)|net",
    "height": r"(peak[ _]?)?(height|höhe|hauteur)",
    "share": r"(area|height)[ _]?(%|pct|percent)|% ?(area|height)|rel\w*\.? ?(area|height)|norm\w*\.?( ?[c%])?"
    r"|atom(ic)?\.?( ?[c%])?",
}
DESCRIPTIVE = {
    "retention": r"((apex|peak|row|average|component) )?(r\.? ?t(ime|med)?|t_?r|ret(en\w*)?\.?[ _]*(time|zeit))"
    r"|center x",
    "mass": r"((base peak|row|average|quant\w*) )?m/?z(med)?",
    "property": r"(peak[ _])?(width|breite)|fwhm|w05|chi[ _-]?(2|sq\w*)|s/n|snr|(%[ _]?)?(rsd|cv)|lo[dq]|[ml]?dl|lld"
    r"|det(ection|\.)? ?limit|rel(ative)?\.? ?(err\w*|unc\w*|s\w*d\w*)|background|bkg|bg|accuracy|recovery|flags?"
    r"|(start|end)([ _]?(rt|time))?|(a?symmetry|tailing)( factor)?|ret\w*\.?[ _]?index|match( factor)?|score|qual\w*",
}
KINDS = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in (DESCRIPTIVE | MEASURED).items())
QUANTITIES = [
    re.compile(rf"(?P<subject>)(?:{KINDS})\.?", re.I),
    re.compile(rf"(?P<subject>.+?)[ _.:-]+[(\[]?(?:{KINDS})\.?[)\]]?", re.I),
    re.compile(rf"(?:{KINDS})[ _.:]+(?P<subject>.+)", re.I),
]
CONTENT_UNIT = re.compile(r"[mµμunp]?(g|mol)[ /_].+|[mµμun]M|%.*|pp[mbt].*|.*%")
SETTING_UNIT = re.compile(
    r"°.?|deg\w*|k?V|[mµμu]A|[cmµμu]?m|m?s|sec|min|h|[mµμu][lL](/min)?|[hk]?Pa|m?bar|psi|m?g|k?eV"
)

ERROR_WORD = (
    r"(?:(?:std|abs|stat)\.?[ _]?)?err(?:or)?(?:[ _.]?\ds)?"
    r"|(?:\d[ .-]?)?(?:sigma|σ|s\.?d|stde?v|std\.?[ _]?dev|std|sem)\.?"
    r"|\d ?se?|unc(?:ert(?:ainty)?)?\.?|areastd|\+/?-|±"
)
# Each gives the heading of the values, which is empty where they simply stand before.
ERRORS = [
    re.compile(r"()(?:\+/?-|±)(?:\.\d+)?"),
    re.compile(rf"(?!std$|sem$)(.*?)[ _.]*[(\[]?(?<![^\W_])(?:{ERROR_WORD})[)\]]?", re.I),
    re.compile(r"(.+?)(?:\+/?-|±)"),
    re.compile(rf"(?:{ERROR_WORD})[ _.]+(.+)", re.I),
]

VARIABLE = re.compile(
    r"(element|oxide|analyte|compound|component|metabolite|parameter|variable|feature)s?([ _]?(name|label))?"
)
# Most telling first.
SAMPLE_NAMES = [
    r"samples?|probe",
    r"sample[ _.]?(name|id|no\.?|code|label)",
    r"name|ident|specimen",
    r"id|anid|label|filename",
    r"(?!method|user|project|site|group|class|source|operator|batch|lot|signal|detector|channel).*[ _](name|id)",
]
BOOKKEEPING = re.compile(
    r"|unnamed.*|#|.* ?#|.*[ _.](id|no|nr|num|number|code)\.?|(n[or]|num|number|id|index|idx|row|run|order|seq\w*)\.?"
    r"|(position|lat|lon|long|elevation|altitude|utm)([ _.(\[].*)?|x|z"
    r"|.*(depth|latitude|longitude|northing|easting|coord).*|(top|bottom)[ _(\[]+[cm]?m\W?|sample (weight|mass).*"
    r"|(total|sum|suma|summe)([ _.]*([(\[%].*|area|counts))?|sum of .*|.*[ _](total|sum)"
    r"|(date|time|datetime|timestamp|year|month|day|vintage)([ _.]*[(\[].*)?"
    r"|(live|real|elapsed)[ _.]?time.*|.*duration.*|serial.*|instrument.*"
    r"|.*(pressure|temperature).*|injection|vial|batch|lot|rep|replicate"
    r"|sample|group|class|label|type|source|site|cluster|file|folder|unit|units|validity|valid"
    r"|remarks?|notes?|comments?"
)
SETTING = re.compile(
    r"\b(voltage|kv|current|filter|collimator|slit|throughput|deadtime|time|acq\w*|exposure|dilution|dil|multiplier"
    r"|volume|weight|mass|factor|gain|offset|slope|resolution|mse|rms|r2|iterations?|temp|humidity|flow|speed|split"
    r"|position|pos|vial|injection|inj|rack|tray|well|plate|level|rate|icr|ocr|reading|spot|cycle|operator|id|date)\b"
)


class Analyte(NamedTuple):
    name: str
    unit: str


class Quantity(NamedTuple):
    subject: str  # "Fe" of "Fe Area", and "" of "Area"
    kind: str  # a key of MEASURED or DESCRIPTIVE, "physical" for a unit such as mm or °C, or "" if nothing is said
    unit: str  # of content or intensity


@lru_cache(8192)
def quantity_of(heading: str) -> Quantity:
    heading = normalize("NFKC", heading)
    title, unit = without_unit(heading)
    other = "" if unit else stated_unit(title)
    bare = re.sub(r"[ _]*[(\[][^(\[]*$", "", title) if other else re.sub(r"[ _](min|s|sec)$", "", title)
    for text in (title, bare):
        for pattern in QUANTITIES:
            if (found := pattern.fullmatch(text)) and not found["subject"].startswith(("(", "[")):
                kind = next(kind for kind in (*DESCRIPTIVE, *MEASURED) if found[kind])
                is_share = unit == "%" and kind in ("area", "height")
                return Quantity(found["subject"], "share" if is_share else kind, unit)
    if unit:
        return Quantity(title, "intensity" if unit in ("counts", "cps") else "content", unit)
    if CONTENT_UNIT.fullmatch(other):
        return Quantity(bare, "content", "")
    return Quantity(bare, "physical", "") if SETTING_UNIT.fullmatch(other) else Quantity(title, "", "")


@lru_cache(4096)
def element_of(heading: str, any_case: bool = False) -> Analyte | None:
    """The element or oxide that a heading such as "Rb", "RbKa1", "Rb Concentration" or "Rb (ppm)" names."""
    title, kind, unit = quantity_of(heading)
    if kind not in ("", *MEASURED) or not folded(heading).startswith(folded(title)):
        return None
    bare = title.lower()
    if bare in REMAINDERS:
        return Analyte(REMAINDERS[bare], unit)
    if bare in ELEMENTS and (any_case or title.startswith(ELEMENTS[bare])):  # "Co" is no oxide of carbon
        return Analyte(ELEMENTS[bare], unit)
    parts = ELEMENT.fullmatch(title)
    if not parts or parts[1].lower() not in ELEMENTS or bare == "no" or re.fullmatch("[a-z]+[klm]", bare):
        return None
    name = ELEMENTS[parts[1].lower()] + (parts[2] or "").upper()
    return Analyte(name, unit) if any_case or title.startswith(name) else None


def element_share(headings: Sequence[str]) -> float:
    """The share that name elements. Letters alone count for nothing, since samples are often called B, C or F."""
    symbols = [found.name for heading in headings if (found := element_of(heading))]
    return len(set(symbols)) / len(headings) if sum(len(symbol) > 1 for symbol in symbols) >= 2 else 0.0


def is_compound(heading: str, *, plainly: bool = False) -> bool:
    """Whether it is spelt as a compound is or, short of `plainly`, could be an abbreviation or a number for one."""
    subject = quantity_of(heading).subject.replace("_", " ")
    return bool(COMPOUND.search(subject) or (not plainly and PERHAPS_COMPOUND.search(subject)))


def is_setting(heading: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", quantity_of(heading).subject)  # TubeVoltage is two
    return bool(SETTING.search(words.lower()))


@lru_cache(8192)
def variable_key(heading: str) -> str:
    """Equal for two headings of one variable."""
    analyte = element_of(heading) or element_of(heading, any_case=True)
    return folded(analyte.name if analyte else heading)


@lru_cache(8192)
def subject_key(heading: str) -> str:
    """Equal for all the columns about one element or compound: its content, its area, its retention time."""
    return variable_key(quantity_of(heading).subject)


@lru_cache(4096)
def error_of(heading: str) -> Analyte | None:
    """If a heading such as "Fe +/-" or "err_Fe (ppm)" is that of errors: of what, and in which unit."""
    title, unit = without_unit(heading)
    for text, stated in [(title, unit), (heading, "")]:
        for pattern in ERRORS:
            if found := pattern.fullmatch(text):
                return Analyte(found[1], stated)
    return None


@lru_cache(4096)
def naming_rank(heading: str) -> int | None:
    """How plainly a heading announces sample names: lower is plainer."""
    return next((rank for rank, pattern in enumerate(SAMPLE_NAMES) if re.fullmatch(pattern, folded(heading))), None)
