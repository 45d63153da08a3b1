"""How good answers are, and how long Pasaje's own part of one takes.

    answers right SET.json --chat URL      How often the verdict and a source are right
    answers rewording SET.json --chat URL  What the model's rephrasings add to a search
    answers reading SET.json --chat URL    As `right`, with the set's own rephrasings, if it has any
    answers time NOVEL.txt                 With a stand-in that replies at once

A set is as for benchmarks.scenes or benchmarks.articles. Settings come from the environment.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.quality import reciprocal_rank
from benchmarks.stack import Api, Stack, compare, median_ms_in_turns, running_stack
from services.answers import prompts
from services.chat import ChatClient
from services.text.chunks import whole_sentences
from services.text.decoding import decode
from tests.support.client import Refused
from tests.support.model import StubModel, completion
from tests.support.words import fresh_word

PASSED_ON = ("chat_model", "chat_api_key", "max_answer_tokens", "max_answer_seconds")
NOTHING_FOUND = "VERDICT: NOT_FOUND\nANSWER: Nothing."
ANSWER = """... on Answer {
    verdict text rephrasings sources { quote hit { path paragraph passage headings } }
}"""

Case = tuple[str, dict[str, Any]]  # A question, after its kind.


@contextmanager
def book_to_ask(files: dict[str, str], chat_url: str) -> Iterator[tuple[Stack, str]]:
    given = {name: os.environ.get(f"PASAJE_{name.upper()}") for name in PASSED_ON}
    with running_stack(chat_url=chat_url, **{k: v for k, v in given.items() if v}) as stack:
        api = stack.api
        api.wait_for_index(book := api.new_book(api.allow_answers(api.funded_team()), files))
        yield stack, book


def sampled(questions: list[dict[str, Any]], most: int) -> Iterator[Case]:
    kinds = defaultdict(list)
    for one in questions:
        kinds["far" if "far" in one else "covered" if one["paths"] else "uncovered"].append(one)
    draw = random.Random(1)
    for kind, each in kinds.items():
        yield from ((kind, one) for one in draw.sample(each, min(most, len(each))))


def judged(api: Api, book: str, kind: str, question: dict[str, Any]) -> str:
    try:
        answer = api.answer(book, question.get("far", question["q"]), ANSWER)
    except Refused:
        return "failed"
    hits = [source["hit"] for source in answer["sources"]]
    if kind == "far":
        is_right = reciprocal_rank(question, hits) > 0
    else:
        is_right = any(hit["path"] in question["paths"] for hit in hits)
    if not hits:
        return "right" if kind == "uncovered" else "not found"
    return "right" if is_right else "another source"


def how_often_right(files: dict[str, str], questions: list[Case], url: str) -> None:
    with book_to_ask(files, url) as (stack, book):
        outcomes, started = defaultdict(Counter), time.perf_counter()
        for kind, question in questions:
            outcomes[kind][judged(stack.api, book, kind, question)] += 1
    for kind, counts in outcomes.items():
        print(f"{kind}: {counts['right']} of {counts.total()} right; {dict(counts)}")
    print(f"{(time.perf_counter() - started) / len(questions):.1f} s each")


@contextmanager
def passing_on(url: str, instructions: str, otherwise: Callable[[str], str]) -> Iterator[str]:
    """Serve as a chat model that passes one request on, and replies to the other itself."""

    async def ask(request: str) -> str:
        settings = os.environ.get("PASAJE_CHAT_MODEL"), os.environ.get("PASAJE_CHAT_API_KEY")
        async with aclosing(ChatClient(url, *settings)) as chat:
            return await chat.reply(instructions, request, 600)

    def reply(texts: list[str]) -> object:
        request = texts[0].removeprefix(f"{instructions}\n")
        return completion(otherwise(request) if request == texts[0] else asyncio.run(ask(request)))

    with StubModel() as stub, stub.ruled_by(reply):
        yield stub.url


def worth_of_reading(files: dict[str, str], questions: list[Case], url: str) -> None:
    known = {one["far"]: one["rephrasings"] for _, one in questions if "rephrasings" in one}

    def rephrasings(request: str) -> str:
        lines = known.get(request.rpartition("Question: ")[2], [])
        return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))

    with passing_on(url, prompts.READING, rephrasings) as reader:
        how_often_right(files, questions, reader)


def worth_of_rewording(files: dict[str, str], questions: list[Case], url: str) -> None:
    with (
        passing_on(url, prompts.REWORDING, lambda _: NOTHING_FOUND) as reworder,
        book_to_ask(files, reworder) as (stack, book),
    ):
        ranks, started = defaultdict(list), time.perf_counter()
        for _, question in questions:
            rephrasings = stack.api.answer(book, question["far"], ANSWER)["rephrasings"]
            for name, more in (("alone", []), ("reworded", rephrasings)):
                hits = stack.api.hits(book, question["far"], rephrasings=more)
                ranks[name].append(reciprocal_rank(question, hits))
    for name, each in ranks.items():
        found = sum(map(bool, each))
        print(f"{name}: MRR@10 {statistics.mean(each):.3f}, among ten {found} of {len(each)}")
    print(f"{(time.perf_counter() - started) / len(questions):.1f} s each")


def own_time(text: str) -> None:
    """The questions and their rephrasings are the novel's own sentences, drawn at random."""
    opening = " ".join(text[:400_000].split())
    sentences = [opening[start:stop] for start, stop in whole_sentences(opening)]
    short = [one for one in sentences if 40 < len(one) < 100]
    guesses, draw = [one for one in sentences if 100 < len(one) < 250], random.Random(1)
    with StubModel() as chat, book_to_ask({"novel.txt": text}, chat.url) as (stack, book):
        api, questions = stack.api, draw.sample(short, 60)

        def answer(question: str) -> None:
            chat.rephrasings = [draw.choice(short), *draw.sample(guesses, 2)]
            api.answer(book, question, ANSWER)

        def search(question: str) -> None:
            api.hits(book, question, rephrasings=chat.rephrasings, groupBy="SCENE", limit=20)

        answer(questions[0])
        ours, peer = median_ms_in_turns(questions, answer, search)
        compare("an answer, and a search with the same rephrasings", ours, peer)

        other, word = stack.another_user(), fresh_word()
        api.grant(team := other.allow_answers(other.new_team()), 10**6)
        other.wait_for_index(theirs := other.new_book(team, {"a.md": "The boats slept."}))
        with ThreadPoolExecutor(30) as pool, chat.holding(word) as arrived:
            for _ in range(30):
                pool.submit(Api(stack.port, other.secret).answer, theirs, word)
            arrived.wait()
            (beside,) = median_ms_in_turns(questions, answer)
        compare(
            "an answer beside another team's 30 that wait for the model, and alone", beside, ours
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures = {
        "right": how_often_right,
        "rewording": worth_of_rewording,
        "reading": worth_of_reading,
    }
    parser.add_argument("what", choices=[*measures, "time"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--chat", metavar="URL")
    parser.add_argument("--most", type=int, default=30, help="questions of each kind")
    given = parser.parse_args()
    if given.what == "time":
        own_time(decode(given.path.read_bytes(), given.path.name)[0])
        return
    if not given.chat:
        parser.error("--chat is needed")
    data = json.loads(given.path.read_bytes())
    files = {file["path"]: file["content"] for file in data["files"]}
    measures[given.what](files, list(sampled(data["questions"], given.most)), given.chat)


if __name__ == "__main__":
    main()
