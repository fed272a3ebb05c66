"""The commands and their options."""

import argparse
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

from embedtrust import __version__
from embedtrust.cli import _values as values
from embedtrust.cli._values import setting

_COMMANDS = {
    "demo": "do the whole job on simulated gamma-ray bursts",
    "run": "audit a map of a table, and classify every row",
    "audit": "flag each row of a map as trustworthy, intermediate or dubious",
    "classify": "give every row class probabilities, from a few labels",
    "tune": "find the reducer settings with the best map, and audit it",
    "predict": "place, flag and classify new rows with a saved model",
    "reducers": "list the reducers that are installed",
}

_FORMATS = "delimited text, JSON lines, .xlsx, Parquet, FITS, ECSV, VOTable, .npy or .h5ad"

_DEFAULT_METHOD = {
    "permute": "auto",
    "permutations": "auto",
    "kernel": "knn",
    "gamma": "auto",
    "calibrate": True,
    "check_islands": True,
}
_PAPERS: dict[str | None, dict[str, Any]] = {
    None: {},
    "grb": {
        "permute": "rows",
        "permutations": 100,
        "kernel": "rbf",
        "gamma": 20,
        "calibrate": False,
        "check_islands": False,
    },
    "scdeed": {"permute": "columns", "permutations": 1, "check_islands": False},
}

# Options that mean nothing without another.
_NEEDS = {
    "labels": "label",
    "confidence": "label",
    "candidates": "label",
    "labels_id": "labels",
    "id_prefix": "labels",
    "skip_unmatched": "labels",
    "embedding_id": "embedding_file",
    "errors": "new",
}

_DIALECT: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook, or the table of a FITS file"},
    "separator": {"type": values.separator, "metavar": "SEP", "help": "comma, tab, space, ..."},
    "decimal": {"type": values.decimal, "metavar": "MARK", "help": "point or comma"},
    "encoding": {"metavar": "NAME", "help": "such as cp1252 or utf-16 (default: UTF-8)"},
    "header-line": {
        "type": values.whole(0),
        "metavar": "N",
        "help": "the line with the column names, or 0 for none",
    },
}

# What most runs need. --help shows these, and --help-all the rest too.
_COMMON = {
    *("--id", "--features", "--exclude", "--log", "--bad-values", "--standardise", "--label"),
    *("--embedding", "--reducer", "--priors", "--out", "--save-model", "--rows", "--grid"),
    "--groups",
}
_NOT_ITS_OWN = {"audit": "--priors", "tune": "--priors", "classify": "--groups"}

# An option's flag, the name of its value, its help, and anything else for add_argument.
_Option = tuple[str, str | None, str, dict[str, Any]]
_SWITCH = {"action": "store_true"}
_FILE = {"type": Path}
_NAMES = {"type": values.names, "action": "extend", "default": []}
_RANGES = {"type": values.ranges, "action": "extend", "default": []}

# fmt: off
_ERRORS: _Option = (
    "--errors", "PATTERNS", "the new rows' columns of standard deviations, as in '*_error', where "
    "* is a feature's name, or t90=dt", _NAMES,
)
_TRACEBACK: _Option = ("--traceback", None, "show where an error arose", _SWITCH)

