import pytest

from tests.services.importing.support import importing, notes, read, text_of, texts
from tests.support.client import refused

FOUNTAIN = """Title: Low Water

# Act One

INT. BOATHOUSE - NIGHT #4#
= Inés waits.

Rain on a <tin> roof. [[Too wet?]]

INÉS (V.O.)
(quietly)
Not *tonight*.

/* A scene that was cut. */

> FADE OUT.

===

.码头 - 清晨

@林泽 ^
走吧。

!BANG
The door shuts.
"""
SCRIPT = """Title: Low Water

# Act One

## INT. BOATHOUSE - NIGHT (4)

*Inés waits.*

Rain on a <tin> roof.

**INÉS (V.O.)**  \n(quietly)  \nNot *tonight*.

FADE OUT.

## 码头 - 清晨

**林泽**  \n走吧。

BANG  \nThe door shuts.
"""


def line(kind, text, more="", number=""):
    return f'<Paragraph Type="{kind}" Number="{number}">{more}<Text>{text}</Text></Paragraph>'


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_a_fountain_script_keeps_its_scenes_and_speeches(encoding, end):
    manuscript = read({"a.FOUNTAIN": FOUNTAIN.replace("\n", end).encode(encoding)})
    assert (texts(manuscript), manuscript.title) == ({"a.md": SCRIPT}, "Low Water")
    assert notes(manuscript) == {"a.FOUNTAIN": "1 comment dropped; 5 hidden words dropped"}


def test_an_ellipsis_or_a_word_like_int_starts_no_scene():
    assert "#" not in text_of("a.fountain", "...and so on.\n\nINTERIOR LIGHTS GO OUT.\n")


def test_a_final_draft_script_keeps_both_sides_of_a_dual_dialogue():
    speeches = line("Character", "ANA") + line("Dialogue", "Go.")
    speeches += line("Character", "LUIS") + line("Parenthetical", "(low)") + line("Dialogue", "No.")
    body = line(
        "Scene Heading", "EXT. PIER - DAY", f"<ScriptNote>{line('', 'Cut?')}</ScriptNote>", 2
    )
    body += line("Action", 'It <![CDATA[&]]> </Text><Text Style="Italic+Underline">rains')
    body += f"<Paragraph><DualDialogue>{speeches}</DualDialogue></Paragraph>"
    manuscript = read({"a.fdx": f"<FinalDraft><Content>{body}</Content></FinalDraft>"})
    assert texts(manuscript)["a.md"].replace("  \n", "/").split("\n\n") == [
        "# EXT. PIER - DAY (2)",
        "It & *rains*",
        "**ANA**/Go.",
        "**LUIS**/(low)/No.\n",
    ]
    assert notes(manuscript) == {"a.fdx": "1 comment dropped"}


@pytest.mark.parametrize("data", ["<FinalDraft><Content>", "<html/>"])
def test_a_damaged_final_draft_script_is_refused_by_name(data):
    with refused("INVALID", "document_damaged", path="a.fdx"):
        read({"a.fdx": data})


def test_each_scene_heading_starts_a_scene(owner, team):
    book = owner.indexed(importing(owner, team, {"a.fountain": FOUNTAIN})["book"]["token"])
    scenes = owner.scenes(book)
    assert [scene["firstParagraph"] for scene in scenes] == [1, 2, 8]


def test_a_note_or_an_omitted_passage_on_its_own_line_leaves_a_speech_whole():
    script = "ANA\n[[Louder?]]\nGo.\n/* Cut /* twice */\nNow.\n"
    assert text_of("a.fountain", script) == "**ANA**  \nGo.  \nNow.\n"


@pytest.mark.parametrize(("rest", "title"), [("\tLow Water", "Low Water"), ("Author: Mei", None)])
def test_a_title_on_the_next_line_is_indented(rest, title):
    assert read({"a.fountain": f"Title:\n{rest}\n\nRain.\n"}).title == title
