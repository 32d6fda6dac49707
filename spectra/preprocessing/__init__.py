"""Stages: each maps a chunk of whole spectra to a chunk."""

from spectra.core.estimator import Registry

STAGES = Registry(
    __name__,
    "stage",
    crop="crop.Crop",
    despike="xrf.despike.Despike",
    drift="xrf.drift.Drift",
    snip="baseline.stages.SNIP",
    asls="baseline.stages.AsLS",
    arpls="baseline.stages.ArPLS",
    airpls="baseline.stages.AirPLS",
    savgol="smooth.SavitzkyGolay",
    bin="smooth.Bin",
    normalize="normalize.Normalize",
    transform="transform.Transform",
    scale="scale.Scale",
    reliability="reliability.Reliability",
    lines="xrf.lines.Lines",
    calibrate="calibrate.Calibrate",
    transfer="transfer.Transfer",
    align="gc.align.Align",
    peaks="gc.peaks.Peaks",
    blank="gc.blanks.Blank",
)