_INPUT: dict[str, list[_Option]] = {
    "rows": [
        ("--id", "COL", "the column that names the rows", {}),
        ("--ids", "FILE", "the rows' names, one a line, for a .npy array", _FILE),
        ("--groups", "COL", "summarise the flags for each value of this column, and compare "
         "the groups pair by pair", {}),
        ("--color-by --colour-by", "COLS", "columns to colour the map by, in a figure and in the "
         "report, which then holds their values", _NAMES),
        ("--new", "FILE", "fresh rows to place, flag and classify against the table", _FILE),
        _ERRORS,
    ],
    "features": [
        ("--features", "COLS", "names or patterns such as 'pc*' (default: all numeric)", _NAMES),
        ("--exclude", "COLS", "columns to leave out", _NAMES),
        ("--log", "COLS", "take the log10 of these columns", _NAMES),
        ("--range", "COL=LOW:HIGH", "valid values, before any log; an end may be empty", _RANGES),
        ("--bad-values", None, "what to do with missing, non-numeric, out-of-range or unloggable "
         "values: stop (default), drop the row, or fill them in from similar rows",
         {"choices": ["stop", "drop", "fill"], "default": "stop"}),
        ("--standardise --standardize", None, "scale each column to mean 0 and variance 1",
         _SWITCH),
        ("--keep-scale", None, "go on even if a column or two decide every distance", _SWITCH),
        ("--matrix", "KEY", "for .h5ad: a key of obsm, X or a layer (default: as Scanpy did)", {}),
        ("--neighbors-key", "KEY", "for .h5ad: the graph in uns that the map was made from "
         "(default: the one that fits the map)", {}),
    ],
    "labels": [
        ("--label", "COL", "the column of known classes, blank where unknown", {}),
        ("--confidence", "COL", "a column beside it: each label's chance of being right", {}),
        ("--candidates", "COL", "a column that is true for the rows that can still be labelled",
         {}),
        ("--labels", "FILE", "a second file that holds the --label column", _FILE),
        ("--labels-id", "COL", "its id column (default: as --id)", {}),
        ("--id-prefix", "OLD=NEW", "rewrite the start of its ids, as in GRB=bn",
         {"type": values.pair}),
        ("--skip-unmatched", None, "list and skip labels that match no row", _SWITCH),
        ("--unlabelled", "WORDS", "labels that mean 'not known'", _NAMES),
    ],
    "an existing map": [
        ("--embedding", "COLS", "its coordinate columns, or its key in obsm",
         {"type": values.names}),
        ("--embedding-file", "FILE", "a second file that holds those columns", _FILE),
        ("--embedding-id", "COL", "its id column (default: as --id)", {}),
    ],
}

_METHOD: dict[str, list[_Option]] = {
    "the map and its audit": [
        ("--reducer", "NAME", "umap (default), tsne, pacmap (the demo's default), pca, a plugin, "
         "or module:Class for any class with fit_transform", {}),
        ("--reducer-param", "NAME=VALUE", "its settings, as in n_neighbors=30,min_dist=0.3",
         {"type": values.parameters, "action": "extend", "default": []}),
        ("--pca", "K", "reduce to K principal components first, anew for each shuffle",
         {"type": values.whole(1)}),
        ("--metric", "NAME", "the distance between rows (default: euclidean)", {}),
        ("--neighborhood", "SIZE", "a share of the rows or a count (default: 0.5)",
         {"type": setting("neighborhood")}),
        ("--local-neighborhood", "K", "rows behind the local score (default: 30)",
         {"type": setting("local_neighborhood")}),
        ("--permute", None, "shuffle within each row, each row of the centred table, or each "
         "column (default: auto)", {"choices": ["auto", "rows", "centred-rows", "columns"]}),
        ("--permutations", "N", "how many shuffles (default: auto, until the flags settle)",
         {"type": setting("n_permutations")}),
        ("--dubious-quantile", "Q", "of the null (default: 0.05)",
         {"type": setting("dubious_quantile")}),
        ("--trustworthy-quantile", "Q", "of the null (default: 0.95)",
         {"type": setting("trustworthy_quantile")}),
        ("--repeats", "N", "make the map with N seeds, and report how stable each flag is",
         {"type": setting("n_repeats"), "default": 1}),
        ("--check-islands", None, "test which islands are real, and flag broken rows as dubious "
         "(default); without it the flags are as published",
         {"action": argparse.BooleanOptionalAction}),
        ("--max-reference", "N", "score against at most N sampled rows (default: auto)",
         {"type": setting("max_reference")}),
    ],
    "classification": [
        ("--priors", "CLASS=SHARE,...", "rough class shares, on any scale",
         {"type": values.priors}),
        ("--prior-mode", None, "match makes the predicted shares equal the priors (default: soft)",
         {"choices": ["soft", "match"], "default": "soft"}),
        ("--prior-range", "CLASS=LOW:HIGH", "report what changes over this range of a prior",
         _RANGES),
        ("--kernel", None, "the similarity graph (default: knn)", {"choices": ["knn", "rbf"]}),
        ("--neighbors", "K", "neighbours in the knn graph", {"type": setting("n_neighbors")}),
        ("--gamma", "G", "sharpness of the rbf kernel (default: auto)", {"type": setting("gamma")}),
        ("--calibrate", None, "with --no-calibrate, the published formula",
         {"action": argparse.BooleanOptionalAction}),
        ("--no-held-out", None, "skip the leave-one-out evaluation", _SWITCH),
    ],
    "output and running": [
        ("--out", "DIR", "the folder for the results (required)", {"required": True, **_FILE}),
        ("--save-model", "FILE", "keep the fit in one file, for embedtrust predict", _FILE),
        ("--format", "FORMATS", "of the figures: any of png (default), pdf, svg",
         {"type": values.figure_formats, "default": ["png"]}),
        ("--axes", "I,J", "the axes to draw, of a map with more than two (default: 1,2)",
         {"type": values.axes, "default": (0, 1)}),
        ("--paper", None, "follow the GRB papers or scDEED where our defaults depart from them",
         {"choices": ["grb", "scdeed"]}),
        ("--seed", "N", "fixes the result (default: 0)", {"type": values.whole(0), "default": 0}),
        ("--jobs", "N", "cores to use (default: all)", {"type": setting("n_jobs"), "default": -1}),
        ("--scheduler", "ADDRESS", "run the shuffles and the search on this Dask cluster", {}),
        ("--quiet", None, "show no progress line", _SWITCH),
        _TRACEBACK,
    ],
}

