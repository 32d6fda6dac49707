"""Time spectra beside its peers:  python benchmarks/run.py [SECTION [NAME...]]

Prints the tables of docs/benchmarks.md. It needs benchmarks/requirements.txt, the workloads and real
files in ../shared, and 30 GB in out/bench (or in SPECTRA_BENCH_DIR). Leave the machine otherwise idle.
"""

import compileall
import sys
import warnings

import jobs
from features import features
from maps import maps
from pages import pages
from readers import readers, tables
from threadpoolctl import threadpool_info
from timing import HERE, WORK
from verdicts import growth

SECTIONS = {
    section.__name__: section
    for section in (
        jobs.main,
        jobs.floor,
        jobs.solver,
        jobs.shapes,
        jobs.startup,
        jobs.studies,
        jobs.release,
        jobs.scale,
        readers,
        tables,
        features,
        growth,
        maps,
        pages,
    )
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers'
    compileall.compile_dir(HERE.parent / "spectra", quiet=1)  # as pip has done for the peers
    WORK.mkdir(parents=True, exist_ok=True)
    print(
        "BLAS:",
        *{
            f"{pool['internal_api']} {pool.get('architecture')}, {pool['num_threads']} threads"
            for pool in threadpool_info()
            if pool["user_api"] == "blas"
        },
    )
    for name in sys.argv[1:2] or SECTIONS:
        SECTIONS[name](sys.argv[2:])
