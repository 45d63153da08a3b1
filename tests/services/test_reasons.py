import ast
import re
from string import Formatter

import pytest

from services.errors import Message, from_json, to_json
from services.reasons import Reason
from tests.support.project import ROOT

pytestmark = pytest.mark.quick

SOURCES = [
    path
    for folder in ("services", "api", "pasaje")
    for path in (ROOT / folder).rglob("*.py")
    if path.name not in ("reasons.py", "wording.py")
]
# These calls add values of their own.
IMPLIED = {
    "check": {"amount", "limit", "setting"},
    "RateLimited": {"seconds"},
    "MergeConflict": {"commit"},
}
REFUSED = "... on UserError { reason values field }"


def values_of(reason):
    names = {name for _, name, _, _ in Formatter().parse(reason.value) if name}
    return {name for name in names if name != "field" and not name.startswith("arg[")}


def test_every_reason_is_given_somewhere():
    given = {name for path in SOURCES for name in re.findall(r"Reason\.(\w+)", path.read_text())}
    assert given == set(Reason.__members__)


def test_a_refusal_or_a_message_is_given_every_value_that_its_reason_quotes():
    checked = 0
    for call in (node for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes()))):
        if not isinstance(call, ast.Call):
            continue
        function = ast.unparse(call.func).rpartition(".")[2]
        if function in (
            "left_out",
            "dropped",
            "_listing_warning",
            "_conflict",
            "RateLimit",
            "get",
            "pop",
            "fromkeys",
        ):  # They pass it on.
            continue
        for argument in map(ast.unparse, call.args):
            if named := re.fullmatch(r"Reason\.(\w+)", argument):
                given = {one.arg for one in call.keywords} | IMPLIED.get(function, set())
                assert values_of(Reason[named[1]]) <= given, ast.unparse(call)
                checked += 1
    assert checked > 150


def test_a_message_inside_another_comes_back_from_json():
    note = Message.of(Reason.UNSUPPORTED_TYPE, type="xyz")
    about = Message.of(Reason.ABOUT_FILE, path="{a}\ud800.xyz", note=note)
    message = Message.of(Reason.NOTHING_TO_IMPORT, left=[about])
    assert from_json(to_json(message).encode()) == message
    assert "{a}?.xyz: left out: .xyz is not supported. Give" in str(message)


def test_one_cause_has_one_reason_whatever_its_values_say(owner, team):
    book = owner.new_book(team)

    def refusal(path):
        text = f"mutation($i: CommitFilesInput!) {{ r: commitFiles(input: $i) {{ {REFUSED} }} }}"
        values = {"bookToken": book, "message": "Edit", "changes": [{"path": path, "content": ""}]}
        return owner.query(text, i=values)["r"]

    for path in ("../a.md", "../last owner is blank.md"):
        assert refusal(path) == {
            "reason": "path_has_dots",
            "values": {"path": path},
            "field": "path",
        }
    assert refusal("a" * 600)["values"] == {
        "path": "a" * 40,
        "amount": 600,
        "limit": 512,
        "setting": "PASAJE_MAX_PATH_BYTES",
    }
