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
    masshunter,
    mzml,
    peak_lists,
    peaksimple,
    shimadzu,
    totalchrom,
)
from spectra.io.formats.xrf import (
    amptek,
    bruker_csv,
    bruker_pdz,
    bruker_xml,
    emsa,
    gsecars,
    itrax,
    lispix,
    olympus,
    panalytical,
    qxas,
    result_tables,
)
from spectra.io.formats.xrf.bcf import reader as bcf

FORMATS = [
    *agilent.FORMATS,
    *bruker_pdz.FORMATS,
    bcf.FORMAT,
    lispix.FORMAT,
    amptek.FORMAT,
    emsa.FORMAT,
    *bruker_xml.FORMATS,
    bruker_csv.FORMAT,
    qxas.FORMAT,
    olympus.DELTA,
    olympus.VANTA,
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
    peaksimple.FORMAT,
    totalchrom.FORMAT,
    *masshunter.FORMATS,
    jcamp.FORMAT,
    mzml.FORMAT,
    peak_lists.FORMAT,
    *result_tables.FORMATS,
    delimited.FORMAT,  # accepts any text, so it comes last
]
