"""Time first runs, which compile, and a warm run from start to exit, as a Markdown table.

    python benchmarks/start_up.py

Each first run has empty caches of its own, so the machine's are left alone. Run it on a quiet
machine; it takes about five minutes on two cores.
"""

import os
import tempfile
from pathlib import Path

import pandas as pd
from audit_quality import print_table
from speed import in_new_process

from embedtrust.datasets import make_grb_like


def start_up(folder):
    def timed(cache, *arguments):
        caches = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(folder / cache))
        before = os.times()
        seconds = in_new_process(*arguments, **caches)[0]
        after = os.times()
        cpu = after.children_user + after.children_system
        return seconds, cpu - before.children_user - before.children_system

    def cells(times):
        return (f"{seconds:.3g} s" for seconds in times)

    bursts, table = make_grb_like(), folder / "bursts.csv"
    pd.concat([bursts.ids, bursts.data, bursts.target], axis=1).to_csv(table, index=False)
    demo = "-m", "embedtrust", "demo", "--out", folder / "demo"
    run = "-m", "embedtrust", "run", table, "--id", "name", "--label", "progenitor"
    run += "--out", folder / "run"

    yield "From start to exit", "Time", "CPU time"
    yield "`import umap`, first on a machine", *cells(timed("import", "-c", "import umap"))
    for name, cache, command in [("`demo`", "pacmap", demo), ("`run`, 2,512 x 30", "umap", run)]:
        yield f"{name}, first on a machine", *cells(timed(cache, *command))
        yield f"{name}, best of three more", *cells(min(timed(cache, *command) for _ in range(3)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(start_up(Path(folder)))
