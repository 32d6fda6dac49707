"""A methods paragraph, with every setting, version and source."""

import os
import re
from pathlib import Path
from typing import Any

import xarray as xr
import yaml

from spectra.analyses import ANALYSES
from spectra.core.errors import counted
from spectra.core.estimator import Registry
from spectra.preprocessing import STAGES

SOURCES = {
    "Ryan 1988": "Ryan, C. G. et al. (1988). Nucl. Instrum. Methods Phys. Res. B 34, 396.",
    "Eilers 2005": (
        "Eilers, P. H. C. and Boelens, H. F. M. (2005). "
        "Baseline correction with asymmetric least squares smoothing. Leiden University Medical Centre report."
    ),
    "Baek 2015": "Baek, S.-J. et al. (2015). Analyst 140, 250.",
    "Zhang 2010": "Zhang, Z.-M. et al. (2010). Analyst 135, 1138.",
    "Savitzky 1964": "Savitzky, A. and Golay, M. J. E. (1964). Anal. Chem. 36, 1627.",
    "Elam 2002": "Elam, W. T. et al. (2002). Radiat. Phys. Chem. 63, 121.",
    "Keenan 2004": "Keenan, M. R. and Kotula, P. G. (2004). Surf. Interface Anal. 36, 203.",
    "Dieterle 2006": "Dieterle, F. et al. (2006). Anal. Chem. 78, 4281.",
    "Aitchison 1986": "Aitchison, J. (1986). The Statistical Analysis of Compositional Data. Chapman and Hall.",
    "Musco 2015": "Musco, C. and Musco, C. (2015). Adv. Neural Inf. Process. Syst. 28, 1396.",
    "Wold 1987": "Wold, S., Esbensen, K. and Geladi, P. (1987). Chemom. Intell. Lab. Syst. 2, 37.",
    "Hubert 2005": "Hubert, M., Rousseeuw, P. J. and Vanden Branden, K. (2005). Technometrics 47, 64.",
    "Box 1954": "Box, G. E. P. (1954). Ann. Math. Stat. 25, 290.",
    "Jackson 1979": "Jackson, J. E. and Mudholkar, G. S. (1979). Technometrics 21, 341.",
    "Fisher 1936": "Fisher, R. A. (1936). Ann. Eugen. 7, 179.",
    "Dayal 1997": "Dayal, B. S. and MacGregor, J. F. (1997). J. Chemom. 11, 73.",
    "Pomerantsev 2014": "Pomerantsev, A. L. and Rodionova, O. Y. (2014). J. Chemom. 28, 429.",
    "Kaiser 1958": "Kaiser, H. F. (1958). Psychometrika 23, 187.",
    "Ward 1963": "Ward, J. H. (1963). J. Am. Stat. Assoc. 58, 236.",
    "Kruskal 1964": "Kruskal, J. B. (1964). Psychometrika 29, 1.",
    "Greenacre 1984": "Greenacre, M. J. (1984). Theory and Applications of Correspondence Analysis. Academic Press.",
    "Lucas-Tooth 1961": "Lucas-Tooth, H. J. and Price, B. J. (1961). Metallurgia 64, 149.",
    "Ledoit 2004": "Ledoit, O. and Wolf, M. (2004). J. Multivar. Anal. 88, 365.",
    "Breiman 2001": "Breiman, L. (2001). Mach. Learn. 45, 5.",
    "Anderson 2001": "Anderson, M. J. (2001). Austral Ecol. 26, 32.",
    "Horn 1965": "Horn, J. L. (1965). Psychometrika 30, 179.",
    "Torgerson 1952": "Torgerson, W. S. (1952). Psychometrika 17, 401.",
    "Gower 1966": "Gower, J. C. (1966). Biometrika 53, 325.",
    "Holm 1979": "Holm, S. (1979). Scand. J. Stat. 6, 65.",
}
SOLVERS = {
    "exact": "an exact decomposition (Wold 1987)",
    "randomized": "randomized block Krylov iteration (Musco 2015)",
    "NIPALS": "NIPALS over the observed cells (Wold 1987)",
}
LIMITS = {
    "held-out samples": "scaled χ² distributions (Box 1954) matched to held-out samples",
    "textbook formulas": "the F distribution and the residual eigenvalues (Jackson 1979)",
}


