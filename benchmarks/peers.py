"""Each feature as a skilled user would get it from other libraries.

As a script, `peers.py NAME INPUT` is the command-line baseline: load, compute, save.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

COMPONENTS = 10


def classes(count: int) -> np.ndarray:
    return np.arange(count) % 3


def response(x: np.ndarray) -> np.ndarray:
    return x[:, : x.shape[1] // 4].sum(axis=1, dtype=float)


def _whittaker(method: str, **params: float) -> Callable[[np.ndarray], np.ndarray]:
    def correct(x: np.ndarray) -> np.ndarray:
        from pybaselines import Baseline

        fit = getattr(Baseline(np.arange(x.shape[1]), check_finite=False), method)
        return np.array([y - fit(y, **params)[0] for y in x.astype(float)])

    return correct


asls, arpls, airpls = _whittaker("asls", lam=1e6, p=0.01), _whittaker("arpls", lam=1e6), _whittaker("airpls", lam=1e6)


def snip(x: np.ndarray) -> np.ndarray:
    from PyMca5.PyMcaMath.SNIPModule import getSpectrumBackground

    return np.array([y - getSpectrumBackground(y, 24) for y in x.astype(float)])


def crop(x: np.ndarray) -> np.ndarray:
    return x[:, x.shape[1] // 40 : x.shape[1] * 3 // 4].astype(float)


def scale(x: np.ndarray) -> np.ndarray:
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit_transform(x)


def normalize(x: np.ndarray) -> np.ndarray:
    from sklearn import preprocessing

    return preprocessing.normalize(x, "l1")


def transform(x: np.ndarray) -> np.ndarray:
    return np.log10(np.where(x > 0, x, np.where(x > 0, x, np.inf).min(axis=0) / 2))


def savgol(x: np.ndarray) -> np.ndarray:
    from scipy.signal import savgol_filter

    return savgol_filter(x.astype(float), 11, 2)


def binning(x: np.ndarray) -> np.ndarray:
    return x[:, : x.shape[1] // 4 * 4].reshape(len(x), -1, 4).sum(axis=2)


def despike(x: np.ndarray) -> np.ndarray:
    from scipy.ndimage import median_filter

    level = median_filter(x, (1, 5))
    return np.where(x > level + 8 * np.sqrt(level + 1), level, x)


def _msalign(x: np.ndarray, width: float) -> np.ndarray:
    from msalign import msalign
    from scipy.signal import find_peaks

    peaks = find_peaks(x[0], prominence=0.05 * np.ptp(x[0]), distance=3 * width)[0]
    reach = int(6 * width)
    return np.nan_to_num(
        msalign(np.arange(x.shape[1]) * 1.0, x * 1.0, list(peaks), "linear", width, shift_range=(-reach, reach))
    )


def drift(x: np.ndarray) -> np.ndarray:
    return _msalign(x, 5)


def align(x: np.ndarray) -> np.ndarray:
    return _msalign(x, x.shape[1] / 1000)


def peaks(x: np.ndarray) -> np.ndarray:
    """Finds each run's peaks and integrates between their feet."""
    from scipy.signal import find_peaks, peak_widths

    areas = np.zeros((len(x), 60))
    for row, y in enumerate(x):
        found = find_peaks(y, prominence=2, wlen=len(y) // 40)[0][:60]
        _, _, left, right = peak_widths(y, found, wlen=len(y) // 40)
        starts, ends = (np.clip(found + side * 1.8 * (right - left), 0, len(y) - 1).astype(int) for side in (-1, 1))
        areas[row, : len(found)] = [
            y[a:b].sum() - (y[a] + y[b]) * (b - a) / 2 for a, b in zip(starts, ends, strict=True)
        ]
    return areas


def lines(x: np.ndarray) -> np.ndarray:
    from PyMca5.PyMcaPhysics.xrf.ClassMcaTheory import McaTheory
    from PyMca5.PyMcaPhysics.xrf.FastXRFLinearFit import FastXRFLinearFit

    settings = McaTheory().configure()
    settings["peaks"] = dict.fromkeys(
        ["Si", "K", "Ca", "Ti", "Mn", "Fe", "Ni", "Cu", "Zn", "Rb", "Sr", "Y", "Zr", "Nb"], "K"
    )
    settings["detector"].update(zero=0, gain=40.96 / x.shape[1], noise=0.09)
    settings["fit"].update(
        stripflag=1, stripalgorithm=1, snipwidth=24, use_limit=1, xmin=40, xmax=x.shape[1] * 3 // 7, fitweight=0
    )
    fit = FastXRFLinearFit().fitMultipleSpectra(
        y=x[None].astype(np.float32), configuration=settings, refit=False, save=False
    )
    return fit["parameters"]


def pca(x: np.ndarray, components: int = COMPONENTS) -> np.ndarray:
    from sklearn.decomposition import PCA

    return PCA(components, random_state=0).fit_transform(x)


def _cross_validated(x: np.ndarray, y: np.ndarray, *steps: Any, folds: int | None = None) -> np.ndarray:
    """Held-out predictions, and then the model of all the samples."""
    from sklearn.model_selection import LeaveOneOut, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), *steps)
    predicted = cross_val_predict(model, x, y, cv=folds or (LeaveOneOut() if len(x) <= 300 else 10))
    model.fit(x, y)
    return predicted


