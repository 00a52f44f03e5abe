"""A class name means one thing, and tests mirror the package."""

import ast
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).parent
SOURCE = TESTS.parent / "src/calipers"
# These test the package as a whole. Those under peers/ are named for the peer.
WHOLE = {"calipers", "docs", "docstrings", "interface", "layout", "published", "study"}


def test_no_class_name_is_used_twice():
    nodes = (x for path in SOURCE.rglob("*.py") for x in ast.walk(ast.parse(path.read_text())))
    counts = Counter(x.name for x in nodes if isinstance(x, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_each_test_file_mirrors_a_module_or_a_package():
    paths = (path.relative_to(TESTS) for path in TESTS.rglob("test_*.py"))
    mirrored = {x.with_name(x.stem.removeprefix("test_")) for x in paths if x.parts[0] != "peers"}
    modules = {x.relative_to(SOURCE).with_suffix("") for x in SOURCE.rglob("*")}
    assert set(map(str, mirrored - modules)) == WHOLE
