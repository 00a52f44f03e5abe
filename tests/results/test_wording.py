"""Notes and their sentences."""

import ast
from pathlib import Path

import calipers as cp
from calipers.results.wording import SENTENCES


def test_every_note_has_a_sentence_and_every_sentence_a_note():
    trees = (ast.parse(path.read_text()) for path in Path(cp.__file__).parent.rglob("*.py"))
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    notes = [call.args[0] for call in calls if getattr(call.func, "id", "") == "Note"]
    codes = {x.value for note in notes for x in ast.walk(note) if isinstance(x, ast.Constant)}
    assert codes == set(SENTENCES)
