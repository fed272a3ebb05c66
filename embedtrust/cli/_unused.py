"""Options that a run accepts, so that one line serves every command, but has no use for."""

from argparse import Namespace

from embedtrust._io.tables import DIALECT_SETTINGS
from embedtrust.cli._h5ad import is_h5ad

_CLASSES = (
    "priors prior-mode prior-range confidence candidates kernel neighbors gamma calibrate "
    "no-calibrate no-held-out"
)
_NULL = "permute dubious-quantile trustworthy-quantile repeats"
_DIALECT = " ".join(DIALECT_SETTINGS).replace("_", "-")


def describe_unused(options: Namespace) -> list[str]:
    """Return a sentence for each reason why some of the given options go unused."""
    said, left = [], list(options.given)
    for applies, reason, names in _reasons(options):
        unused = [flag for flag in left if flag in {f"--{name}" for name in names.split()}]
        if applies and unused:
            listed = ", ".join(flag + _remaining_use(options, flag) for flag in unused)
            said.append(f"Ignored {listed}, since {reason}.")
            left = [flag for flag in left if flag not in unused]
    return said


def _reasons(options: Namespace) -> list[tuple[bool, str, str]]:
    """Return whether each reason applies, its words, and the options that it leaves unused."""
    given, command = vars(options).get, options.command
    tunes, flags = command == "tune", options.flags
    audit = f"{_NULL} permutations check-islands no-check-islands groups scheduler"
    audit += " paper" * (options.paper == "scdeed")
    reducer = "reducer reducer-param"
    has_map = bool(given("embedding") or given("embedding_file"))
    reasons = [
        (not options.classifies, f"{command} gives no classes; run does", _CLASSES),
        (not options.audits, f"{command} flags nothing; run does", audit),
        (not flags, "--permutations 0 flags nothing", _NULL + " scheduler" * (not tunes)),
        (not (flags or options.check_islands), "the run makes no flags or islands", "groups"),
        (has_map and not (flags or tunes), "the run makes no map", reducer),
        ("reducer" in dict(given("grid", ())), "--grid names the reducers", reducer),
        (not given("label"), "there is no --label", "unlabelled"),
        (command != "demo" and is_h5ad(options.table), "the table is AnnData", f"ids {_DIALECT}"),
    ]
    for file in ("labels", "embedding-file", "new"):
        names = " ".join(f"{file.removesuffix('-file')}-{name}" for name in _DIALECT.split())
        reasons.append((not given(file.replace("-", "_")), f"there is no --{file}", names))
    return reasons


def _remaining_use(options: Namespace, flag: str) -> str:
    if flag == "--priors" and options.label:
        return " (except to spell the labels)"
    if flag in ("--confidence", "--candidates", "--groups"):
        return " (except that its column is no feature)"
    return ""
