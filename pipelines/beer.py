"""Brands, plants and a year of batches, from simulated GC traces:  python pipelines/beer.py [FOLDER]"""

import sys
from pathlib import Path

import spectra

root = Path(__file__).parents[1]
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")

for study, group in [("brands", "factor"), ("plants", "consistency"), ("batches", "consistency")]:
    results = spectra.run(root / "configs" / f"beer-{study}.yaml", output=folder / f"beer-{study}.h5", force=True)
    print(f"{study.capitalize()}\n{results[group].attrs['note']}\n")

later = spectra.apply(
    folder / "beer-batches.h5",
    root / "data" / "beer" / "new.csv.xz",
    samples=root / "data" / "beer" / "new-samples.csv",
    output=folder / "beer-later.h5",
    force=True,
)
print(spectra.summary(later))
