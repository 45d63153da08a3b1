"""Imports whose files belong together."""

from services.importing.scrivener import ANNOTATION
from tests.services.importing.support import (
    importing,
    marked,
    notes,
    paths,
    pdf,
    read,
    rtf,
    texts,
    written,
    zipped,
)

A, B = "a" * 32, "b" * 32
CHAPTERS = "".join(
    f"{title}\n\n{'The boats slept under the wall. ' * 30}\n\n"
    for title in ("Chapter 1", "Interlude", "Chapter 2")
)


def scrivener():
    def item(key, kind, title, *children):
        inside = f"<Title>{title}</Title><Children>{''.join(children)}</Children>"
        return f'<BinderItem UUID="{key}" Type="{kind}">{inside}</BinderItem>'

    part = item("P", "Folder", "Winter", item("Z", "Text", "Tide"), item("A", "Text", "Fog"))
    binder = item("D", "DraftFolder", "Draft", part)
    binder += item("R", "ResearchFolder", "Research", item("N", "Text", "Knots"))
    binder += item("T", "TrashFolder", "Trash", item("X", "Text", "Cut"))
    said = {"Z": "The tide came.", "A": "The fog came.", "N": "A bowline.", "X": "Thrown away."}
    return {
        "N.scriv/N.scrivx": f"<ScrivenerProject><Binder>{binder}</Binder></ScrivenerProject>",
        "N.scriv/Files/Data/Z/synopsis.txt": "Marta waits.",
        **{f"N.scriv/Files/Data/{key}/content.rtf": rtf(text) for key, text in said.items()},
    }


def test_a_scrivener_project_comes_in_its_binder_s_order_without_its_trash():
    manuscript = read({"N.zip": zipped(scrivener())})
    assert list(texts(manuscript).values()) == [
        "# Winter\n\n## Tide\n\nThe tide came.\n",
        "## Fog\n\nThe fog came.\n",
        "# Research\n\n## Knots\n\nA bowline.\n",
    ]
    assert "1 item in the trash" in str(notes(manuscript))


def test_an_index_card_becomes_its_document_s_synopsis(owner, team):
    book = importing(owner, team, scrivener())["book"]["token"]
    assert [scene["synopsis"] for scene in owner.scenes(book) if scene["synopsis"]] == [
        "Marta waits."
    ]


def test_all_that_comes_from_a_confidential_project_is_confidential(owner, team):
    manuscript = read(scrivener(), confidential=["N.scriv"])
    assert marked(manuscript) == paths(manuscript)
    book = importing(owner, team, scrivener(), confidential=["N.scriv"])["book"]["token"]
    assert owner.scenes(book) == []


def test_a_notion_export_keeps_its_pages_rows_and_links_and_loses_its_ids():
    inner = {
        f"Home {A}.md": f"See [tasks](Home%20{A}/Tasks%20{B}.csv).",
        f"Home {A}/Tasks {B}.csv": "Name,State\nMoor,Done\n",
        f"Home {A}/Tasks {B}_all.csv": "Name,State\nMoor,Done\nSail,Open\n",
    }
    found = texts(read({"Export.zip": zipped({"Export-Part-1.zip": zipped(inner)})}))
    assert found.keys() == {"Home.md", "Home/Tasks.md"}
    assert found["Home.md"] == "See [tasks](Home/Tasks.md)."
    assert "| Sail | Open |" in found["Home/Tasks.md"]


def test_links_between_exported_html_pages_lead_to_what_they_became():
    pages = {"S/index.html": '<p><a href="Rules_42.html">Rules</a>', "S/Rules_42.html": "<p>Moor."}
    assert texts(read({"S.zip": zipped(pages)}))["S/index.md"] == "[Rules](Rules_42.md)\n"


def test_an_obsidian_vault_comes_in_as_written():
    vault = {"a.md": "See [[b|the other]] and [b](b.md).", "b.md": "Tide."}
    assert texts(read({"v.zip": zipped(vault | {".obsidian/app.json": "{}"})})) == vault


