"""Simulated hair spectra, whose groups hide behind a dominant PC1:  python pipelines/hair.py [FOLDER]"""

import sys
from pathlib import Path

import spectra

configs = Path(__file__).parents[1] / "configs"
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")

results = spectra.run(configs / "hair.yaml", output=folder / "hair.h5", force=True)
scores = results["pca/scores"].to_pandas()
between = scores.groupby(results["samples/treatment"].values).transform("mean").var() / scores.var()
for component, share in results["pca/explained_variance_ratio"].to_series().items():
    print(f"PC{component}: {share:.2%} of the variance, of which {between[component]:.0%} lies between the groups")
print(f"Held out, {results['classify/accuracy'].item():.0%} of the samples get their own treatment.")
