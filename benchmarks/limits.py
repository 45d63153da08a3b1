"""Sends what each limit allows and one more, and then the runaway cases: limits [NAME...]

A name is a limit's, a case's, or "runaways" for all of the cases. The settings are the defaults.
A limit must be answered within five minutes, and a case within 5 s and 200 MB of added memory.
Either is ended if the installation takes more than 3 GB.
"""

import base64
import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx

from benchmarks.scale import stack_with_stand_in
from benchmarks.stack import Stack
from services.limits import MB, Limits
from tests.services.importing.support import zipped
from tests.support.client import HTTP, Refused, User, changes
from tests.support.sockets import socket_of

SECONDS, MOST_MEGABYTES = 300, 3000
RUNAWAY_SECONDS, RUNAWAY_MEGABYTES = 5, 200
LIMITS = Limits()
FIXED = {
    "title": 200,
    "message": 10_000,
    "note": 20_000,
    "synopsis": 2000,
    "synopses": 100,
    "rephrasings": 4,
}
LETTERS = "a\n\n" * 3_333_333  # 10 MB.

Request = Callable[..., None]


def long_line() -> str:
    """Make 5 MB of text with no line break."""
    return " ".join(f"Boat {number} slept in the fog by the quay." for number in range(125_000))


def prose(size: int) -> str:
    paragraph = "The boats slept in the fog, and nobody came down to the harbour. " * 8
    return "".join(f"{n} {paragraph}\n\n" for n in range(size // len(paragraph) + 1))[:size]


def in_files(size: int, text: Callable[[int], str] = prose, each: int = 10 * MB) -> dict[str, str]:
    return {f"{at}.txt": text(min(each, size - at)) for at in range(0, size, each)}


class Writer:
    """A new user with a book."""

    def __init__(self, stack: Stack) -> None:
        self._user = user = User(stack.api.url, stack.another_user().secret)
        user.grant(team := user.new_team(), 1000)
        self._team, self._book = team, user.new_book(team, {"a.md": "Fog."})

    def _commit(self, files: dict[str, str], message: str = "Edit") -> None:
        values = {"bookToken": self._book, "message": message, "changes": changes(files)}
        self._user.call("commitFiles", timeout=SECONDS, **values)

    def _post(self, body: str, *, signed_in: bool = True) -> None:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._user.secret}"} if signed_in else {}
        reply = HTTP.post(f"{self._user.url}/graphql", content=body, headers=headers).json()
        for error in reply.get("errors", ()):
            raise Refused(error["message"], error["extensions"]["code"])

    def _import(self, files: dict[str, bytes]) -> None:
        upload = {"path": "a.zip", "base64": base64.b64encode(zipped(files)).decode()}
        self._user.call("importFiles", timeout=SECONDS, bookToken=self._book, files=[upload])


class Sender(Writer):
    """Each public method is named for a limit, and sends that much."""

    def max_file_bytes(self, amount: int) -> None:
        self._commit({"b.txt": prose(amount)})

    def max_path_bytes(self, amount: int) -> None:
        self._commit({("a" * 99 + "/") * 5 + "b" * (amount - 503) + ".md": "a"})

    def max_commit_bytes(self, amount: int) -> None:
        self._commit(in_files(amount))

    def max_commit_files(self, amount: int) -> None:
        self._commit({f"{number}.md": "Fog." for number in range(amount)})

    def max_commit_paragraphs(self, amount: int) -> None:
        self._commit({"b.txt": "a\n\n" * amount})

    def max_commit_replacements(self, amount: int) -> None:
        self._commit({"b.txt": ("x " * 99 + "x\n\n") * (amount // 100) + "x " * (amount % 100)})
        self._user.call("replaceText", bookToken=self._book, find="x", replacement="y")

    def max_team_bytes(self, amount: int) -> None:
        for path, text in in_files(amount - len("Fog."), lambda size: "a" * size).items():
            self._user.save_draft(self._book, path, text)

    def max_invitations(self, amount: int) -> None:
        people = "\n".join(f"person{number}@example.org" for number in range(amount))
        self._user.call("inviteMany", teamToken=self._team, people=people, role="EDITOR")

    def max_user_teams(self, amount: int) -> None:
        for _ in range(amount - 1):
            self._user.new_team()

    def title(self, amount: int) -> None:
        self._user.new_book(self._team, title="a" * amount)

    def message(self, amount: int) -> None:
        self._commit({"b.md": "a"}, "a" * amount)

    def note(self, amount: int) -> None:
        self._user.note(self._book, "a" * amount)

    def synopsis(self, amount: int) -> None:
        self._user.describe(self._book, "a.md", 1, 1, "a" * amount)

    def synopses(self, amount: int) -> None:
        self._commit({"b.md": "Fog.\n\n" * amount})
        places = ({"firstParagraph": n, "lastParagraph": n} for n in range(1, amount + 1))
        synopses = [{"path": "b.md", "text": "Fog.", **place} for place in places]
        self._user.call("putSynopses", bookToken=self._book, synopses=synopses)

    def rephrasings(self, amount: int) -> None:
        self._user.ask(self._book, "fog", rephrasings=list(map(str, range(amount))))

    def max_import_bytes(self, amount: int) -> None:
        self._import({"b.md": b"a", "cover.png": bytes(amount - 1)})

    def max_import_files(self, amount: int) -> None:
        self._import({"b.md": b"a", **{f"{number}.png": b"" for number in range(amount - 1)}})

    def max_anonymous_body_bytes(self, amount: int) -> None:
        self._post('{"query": "{ __typename }"}'.ljust(amount), signed_in=False)

    def max_body_bytes(self, amount: int) -> None:
        self._post('{"query": "{ __typename }"}'.ljust(amount))

    def max_body_values(self, amount: int) -> None:
        self._post(json.dumps({"query": "{ __typename }", "variables": {"a": [0] * (amount - 3)}}))

    def max_query_characters(self, amount: int) -> None:
        self._user.query("{ __typename }".ljust(amount))

    def max_query_tokens(self, amount: int) -> None:
        head = f'{{ searchContent(input: {{ bookToken: "{self._book}" query: "a" fileTypes: ['
        self._user.query(head + '"md" ' * (amount - 22) + "] }) { __typename } }")

    def max_query_fields(self, amount: int) -> None:
        self._user.query(f"{{ {'__typename ' * amount} }}")

    def max_query_aliases(self, amount: int) -> None:
        self._user.query(f"{{ {' '.join(f'a{n}: __typename' for n in range(amount))} }}")

    def max_query_levels(self, amount: int) -> None:
        fields = [f'book(token: "{self._book}")', *["head", "book"] * amount][: amount - 1]
        self._user.query(f"{{ {' { '.join(fields)} {{ token {'}' * amount}")

    def max_page_items(self, amount: int) -> None:
        self._user.listed(self._book, f"files(first: {amount})", "path")

    def max_paid_searches(self, amount: int) -> None:
        search = (
            f'semanticSearch(input: {{ bookToken: "{self._book}" query: "a" }}) {{ __typename }}'
        )
        self._user.query(f"{{ {' '.join(f'a{n}: {search}' for n in range(amount))} }}")

    def max_query_points(self, amount: int) -> None:
        files = f"files(first: 100) {{ nodes {{ {'path ' * 8} }} }}"
        books = f"books(first: 100) {{ nodes {{ {files} {'title ' * 97} }} }}"
        self._user.team(self._team, f"{books} {'name ' * (amount - 99_902)}")

    def max_question_characters(self, amount: int) -> None:
        self._user.ask(self._book, prose(amount).replace("\n", "a").replace(" ", "-"))

    def max_alternatives(self, amount: int) -> None:
        self._user.find(self._book, "fog", alternatives=list(map(str, range(amount))))

    def max_answer_characters(self, amount: int) -> None:
        self._commit({"b.txt": "a" * 8 * MB, "c.txt": "a" * (amount - 64 * MB)})
        eight = " ".join(f"a{n}: content" for n in range(8))
        self._user.book(
            self._book, f'file(path: "b.txt") {{ {eight} }} c: file(path: "c.txt") {{ content }}'
        )

    def max_user_subscriptions(self, amount: int) -> None:
        with socket_of(self._user) as socket:
            for number in range(amount):
                if isinstance(answer := socket.subscribe(id=str(number), b=self._book), str):
                    raise Refused("The subscription was refused.", answer)


class Runaways(Writer):
    """Each public method prepares a case, and returns the request that is measured."""

    def _request(self, field: str, kind: str = "mutation", **values: object) -> Request:
        """Its body is made beforehand, so that only the server is timed."""
        input_type = f"{field[0].upper()}{field[1:]}Input!"
        selection = "__typename ... on UserError { code message }"
        query = (
            f"{kind}($input: {input_type}) {{ result: {field}(input: $input) {{ {selection} }} }}"
        )
        variables = {"input": {"bookToken": self._book, **values}}
        body = json.dumps({"query": query, "variables": variables}).encode()
        headers = {"Content-Type": "application/json"}
        headers["Authorization"] = f"Bearer {self._user.secret}"

        def send(timeout: float = SECONDS) -> None:
            url = f"{self._user.url}/graphql"
            reply = HTTP.post(url, content=body, headers=headers, timeout=timeout).json()
            if "errors" in reply:  # Then the request is wrong, or the server failed.
                raise RuntimeError(reply["errors"][0]["message"][:300])
            result = reply["data"]["result"]
            if "message" in result:
                raise Refused(result["message"], result["code"])

        return send

    def _committing(self, files: dict[str, str], **more: object) -> Request:
        written = [change | more for change in changes(files)]
        return self._request("commitFiles", message="Edit", changes=written)

    def _uploading(self, files: dict[str, str]) -> Request:
        uploads = [
            {"path": path, "base64": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        return self._request("importFiles", files=uploads)

    def _searching(self, query: str) -> Request:
        return self._request("searchContent", "query", query=query, loose=True)

    def six_files_of_letters(self) -> Request:
        return self._committing({f"{number}.md": LETTERS for number in range(6)})

    def six_confidential_files_of_letters(self) -> Request:
        return self._committing({f"{number}.md": LETTERS for number in range(6)}, confidential=True)

    def file_of_letters(self) -> Request:
        return self._committing({"b.md": LETTERS})

    def list_of_letters(self) -> Request:
        return self._committing({"b.md": "- a\n" * 2_500_000})

    def json_of_letters(self) -> Request:
        return self._committing({"b.map": json.dumps(["a"] * 2_000_000)})

    def import_of_letters(self) -> Request:
        return self._uploading({"b.md": LETTERS})

    def draft_of_letters(self) -> Request:
        return self._request("saveDraft", path="b.md", content=LETTERS)

    def merge_of_letters(self) -> Request:
        base = self._user.head(self._book)
        self._commit({"a.md": "Mist."})
        merged = {"baseCommit": base, "merge": True, "changes": changes({"a.md": LETTERS})}
        return self._request("commitFiles", message="Edit", **merged)

    def long_paragraph(self) -> Request:
        self._commit({"b.md": f"Dusk. {long_line()} End."})
        return self._committing({"b.md": f"Dawn. {long_line()} Fin."})

    def long_paragraph_with_comment(self) -> Request:
        request = self.long_paragraph()
        self._user.comment(self._book, "b.md", "Boat 50000 slept")
        return request

    def too_many_replacements(self) -> Request:
        self._commit({"b.txt": ("x " * 99 + "x\n\n") * 1000 + "x"})
        edit = {"path": "b.txt", "oldString": "x", "newString": "y", "replaceAll": True}
        return self._request("editFile", **edit)

    def many_uploads(self) -> Request:
        return self._uploading({f"{number}.md": "Fog." for number in range(20_000)})

    def search_after_a_hang_up(self) -> Request:
        self._commit({f"{number}.txt": "a" * 120_000 for number in range(8)})
        with suppress(httpx.TimeoutException, Refused):
            self._searching("a" * 90 + "b")(timeout=1)
        return self._searching("fog")

    def search_of_asterisks(self) -> Request:
        self._commit({"b.md": "*" * 50_000})
        return self._searching("*note")

    def search_of_a_file_of_asterisks(self) -> Request:
        self._commit({"b.md": "*" * 10_000_000})
        return self._searching("a b")


def measure(stack: Stack, send: Request) -> tuple[float, list[float], str]:
    """Give the seconds, the samples of memory from the start on, and the outcome."""
    outcome = "taken"
    with stack.weighing(every=0.1, most=MOST_MEGABYTES) as memory:
        started = time.perf_counter()
        try:
            send()
        except Refused as refusal:
            outcome = f"refused: {refusal}"
        return time.perf_counter() - started, memory, outcome


def is_at_its_limit(stack: Stack, name: str) -> bool:
    """Past a setting, the refusal must name it, and so show that no other came first."""
    print(name)
    limit, outcomes = FIXED.get(name) or getattr(LIMITS, name), []
    for amount in (limit, limit + 1):
        seconds, memory, outcome = measure(stack, partial(getattr(Sender(stack), name), amount))
        print(f"  {amount:,}: {seconds:.1f} s, {max(memory):,.0f} MB, {outcome[:130]}", flush=True)
        outcomes.append(outcome)
    gives_only_a_code = name == "max_user_subscriptions"  # The tests' socket drops the message.
    expected = "refused" if name in FIXED or gives_only_a_code else f"PASAJE_{name.upper()}"
    return outcomes[0] == "taken" and expected in outcomes[1]


def is_bounded(stack: Stack, name: str) -> bool:
    seconds, memory, outcome = measure(stack, getattr(Runaways(stack), name)())
    added = max(memory) - memory[0]
    print(f"{name}: {seconds:.1f} s, {added:,.0f} MB more, {outcome[:130]}", flush=True)
    return seconds <= RUNAWAY_SECONDS and added <= RUNAWAY_MEGABYTES


def main() -> None:
    limits, cases = ([name for name in vars(one) if name[0] != "_"] for one in (Sender, Runaways))
    asked = sys.argv[1:] or [*limits, "runaways"]
    names = [name for one in asked for name in (cases if one == "runaways" else [one])]
    if unknown := set(names) - {*limits, *cases}:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose among {', '.join(limits + cases)}.")
    with stack_with_stand_in(index_on="search") as stack:
        passed = {
            name: (is_bounded if name in cases else is_at_its_limit)(stack, name) for name in names
        }
    wrong = [name for name, is_right in passed.items() if not is_right]
    sys.exit(f"Not within their limits: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