def lda(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return _cross_validated(x, classes(len(x)), PCA(COMPONENTS, random_state=0), LinearDiscriminantAnalysis())


def shrinkage(x: np.ndarray) -> np.ndarray:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return _cross_validated(x, classes(len(x)), LinearDiscriminantAnalysis("lsqr", "auto"), folds=10)


def mixture(x: np.ndarray) -> np.ndarray:
    """Each class is a mixture of one to three parts, as BIC prefers."""
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.mixture import GaussianMixture

    def fitted(members: np.ndarray) -> GaussianMixture:
        tried = [GaussianMixture(count, covariance_type="tied", random_state=0).fit(members) for count in (1, 2, 3)]
        return min(tried, key=lambda one: one.bic(members))

    class Mixtures(ClassifierMixin, BaseEstimator):
        def fit(self, x: np.ndarray, y: np.ndarray) -> Mixtures:
            self.mixtures_ = [fitted(x[y == code]) for code in np.unique(y)]
            return self

        def predict(self, x: np.ndarray) -> np.ndarray:
            return np.argmax([one.score_samples(x) for one in self.mixtures_], axis=0)

    return _cross_validated(x, classes(len(x)), Mixtures(), folds=10)


def forest(x: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    return _cross_validated(x, classes(len(x)), RandomForestClassifier(n_jobs=-1, random_state=0), folds=10)


def auto(x: np.ndarray) -> np.ndarray:
    """Each fold chooses between shrinkage LDA, by inner folds, and a forest, by its out-of-bag score."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    def chosen(x: np.ndarray, y: np.ndarray) -> Any:
        linear = LinearDiscriminantAnalysis("lsqr", "auto")
        trees = RandomForestClassifier(oob_score=True, random_state=0).fit(x, y)
        return trees if trees.oob_score_ > cross_val_score(linear, x, y).mean() else linear.fit(x, y)

    y, predicted = classes(len(x)), np.empty(len(x), int)
    for train, test in StratifiedKFold(10).split(x, y):
        predicted[test] = chosen(x[train], y[train]).predict(x[test])
    chosen(x, y)
    return predicted


def plsda(x: np.ndarray) -> np.ndarray:
    from sklearn.cross_decomposition import PLSRegression

    return _cross_validated(x, np.eye(3)[classes(len(x))], PLSRegression(5, scale=False))


def mahalanobis(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    return _cross_validated(x, classes(len(x)), PCA(COMPONENTS, random_state=0), QuadraticDiscriminantAnalysis())


def _searched(x: np.ndarray, parameter: str, *steps: Any) -> np.ndarray:
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    return GridSearchCV(make_pipeline(*steps), {parameter: range(1, 16)}, cv=10).fit(x, response(x)).predict(x)


def pls(x: np.ndarray) -> np.ndarray:
    from sklearn.cross_decomposition import PLSRegression

    return _searched(x, "plsregression__n_components", PLSRegression(scale=False))


def pcr(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LinearRegression

    return _searched(x, "pca__n_components", PCA(random_state=0), LinearRegression())


def effects(x: np.ndarray) -> np.ndarray:
    """One factor on Euclidean distances, where F rises with the sum of squares between the groups."""
    from scipy.stats import permutation_test

    centred = x - x.mean(axis=0)

    def between(y: np.ndarray) -> float:
        members = np.eye(3)[y]
        return ((members.T @ centred) ** 2).sum(axis=1) @ (1 / members.sum(axis=0))

    options = {"permutation_type": "pairings", "n_resamples": 999, "alternative": "greater"}
    return permutation_test([classes(len(x))], between, **options).pvalue


def factor(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import FactorAnalysis

    return FactorAnalysis(4, rotation="varimax").fit_transform(scale(x))


def ward(x: np.ndarray) -> np.ndarray:
    from fastcluster import linkage_vector
    from scipy.cluster.hierarchy import fcluster

    return fcluster(linkage_vector(x, "ward"), 5, "maxclust")


def kmeans(x: np.ndarray) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(5, n_init=100, random_state=0).fit_predict(x)


def two_step(x: np.ndarray) -> np.ndarray:
    from sklearn.cluster import KMeans

    first = KMeans(min(200, len(x) // 3), n_init=1, random_state=0).fit(x)
    return ward(first.cluster_centers_)[first.labels_]


def zones(x: np.ndarray) -> np.ndarray:
    """Ward's method, joining only neighbours."""
    from scipy.sparse import eye_array
    from sklearn.cluster import AgglomerativeClustering

    return AgglomerativeClustering(5, connectivity=eye_array(len(x), k=1).tocsr()).fit_predict(x)


def classical(x: np.ndarray) -> np.ndarray:
    from sklearn.manifold import ClassicalMDS

    return ClassicalMDS().fit_transform(x)


def nonmetric(x: np.ndarray) -> np.ndarray:
    from sklearn.manifold import MDS

    return MDS(metric_mds=False, init="classical_mds", n_init=1).fit_transform(x)


def correspondence(x: np.ndarray) -> np.ndarray:
    import pandas as pd
    from prince import CA

    return CA(3).fit(pd.DataFrame(x)).row_coordinates(pd.DataFrame(x)).to_numpy()


def gc_pipeline(folder: Path) -> np.ndarray:
    """Files to peak table and PCA on both cores: pandas, pybaselines, msalign and SciPy. Returns areas in pA s."""
    import pandas as pd
    from joblib import Parallel, delayed
    from pybaselines import Baseline
    from scipy.signal import find_peaks

    def corrected(path: Path) -> np.ndarray:
        y = pd.read_csv(path).iloc[:, 1].to_numpy()
        return y - Baseline(check_finite=False).arpls(y, lam=1e9)[0]

    paths = sorted(folder.glob("*.csv"))
    first = corrected(paths[0])
    batches = Parallel(-1)(
        delayed(lambda some: align(np.array([first, *map(corrected, some)]))[1:])(paths[i : i + 25])
        for i in range(0, len(paths), 25)
    )
    x = np.vstack(batches)
    found, reach = find_peaks(x.mean(axis=0), prominence=2, distance=x.shape[1] / 150)[0], x.shape[1] // 200
    areas = np.column_stack([x[:, at - reach : at + reach].sum(axis=1) for at in found]) * 1200 / x.shape[1]
    pca(scale(areas))
    return areas


def dask_pipeline(path: Path) -> np.ndarray:
    """pybaselines under map_blocks, then Dask's SVD, on two workers. Returns the eigenvalues."""
    import dask.array as da
    from distributed import Client

    def load(start: int) -> np.ndarray:
        with h5py.File(path) as file:
            return file["counts"][start : start + 2000]

    with h5py.File(path) as file:
        count, width = file["counts"].shape
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        starts = da.arange(0, count, 2000, chunks=1)
        raw = starts.map_blocks(lambda start: load(start[0]), chunks=(2000, width), new_axis=1, meta=np.empty((0, 0)))
        x = raw.map_blocks(lambda block: asls(block).astype(np.float32), meta=np.empty((0, 0), np.float32)).persist()
        left, singular, _ = da.linalg.svd_compressed(
            x - x.mean(axis=0), COMPONENTS, iterator="QR", n_power_iter=4, seed=0
        )
        return da.compute(left, singular)[1] ** 2 / (count - 1)


if __name__ == "__main__":
    name, source = sys.argv[1], Path(sys.argv[2])
    if name.endswith("_pipeline"):
        result = globals()[name](source)
    else:
        with h5py.File(source) as opened:
            result = globals()[name](opened["counts"][:])
    with h5py.File("peer.h5", "w") as opened:
        opened["result"] = result