_OWN: dict[str, list[_Option]] = {
    "demo": [
        ("--rows", "N", "how many bursts (default: 2512)",
         {"type": values.whole(60), "default": 2512}),
    ],
    "predict": [
        ("--out", "DIR", "write results.csv to this folder (default: print JSON lines)", _FILE),
        ("--json", None, "print JSON lines, and nothing else, even with --out", _SWITCH),
        _ERRORS,
        ("--id", "COL", "the column that names the rows (default: as when the model was made)", {}),
        ("--bad-values", None, "what a wrong value does: stop, drop its row, or count as missing "
         "(default: as when the model was made)", {"choices": ["stop", "drop", "fill"]}),
        ("--quiet", None, "show no progress, and print no summary of the rows", _SWITCH),
        _TRACEBACK,
    ],
    "tune": [
        ("--grid", "NAME=V1,V2,...", "values to try for a reducer setting, or for 'reducer'; "
         "repeat it to combine them (default: the reducer's own grid)",
         {"type": values.grid, "action": "append", "default": []}),
    ],
}
# fmt: on


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"embedtrust: error: {message} (see {self.prog} --help)\n")


def _add(
    parser: argparse.ArgumentParser, groups: dict[str, list[_Option]], brief: Collection[str] = ()
) -> None:
    """Add the options. If any are named in `brief`, the help shows only those."""
    for title, options in groups.items():
        group = parser if brief else parser.add_argument_group(title)
        for flags, metavar, text, more in options:
            named: dict[str, Any] = {"metavar": metavar} if metavar else {}
            action = group.add_argument(*flags.split(), help=text, **named, **more)
            if brief and flags.split()[0] not in brief:
                action.help = argparse.SUPPRESS


def _add_dialects(parser: argparse.ArgumentParser, brief: bool, *files: str) -> None:
    group = parser.add_argument_group(
        "how the table is written, where that cannot be told from the file",
        None
        if brief or not files
        else "For the other files, start these with --labels-, --embedding- or --new-.",
    )
    for name, settings in _DIALECT.items():
        for prefix in ("", *files):
            action = group.add_argument(f"--{prefix}{name}", **settings)
            if brief or prefix:
                action.help = argparse.SUPPRESS


