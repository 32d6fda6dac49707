"""The public classes, as scikit-learn and a Python user see them."""

import inspect
import pydoc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import spectra
from tests import simulated

CLASSES = [name for name in spectra.__all__ if hasattr(getattr(spectra, name), "fit")]
# Standards, an energy axis, peaks or depths, which random numbers lack.
NEED_REAL_DATA = {name for name in CLASSES if getattr(spectra, name).needs_real_data}
QUICK = {"Classify": {"method": "mixture", "cv": 2}}
EXPECTED_FAILURES = {
    "Bin": {"check_fit2d_1feature": "one channel cannot be binned, and the error speaks of channels"},
    "Normalize": {"check_estimators_dtypes": "a row of zeros has no total to divide by, and is refused"},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(set(CLASSES) - NEED_REAL_DATA))
def test_scikit_learns_checks(name):
    estimator = getattr(spectra, name)(**QUICK.get(name, {}))
    done = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES.get(name), on_skip=None)
    assert sum(check["status"] == "passed" for check in done) > 30


@pytest.mark.parametrize("name", CLASSES)
def test_help_explains_every_parameter(name):
    kind = getattr(spectra, name)
    described = {word.strip(",") for line in kind.__doc__.splitlines() for word in line.partition(" : ")[0].split()}
    assert set(inspect.signature(kind).parameters) <= described
    assert "Annotated" not in str(inspect.signature(kind))
    assert "BaseModel" not in pydoc.render_doc(kind)


def test_labels_come_back_as_they_were_given():
    codes = np.repeat([0, 1, 2], 15)
    x = 8 * np.eye(3, 5)[codes] + np.random.default_rng(0).normal(size=(45, 5))
    stranger = np.full((1, 5), 40)
    for labels, none in [
        (codes * 10, -1),
        (codes - 1, -2),
        (codes / 2, -1),
        (np.array(list("abc"))[codes], "unassigned"),
    ]:
        model = spectra.Classify(cv=3).fit(x, labels)
        assert model.predict(np.vstack([8 * np.eye(3, 5), stranger])).tolist() == [*labels[::15].tolist(), none]
        assert model.classes_.tolist() == labels[::15].tolist()


def test_names_of_features_pass_through_a_pipeline():
    frame = pd.DataFrame(simulated.low_rank(4, 2, 0)(20), np.arange(20) * 2, ["Fe", "Rb", "Sr", "Zr"])
    pipeline = make_pipeline(spectra.Scale(), spectra.PCA(2)).set_output(transform="pandas")
    scores = pipeline.fit_transform(frame)
    assert (list(scores.columns), list(scores.index)) == (["PC1", "PC2"], list(frame.index))
    assert list(pipeline[:1].get_feature_names_out()) == list(pipeline.feature_names_in_) == list(frame.columns)
    assert {"explained_variance_", "n_features_in_"} <= set(dir(pipeline[-1]))
    pd.testing.assert_frame_equal(pipeline.transform(frame.iloc[:, ::-1]), scores)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "stage", [spectra.Scale(), spectra.SNIP(half_window=3), spectra.Crop(low=450), spectra.Normalize()]
)
def test_a_stage_keeps_what_it_is_given(stage, lazy):
    coords = {
        "run": pd.date_range("2024-01-01", periods=6),
        "wavelength": ("wavelength", np.linspace(400, 700, 50), {"units": "nm", "long_name": "λ"}),
        "divisor": ("run", list("abcdef")),
        "lab": "north",
    }
    data = xr.DataArray(
        np.random.default_rng(0).gamma(9, size=(6, 50)), coords, ("run", "wavelength"), "A", {"lamp": "D2"}
    )
    done = stage.fit_transform(data.chunk(run=4) if lazy else data)
    assert (done.dims, done.name, done.attrs["lamp"], done.wavelength.attrs) == (
        data.dims,
        "A",
        "D2",
        data.wavelength.attrs,
    )
    for name in ("run", "divisor", "lab"):
        xr.testing.assert_identical(done[name].variable, data[name].variable)
    with pytest.raises(spectra.DataError, match="fitted on 400 to 700 nm"):
        stage.transform(data.assign_coords(wavelength=data.wavelength + 500))


def test_settings_are_checked_by_fit():
    with pytest.raises(spectra.UsageError, match="'half_window' is 0"):
        spectra.SNIP(half_window=0).fit(simulated.counts(3))
    assert spectra.PCA(components=3).fit(simulated.counts(9)).n_components_ == 3
