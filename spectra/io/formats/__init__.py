"""The registry. A file goes to the first format whose `matches` accepts its first bytes."""

from spectra.io.formats import delimited
from spectra.io.formats.arrays import hdf5
from spectra.io.formats.gc import (
    agilent,
    agilent_reports,
    agilent_text,
    andi,
    chromeleon,
    ezchrom,
    jcamp,
    mzml,
    peak_lists,
    shimadzu,
)
from spectra.io.formats.xrf import (
    amptek,
    bruker_csv,
    bruker_pdz,
    bruker_spx,
    emsa,
    gsecars,
    itrax,
    olympus,
    panalytical,
    qxas,
    result_tables,
)

FORMATS = [
    *agilent.FORMATS,
    *bruker_pdz.FORMATS,
    amptek.FORMAT,
    emsa.FORMAT,
    bruker_spx.FORMAT,
    bruker_csv.FORMAT,
    qxas.FORMAT,
    *olympus.FORMATS,
    itrax.FORMAT,
    panalytical.FORMAT,
    gsecars.FORMAT,
    andi.FORMAT,
    hdf5.HDF5,
    agilent_text.FORMAT,
    *agilent_reports.FORMATS,
    shimadzu.FORMAT,
    chromeleon.FORMAT,
    ezchrom.FORMAT,
    jcamp.FORMAT,
    mzml.FORMAT,
    peak_lists.FORMAT,
    *result_tables.FORMATS,
    delimited.FORMAT,  # accepts any text, so it comes last
]