def _add_predict(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s MODEL TABLE [--out DIR] [options]"
    command.epilog = "The exit status is 3 if some row got no class."
    command.add_argument("model", metavar="MODEL", type=Path, help="a file from --save-model")
    text = f"{_FORMATS}; or - for standard input"
    command.add_argument("table", metavar="TABLE", type=Path, help=text)
    command.add_argument("--help-all", action="help", help=argparse.SUPPRESS)
    _add(command, {"input and output": _OWN["predict"]})
    _add_dialects(command, brief=False)


def build_parser(brief: bool = True) -> argparse.ArgumentParser:
    """Return the parser of the whole command line. A `brief` one's help omits the rarer options."""
    parser = _Parser(
        prog="embedtrust",
        description="Which points on a map you can believe, and what everything else is.",
        epilog="Start with: embedtrust demo --out demo",
    )
    parser.add_argument("--version", action="version", version=f"embedtrust {__version__}")
    parser.set_defaults(traceback=False)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            allow_abbrev=False,
        )
        if name == "reducers":
            continue
        if name == "predict":
            _add_predict(command)
            continue
        command.usage = f"%(prog)s {'' if name == 'demo' else 'TABLE '}--out DIR [options]"
        command.add_argument("--help-all", action="help", help="show every option and exit")
        if brief:
            command.epilog = "These are the options that most runs need. --help-all shows the rest."
        shown = _COMMON - {_NOT_ITS_OWN.get(name)} if brief else ()
        _add(command, {name: _OWN.get(name, [])}, shown)
        if name != "demo":
            command.add_argument("table", metavar="TABLE", type=Path, help=_FORMATS)
            _add(command, _INPUT, shown)
        _add(command, _METHOD, shown)
        if name != "demo":
            _add_dialects(command, brief, "labels-", "embedding-", "new-")
    return parser


def parse_options(argv: Sequence[str]) -> argparse.Namespace:
    """Return the options, or exit with a usage error."""
    parser = build_parser(brief="--help-all" not in argv)
    options = parser.parse_args(argv)
    if options.command == "reducers":
        return options
    parser.prog += f" {options.command}"
    options.command_line = shlex.join(["embedtrust", *argv])
    options.given = list(dict.fromkeys(word.partition("=")[0] for word in argv))
    if options.command == "predict":
        return options
    options.classifies = options.command in ("demo", "run", "classify")
    options.audits = options.command != "classify"
    if (
        options.gamma is not None
        and (options.kernel or _PAPERS[options.paper].get("kernel")) != "rbf"
    ):
        parser.error("--gamma needs --kernel rbf")
    options.paper_gamma = options.gamma is None and "gamma" in _PAPERS[options.paper]
    for name, value in (_DEFAULT_METHOD | _PAPERS[options.paper]).items():
        if getattr(options, name) is None:
            setattr(options, name, value)
    options.flags = options.audits and options.permutations != 0
    options.check_islands = options.audits and options.check_islands
    if options.command == "demo":
        if not (options.reducer or options.reducer_param or options.paper):
            options.reducer = "pacmap"  # on a new machine it compiles in a fraction of UMAP's time
        return options

    for name, needed in _NEEDS.items():
        if getattr(options, name) and not getattr(options, needed):
            parser.error(f"--{name} needs --{needed}".replace("_", "-"))
    if options.classifies and not options.label:
        parser.error(f"{options.command} needs --label COL; without labels, use embedtrust audit")
    if options.errors and not options.classifies:
        parser.error("--errors bears on class probabilities; use embedtrust run or classify")
    if options.prior_range and not options.priors:
        parser.error("--prior-range needs --priors, whose scale it shares")
    if options.standardise and options.keep_scale:
        parser.error("--standardise and --keep-scale contradict each other")
    return options
