"""Writes a small backup in today's format, for later releases to open."""

from pathlib import Path

from models.migrate import latest_format
from tests.support.client import User, in_hours
from tests.support.model import StubModel
from tests.support.program import Program, reachable_folder

EMAIL, PASSWORD, DIMENSIONS = "owner@example.org", "not a secret", 16


def fill(owner):
    owner.call("changePassword", newPassword=PASSWORD)
    team = owner.new_team("Faro")
    owner.grant(team, 100)
    owner.grant(team, 10, expiresAt=in_hours(24 * 365 * 500))
    owner.invite(team, "invited@example.org", "WRITER")
    files = {"1.md": "# El faro\r\n\r\nOld metaphor.", "a.map": '["林澤港"]', "skills/s.md": "Fee."}
    book = owner.new_book(team, files, "KNOWLEDGE")
    owner.commit(
        book, {"path": "1.md", "newPath": "2.md", "content": "# El faro\r\n\r\nThe lamp burned."}
    )
    owner.comment(book, "2.md", "lamp", "Which lamp?")
    owner.note(book, "A note.")
    owner.put_names(book, {"name": "Faro", "kind": "PLACE", "aliases": ["lamp"]})
    owner.save_draft(book, "2.md", "A draft.")
    owner.describe(book, "2.md", 1, 2, "A vigil.")
    owner.call("keepQuestions", teamToken=owner.allow_answers(team), days=365)
    owner.ask(owner.indexed(book), "lamp")
    owner.answer(book, "Who pays for the oil?")


def main():
    with reachable_folder() as folder, StubModel(DIMENSIONS) as model:
        program = Program(folder, embedding_url=model.url, chat_url=model.url, answer_price=0)
        with program.serving("serve") as server:
            fill(User(server.url, program.new_operator(EMAIL)))
            print(
                program.output(
                    "backup", Path(__file__).absolute().with_name(f"{latest_format()}.dump")
                )
            )


if __name__ == "__main__":
    main()
