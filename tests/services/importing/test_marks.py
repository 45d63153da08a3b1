import pytest

from models.kinds import BookKind
from tests.services.importing.support import docx, marked, paragraph, paths, read, run, zipped

DEAL = docx(
    *(paragraph(run(text), style="Heading1") + paragraph(run("Sum.")) for text in ("Fee", "Term")),
    title="The secret deal",
)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("pattern", ["deal [1].docx", "Deal [1].md", "*.docx", "a/", "a.zip"])
def test_a_mark_covers_all_that_is_made_from_its_source(pattern, split):
    files = {"a.zip": zipped({"deal [1].docx": DEAL}), "open.txt": "a"}
    manuscript = read(files, confidential=[pattern], split_chapters=split)
    assert marked(manuscript) == paths(manuscript)[:-1]
    assert len(marked(manuscript)) == (2 if split else 1)


def test_a_mark_follows_a_file_that_gives_way_to_another():
    manuscript = read({"deal.docx": DEAL, "deal.md": "a"}, confidential=["deal.md"])
    assert marked(manuscript) == ["deal (docx).md", "deal.md"]


def test_a_confidential_documents_words_reach_neither_paths_nor_title():
    manuscript = read({"a.docx": DEAL}, confidential=["a.docx"], split_chapters=True)
    assert (paths(manuscript), manuscript.title) == (["a/001.md", "a/002.md"], None)


@pytest.mark.parametrize(
    ("upload", "member", "expected"),
    [
        ("skills.zip", "a.md", "skills/a.md"),
        ("skills.zip", "skills/a.md", "skills/a.md"),
        ("book.zip", "skills/a.md", "skills/a.md"),
        ("skills/book.zip", "a.md", "skills/book/a.md"),
    ],
)
def test_unpacking_leaves_a_file_in_its_skills_folder(upload, member, expected):
    files = {upload: zipped({member: "a"})}
    assert paths(read(files, kind=BookKind.KNOWLEDGE)) == [expected]