def test_a_team_s_folder_ends_with_a_count_of_what_was_taken_and_left(owner, team, cli, tmp_path):
    files = {f"{kind}.{kind}": written("# Tide\n\nMoor.", kind) for kind in ("odt", "pptx", "rst")}
    files |= {"a.pdf": pdf(["Tide."]), "b.csv": b"a,b\n1,2", "c.png": b"x", "d.doc": b"x"}
    assert importing(owner, team, files, "taken left") == {"taken": 5, "left": 2}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert "5 files taken, 2 left out." in cli.run("import", tmp_path, "--team", team).stderr


def test_each_download_from_notion_gives_the_same_paths():
    for key in ("12345678-aaaa-4bbb-8ccc-0123456789ab", "87654321-aaaa-4bbb-8ccc-0123456789ab"):
        part = zipped({f"Export-{key}/Home {A}.md": "Moor."})
        export = {f"{key}_Export-{key}.zip": zipped({f"Export-{key}-Part-1.zip": part})}
        assert (paths(read(export)), read(export).folder) == (["Home.md"], "Notion")
        assert paths(read(export | {"b.md": "Row."})) == ["b.md", "Home.md"]


def test_notions_relations_lose_their_addresses_and_its_links_go_by_id():
    relations = f"Skiff (Boats/Skiff%20(old)%20{B}.md), Yawl (https://www.notion.so/Y-{B}?pvs=21)"
    links = f"[a](Boats%20{B}.md) [b](https://www.notion.so/Boats-{B}?pvs=21)"
    export = {f"Home {A}.md": f"{links}\n\nUses: {relations}", f"Boats {B}_all.csv": "Name\nSkiff"}
    found = texts(read({"a.zip": zipped(export)}))
    assert found["Home.md"] == "[a](Boats.md) [b](Boats.md)\n\nUses: Skiff, Yawl"


def test_a_confluence_page_comes_without_the_frame_of_its_export():
    page = """<body class="aui-theme-default"><div id="page">
        <div id="breadcrumb-section">Space</div><p>Moor.</p>
        <div id="footer">Made on Monday</div></div>"""
    assert texts(read({"a.html": page})) == {"a.md": "Moor.\n"}
    assert "Monday" in texts(read({"a.html": page.replace("aui-", "")}))["a.md"]


def test_scriveners_footnotes_stay_with_their_words_and_its_comments_quote_theirs():
    def linked(key, words):
        return rf'{{\field{{\*\fldinst{{HYPERLINK "scrivcmt://{key}"}}}}{{\fldrslt {words}}}}}'

    inline = r"\{\\Scrv_fn=At six.\\end_Scrv_fn\}"
    body = f"The {linked('F', 'tide')} came{inline} {linked('C', 'in')}."
    comments = f"""<Comments><Comment ID="C">{rtf("Or out?")}</Comment>
        <Comment ID="F" Footnote="Yes">{rtf("A spring tide.")}</Comment></Comments>"""
    picture = r"\{$SCRImageLink[w:20;h:10]=/Pictures/a.png\}"
    manuscript = read(
        scrivener()
        | {
            "N.scriv/Files/Data/Z/content.rtf": rtf(picture, body),
            "N.scriv/Files/Data/Z/content.comments": comments,
        }
    )
    assert texts(manuscript)["N/001.md"].endswith(
        "Tide\n\nThe tide[^1] came[^2] in.\n\n[^1]: A spring tide.\n\n[^2]: At six.\n"
    )
    assert texts(manuscript)["N/notes/001.md"].endswith("“in”: Or out?\n")
    assert "1 image dropped" in str(notes(manuscript))


def test_a_scrivener_annotation_comes_without_its_colour():
    text = r"{\Scrv_fn= open {\Scrv_annot \color={\R=1.0\G=0.0\B=0.0} \text=a=b\end_Scrv_annot}"
    assert [found["text"] for found in ANNOTATION.finditer(text)] == ["a=b"]
