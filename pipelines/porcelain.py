"""Provenance of simulated porcelain, by major and by trace elements:  python pipelines/porcelain.py [FOLDER]"""

import sys
from pathlib import Path

import spectra

configs = Path(__file__).parents[1] / "configs"
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")

for elements in ("major", "trace"):
    results = spectra.run(
        configs / f"porcelain-{elements}.yaml", output=folder / f"porcelain-{elements}.h5", force=True
    )
    classify = results["classify"]
    print(f"By {elements} elements, {classify['accuracy'].item():.0%} of the known sherds are placed rightly.")
    print(classify["predicted"][~classify["cross_validated"]].to_series().to_string(header=False))