def methods(results: xr.DataTree) -> tuple[str, list[str]]:
    """The paragraph, and the sources that it cites."""
    recipe = yaml.safe_load(results.attrs["recipe"])
    versions = {
        str(key).removesuffix("_version"): value
        for key, value in results.attrs.items()
        if str(key).endswith("_version") and key != "format_version"
    }
    libraries = ", ".join(f"{name} {number}" for name, number in versions.items() if name != "spectra")
    count = counted(results.attrs["totals"]["samples"], "sample")
    sentences = [
        f"Data of {count} ({results.attrs['formats']}) were analysed with spectra {versions['spectra']} ({libraries})."
    ]
    if results.attrs["kind"] == "apply":
        model = Path(results.attrs.get("model_file", "")).name or "of an earlier run"
        sentences.append(f"They were judged by the saved model {model}, with nothing refitted. It was made as follows.")
    if recipe["preprocess"]:
        sentences.append(
            f"Preprocessing was, in order: {'; '.join(_step(STAGES, step) for step in recipe['preprocess'])}."
        )
    if "pca" in results.children:
        pca = results["pca"].dataset
        robust = ", after outliers were set aside (adapted from Hubert 2005)" if recipe["pca"]["robust"] else ""
        sentences += [
            f"Principal components of {counted(pca.attrs['samples'], 'mean-centred sample')} were found by "
            f"{SOLVERS[pca.attrs['solver']]}{robust}, "
            f"and {len(pca['component'].values)} were kept ({pca.attrs['rule']}).",
            _limits(pca),
        ]
    if recipe["analyses"]:
        sentences.append(f"Further analyses were: {'; '.join(_step(ANALYSES, step) for step in recipe['analyses'])}.")
    if any(ANALYSES.find(key).kind for step in recipe["analyses"] for key in step):
        refitted = results.attrs.get("analysed") != "scores"
        sentences.append(
            "Scaling and any PCA were refitted within each validation fold."
            if refitted
            else "These used the scores of the one PCA of all samples."
        )
    paragraph = " ".join(sentences)
    return paragraph, sorted(source for key, source in SOURCES.items() if key in paragraph)


def _limits(pca: xr.Dataset) -> str:
    if pca.attrs["limits"] not in LIMITS:
        return "The samples were too few to set limits."
    if within := pca.attrs.get("within"):
        return f"Each sample was judged by the chance that a member of its {within} would lie as far out."
    return f"Limits on Hotelling's T² and the Q residual for new samples came from {LIMITS[pca.attrs['limits']]}."


def _step(registry: Registry, step: dict[str, dict[str, Any]]) -> str:
    [(key, params)] = step.items()
    settings = [f"{name} {_spelt(value)}" for name, value in params.items() if value not in ({}, [])]
    kind = registry.find(key)
    cited = [source for word, source in kind.cites.items() if word == key or word in params.values()]
    details = "; ".join(filter(None, [", ".join(settings), *cited]))
    return f"{kind.phrase} ({details})" if details else kind.phrase


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spelt(item)}" for name, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_spelt, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def portable_recipe(tree: xr.DataTree, folder: Path) -> str:
    """With paths relative to `folder`, so that a page that is passed on does not give away the user's own folders."""
    recipe = yaml.safe_load(tree.attrs["recipe"])
    given = recipe["input"]
    given["paths"] = [_relative(path, folder) for path in given["paths"]]
    if "samples" in given:
        given["samples"] = _relative(given["samples"], folder)
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True, default_flow_style=None)


def way_to_repeat(tree: xr.DataTree, folder: Path) -> str:
    """The command, for the folder of the report."""
    if tree.attrs["kind"] == "run":
        return "spectra run -c recipe.yaml"
    given, model = yaml.safe_load(tree.attrs["recipe"])["input"], tree.attrs.get("model_file")
    words = [_relative(model, folder) if model else "MODEL.h5"]
    words += [_relative(path, folder) for path in given["paths"]] or ["INPUT"]
    words += ["--samples", _relative(given["samples"], folder)] if "samples" in given else []
    quoted = (word if re.fullmatch(r"[\w./-]+", word) else f'"{word}"' for word in words)
    return f"spectra apply {' '.join(quoted)} -o again.h5"


def _relative(path: str, folder: Path) -> str:
    same_drive = Path(path).drive.lower() == folder.absolute().drive.lower()
    return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()
