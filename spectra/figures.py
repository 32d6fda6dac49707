"""Every figure, as `function(results, ax=None, **options)`, which returns the axes.

`results` is the DataTree of a run or the path of its file.
"""

from spectra.report.figures.drawing import figure
from spectra.report.plots import analyses, causes, charts, cores, integration, maps, pca, planes, signals
from spectra.report.plots import calibration as calibrations

spectra = figure(signals.spectra)
spectrum = figure(signals.spectrum)
baseline = figure(signals.baseline)
alignment = figure(signals.alignment)
line_fit = figure(signals.line_fit)
peaks = figure(integration.peaks)
calibration = figure(calibrations.calibration)
correlation = figure(pca.correlation)
pair = figure(planes.pair)

scree = figure(pca.scree)
scores = figure(planes.scores)
scores_3d = figure(planes.scores_3d)
loadings = figure(pca.loadings)
score_series = figure(pca.score_series)
influence = figure(charts.influence)
class_fit = figure(charts.class_fit)
control_chart = figure(charts.control_chart)
contributions = figure(causes.contributions)

score_image = figure(maps.score_image)
element_image = figure(maps.element_image)
composite = figure(maps.composite)
phase_image = figure(maps.phase_image)
phase_spectra = figure(maps.phase_spectra)
profiles = figure(cores.profiles)

confusion = figure(analyses.confusion)
memberships = figure(analyses.memberships)
dendrogram = figure(analyses.dendrogram)
clusters = figure(analyses.clusters)
factor_loadings = figure(analyses.factor_loadings)
correspondence_map = figure(analyses.correspondence_map)
mds_map = figure(analyses.mds_map)
shepard = figure(analyses.shepard)
predicted = figure(analyses.predicted)
rmsecv = figure(analyses.rmsecv)
effects = figure(analyses.effects)
effect_drivers = figure(analyses.effect_drivers)

__all__ = [name for name, member in dict(vars()).items() if hasattr(member, "__wrapped__")]
