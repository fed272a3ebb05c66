import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = sorted(ROOT.glob("embedtrust/**/*.py"))


def test_a_package_is_used_through_its_init():
    reaching_in = [
        f"{path.relative_to(ROOT)}: {node.module}"
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("embedtrust.")
        for *package, name in [node.module.split(".")]
        if name.startswith("_") and ROOT.joinpath(*package) not in path.parents
    ]
    assert not reaching_in


def test_the_architecture_page_names_every_stage_and_layer():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    cells = re.findall(r"^\| (`.*?) \|", page, re.M)
    named = set(re.findall(r"`(\w+)`", " ".join(cells)))
    stages = [p for p in SOURCES if p.parent.name in ("reliability", "islands", "propagation")]
    layers = {p.relative_to(ROOT / "embedtrust").parts[0].removesuffix(".py") for p in SOURCES}
    layers.add("islands")
    assert named == ({p.stem for p in stages} | layers) - {"__init__", "__main__", "_estimator"}
