"""Time every feature at ten times the usual rows, columns and classes, as a Markdown table.

    python benchmarks/tenfold.py [WORD ...]

Words choose the features whose names hold them. The data is simulated clusters with five labels
each. The maps are PCA's, so that the times are of embedtrust's own work. Run it on a quiet machine;
it takes about three minutes on two cores.
"""

import sys
import tempfile
from functools import cached_property
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from audit_quality import audit, print_table
from matplotlib import pyplot as plt
from sklearn.datasets import make_classification
from speed import in_new_process, timed

from embedtrust import PriorWeightedLabelPropagation, load_model, plot, save_model
from embedtrust.model_selection import leave_one_out, prior_sensitivity, suggest_labels, tune
from embedtrust.report import write_report
from embedtrust.single_cell import annotate_anndata, audit_anndata

SHAPES = {
    "2,500 x 30, 4 classes": (2500, 30, 4),
    "Rows": (25_000, 30, 4),
    "Columns": (2500, 300, 4),
    "Classes": (2500, 30, 40),
}


class Study:
    """A table, new rows a tenth as many, and what the features need besides."""

    def __init__(self, folder, n_rows, n_columns, n_classes):
        X, classes = make_classification(
            n_rows + n_rows // 10,
            n_columns,
            n_informative=12,
            n_classes=n_classes,
            n_clusters_per_class=1,
            class_sep=3,
            random_state=0,
        )
        rows = pd.DataFrame(X).add_prefix("x").rename(index="row{}".format).rename_axis("id")
        self.X, self.new = rows[:n_rows], rows[n_rows:]
        self.truth = pd.Series(classes[:n_rows], self.X.index).map("c{}".format)
        self.y = self.truth.where(self.truth.groupby(self.truth).cumcount() < 5)
        self.priors = self.truth.value_counts().to_dict()
        self.gappy = self.new.mask(np.random.default_rng(0).random(self.new.shape) < 0.1)
        self.errors = self.new * 0 + 0.1
        self.folder, self.path = folder, folder / "model.embedtrust"
        self.X.assign(label=self.y, group=self.truth).to_csv(folder / "table.csv")
        self.new.to_csv(folder / "new.csv")

    def fit_audit(self):
        return audit("pca", check_islands=True, n_jobs=None).fit(self.X)

    def fit_model(self):
        return PriorWeightedLabelPropagation(self.priors, random_state=0).fit(self.X, self.y)

    audit, model = cached_property(fit_audit), cached_property(fit_model)

    @cached_property
    def loaded(self):
        save_model(self.path, self.audit, self.model)
        return load_model(self.path)

    def cells(self):
        obs, obsm = self.y.to_frame("label"), {"X_pca": self.X.to_numpy()}
        return anndata.AnnData(obs=obs, obsm=obsm | {"X_map": self.audit.embedding_})

    def draw(self, display, *fitted):
        display.from_estimator(*fitted).figure_.savefig(self.folder / "figure.png")
        plt.close("all")

    def command(self, *words):
        in_new_process("-m", "embedtrust", *words, "--id", "id", "--out", self.folder / words[0])

    def table_command(self, name, *words):
        options = "--label", "label", "--groups", "group", "--reducer", "pca"
        self.command(name, self.folder / "table.csv", *options, *words)


FEATURES = {
    "Audit": Study.fit_audit,
    "`compare_groups`": lambda s: s.audit.compare_groups(s.truth),
    "`place`": lambda s: s.audit.place(s.new),
    "`tune`": lambda s: tune(audit("pca", n_jobs=None), s.X),
    "Propagation": Study.fit_model,
    "The same, and `novelty_`": lambda s: s.fit_model().novelty_,
    "The same, and `summary`": lambda s: s.fit_model().summary(),
    "The same, and `suggest_labels`": lambda s: suggest_labels(s.fit_model()),
    "`predict_proba`": lambda s: s.model.predict_proba(s.new),
    "`leave_one_out`": lambda s: leave_one_out(s.model),
    "`prior_sensitivity`": lambda s: prior_sensitivity(s.model, {"c0": (0.01, 0.5)}),
    "`save_model`": lambda s: save_model(s.path, s.audit, s.model),
    "A saved model's `predict`": lambda s: s.loaded.predict(s.new),
    "The same, a tenth of values missing": lambda s: s.loaded.predict(s.gappy),
    "The same, with `errors`": lambda s: s.loaded.predict(s.new, errors=s.errors),
    "`audit_anndata`": lambda s: audit_anndata(s.cells(), "map", matrix="X_pca", reducer="pca"),
    "`annotate_anndata`": lambda s: annotate_anndata(s.cells(), "label", matrix="X_pca"),
    "Reliability figure": lambda s: s.draw(plot.ReliabilityDisplay, s.audit),
    "Islands figure": lambda s: s.draw(plot.IslandDisplay, s.audit),
    "Class maps": lambda s: s.draw(plot.ClassProbabilityDisplay, s.model, s.audit.embedding_),
    "`write_report`": lambda s: write_report(s.folder / "report.html", s.audit, s.model),
    "`embedtrust audit`": lambda s: s.table_command("audit"),
    "`embedtrust run --save-model`": lambda s: s.table_command("run", "--save-model", s.path),
    "`embedtrust predict`": lambda s: s.command("predict", s.path, s.folder / "new.csv"),
}


def tenfold(folder, words):
    yield "Feature", *SHAPES
    studies = [Study(Path(tempfile.mkdtemp(dir=folder)), *shape) for shape in SHAPES.values()]
    for study in studies:
        study.loaded.predict(study.new[:1])  # makes the fits that the features share
    for name, feature in FEATURES.items():
        if not words or any(word in name for word in words):
            feature(studies[0])  # loads the compiled code
            usual, *larger = (timed(lambda: feature(study))[0] for study in studies)
            yield name, f"{usual:.2g} s", *(f"{s:.3g} s, {s / usual:.1f}x" for s in larger)


if __name__ == "__main__":
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder:
        print_table(tenfold(folder, sys.argv[1:]))
