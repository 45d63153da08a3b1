"""Several people edit, import, sync, mark and unmark one book, in a random order."""

import random
import re

import pytest

from pasaje.sync import folder as folder_side
from tests.pasaje.test_sync import Vault
from tests.services.importing.support import importing
from tests.support.client import Refused

WORD = re.compile(r"w\d+x")
VERSIONS = "history(first: 100) { nodes { content } }"


class Workshop:
    """Every paragraph has words of its own, so each can be followed wherever it goes."""

    def __init__(self, seed, owner, team, member, folder):
        self.draw, self.count, self.owner = random.Random(seed), 0, owner
        self.book, self.reader = owner.new_book(team), member("EDITOR")
        self.people = [owner, member("ADMIN"), member("WRITER"), member("WRITER")]
        self.acknowledged, self.removed, self.secret = set(), set(), set()
        novel = [self.chapter() for _ in range(3)]
        self.copies = {person: [list(chapter) for chapter in novel] for person in self.people}
        for person in self.people[:3]:  # The last has a copy that the book has never seen.
            self.bring(person, "novel.md", splitChapters=True)
        self.vaults = [Vault(folder / str(n), self.people[n], self.book) for n in (1, 2)]
        self.reads = dict.fromkeys(self.people, owner.head(self.book))

    def paragraph(self):
        self.count += 8
        return " ".join(f"w{n}x" for n in range(self.count - 8, self.count))

    def chapter(self):
        return [f"# {self.paragraph()}", *(self.paragraph() for _ in range(4))]

    def revise(self, paragraphs):
        """Adds a paragraph, adds to one, or deletes one on purpose."""
        at, way = self.draw.randrange(1, len(paragraphs) + 1), self.draw.random()
        if way < 0.5 or at == len(paragraphs):
            paragraphs.insert(at, self.paragraph())
        elif way < 0.8:
            paragraphs[at] += f" {self.paragraph()[:12].rpartition(' ')[0]}"
        else:
            self.removed |= set(WORD.findall(paragraphs.pop(at)))

    def revised(self, text):
        self.revise(paragraphs := text.strip().split("\n\n"))
        return "\n\n".join(paragraphs) + "\n"

    def files(self, user, commit=None):
        at = f', commit: "{commit}"' if commit else ""
        files = user.listed(self.book, f"files(first: 100{at})", "path content confidential")
        return [file for file in files if file["content"]]

    def edit(self):
        """From what they last read, which may be stale, and perhaps without saying so."""
        person = self.draw.choice(self.people)
        if self.draw.random() < 0.5:
            self.reads[person] = self.owner.head(self.book)
        if files := self.files(person, self.reads[person]):
            file = self.draw.choice(files)
            text = self.revised(file["content"])
            person.write(self.book, {file["path"]: text}, baseCommit=self.reads[person], merge=True)
            self.acknowledged |= words(text) - words(file["content"])

    def write_blindly(self):
        """An old text, from a token that has never written the file."""
        person = self.draw.choice(self.people)
        if files := self.files(person, self.reads[person]):
            file = self.draw.choice(files)
            if file["path"] in self.owner.contents(self.book):
                person.with_token().write(self.book, {file["path"]: file["content"]})

    def bring(self, person, name, **more):
        text = "\n\n".join("\n\n".join(chapter) for chapter in self.copies[person]) + "\n"
        done = importing(
            person, None, {name: text}, "report { reasons }", bookToken=self.book, **more
        )
        if "withheld" not in str(done):
            self.acknowledged |= words(text)

    def import_a_copy(self):
        person = self.draw.choice(self.people)
        copy = self.copies[person]
        if self.draw.random() < 0.3:
            copy.insert(self.draw.randrange(len(copy) + 1), self.chapter())
        self.revise(self.draw.choice(copy))
        self.bring(person, self.draw.choice(["novel.md", "novel (1).md"]))

    def sync(self):
        vault = self.draw.choice(self.vaults)
        before, added = vault.contents(), set()
        if before:
            path = self.draw.choice(sorted(before))
            vault.write({path: (text := self.revised(before[path]))})
            added = words(text) - words(before[path])
        had = words(vault.contents())
        plan = vault.plan()
        assert had - words(vault.contents()) <= self.removed
        if not plan.conflicts and not plan.withheld:
            self.acknowledged |= added

    def mark_and_write_a_secret(self):
        file = self.draw.choice(self.files(self.owner))
        self.owner.mark(self.book, file["path"])
        secret = self.paragraph()
        self.owner.call(
            "appendToFile", bookToken=self.book, path=file["path"], content=f"\n{secret}\n"
        )
        self.secret |= words(secret)
        self.acknowledged |= words(secret)

    def unmark(self):
        """Most often after taking the secrets out."""
        if marked := [file for file in self.files(self.owner) if file["confidential"]]:
            file, head = self.draw.choice(marked), self.owner.head(self.book)
            paragraphs = file["content"].split("\n\n")
            if self.draw.random() < 0.7:
                paragraphs = [one for one in paragraphs if not words(one) & self.secret]
                self.removed |= words(file["content"]) - words(paragraphs)
                self.owner.write(
                    self.book, {file["path"]: "\n\n".join(paragraphs)}, baseCommit=head
                )
            self.owner.mark(self.book, file["path"], False)
            self.secret -= words(paragraphs)

    def check(self):
        assert self.acknowledged - self.removed <= words(self.files(self.owner))
        lists = ("files(first: 50)", "deletedFiles(first: 50)")
        seen = [self.reader.listed(self.book, one, VERSIONS) for one in lists]
        assert not words([seen, self.vaults[1].contents()]) & self.secret


def words(anything):
    return set(WORD.findall(str(anything)))


@pytest.mark.usefixtures("converting_here")
@pytest.mark.parametrize("seed", range(2))
def test_no_acknowledged_word_goes_and_no_member_reads_an_unopened_one(
    owner, team, member, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(folder_side, "SETTLING_SECONDS", 0)
    shop = Workshop(seed, owner, team, member, tmp_path)
    steps = [shop.edit, shop.import_a_copy, shop.sync] * 3 + [shop.unmark] * 2
    steps += [shop.write_blindly, shop.mark_and_write_a_secret]
    done = set()
    for step in shop.draw.choices(steps, k=35):
        try:
            step()
            done.add(step)
        except Refused as refusal:
            if refusal.code not in ("CONFLICT", "FORBIDDEN"):
                raise
        shop.check()
    assert done >= {shop.edit, shop.import_a_copy, shop.sync}
