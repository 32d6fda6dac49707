"""Stages: each maps a block of whole spectra to a block."""

from spectra.core.estimator import Registry

STAGES = Registry(
    __name__,
    "stage",
    crop="crop.Crop",
    drift="drift.Drift",
    snip="baselines.SNIP",
    asls="baselines.AsLS",
    arpls="baselines.ArPLS",
    airpls="baselines.AirPLS",
    savgol="smooth.SavitzkyGolay",
    bin="smooth.Bin",
    normalize="normalize.Normalize",
    transform="transform.Transform",
    scale="scale.Scale",
    lines="lines.Lines",
    calibrate="calibrate.Calibrate",
    align="align.Align",
    peaks="peaks.Peaks",
)
