"""The `input` section of a recipe."""

import re
from typing import Literal

from spectra.core.errors import UsageError
from spectra.core.settings import Settings

# Names or globs, or column values.
Choice = list[str] | dict[str, str | list[str]] | str


class Input(Settings):
    paths: list[str] | str = []
    samples: str | None = None
    signal: str | list[str] | None = None
    pair: str | None = None
    layout: Literal["rows", "columns", "long"] | None = None
    header: int | None = None
    separator: str | None = None
    variables: list[str] | None = None
    labels: list[str] = []
    exclude: Choice | None = None
    reference: Choice | None = None
    replicates: str | None = None
    coordinates: dict[str, str] = {}
    mask: str | None = None
    exposure: bool = True
    calibration: dict[Literal["gain", "offset"], float] | None = None
    axis_unit: Literal["keV", "eV", "h", "min", "s", "ms", "channel"] | None = None
    unit: str | None = None
    technique: Literal["edxrf", "gc"] | None = None
    checksums: bool = True
    decimal: Literal[".", ","] | None = None

    def check(self) -> None:
        if self.calibration is not None and self.calibration.get("gain", 0) <= 0:
            raise UsageError("'calibration' needs a positive gain in keV per channel, such as {gain: 0.02, offset: 0}.")
        if self.header is not None and self.header < 0:
            raise UsageError("'header' is the line that holds the titles, counted from 1, or 0 if there are none.")
        if self.separator in ("tab", "\\t"):
            self.separator = "\t"
        if self.separator is not None and not re.fullmatch(r'[^\w"\r\n\x80-\U0010ffff]', self.separator):
            raise UsageError("'separator' is one character, such as ';' or ' ', or the word tab.")

    @property
    def signals(self) -> list[str]:
        return [self.signal] if isinstance(self.signal, str) else self.signal or []
