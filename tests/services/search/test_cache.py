import asyncio
import random
import weakref
from dataclasses import dataclass

import numpy as np

from services.search import loading
from services.search.cache import Cache
from tests.support.installation import Installation


@dataclass
class Entry:
    numbers: np.ndarray

    @property
    def size(self):
        return self.numbers.nbytes


def test_what_comes_back_from_memory_or_disk_is_what_was_last_kept():
    async def scenario():
        cache, draw, kept, found = Cache(3_000_000, 20_000_000), random.Random(1), {}, 0
        for number in range(150):
            key = draw.randrange(12)
            kept[key] = Entry(np.arange(draw.choice([0, 10, 200_000, 500_000])) + number)
            await cache.keep(key, kept[key])
            for key, entry in kept.items():
                if got := cache.get(key, Entry):
                    assert np.array_equal(got.numbers, entry.numbers)
                    found += 1
        return found

    assert 1000 < asyncio.run(scenario()) < 1700


def test_with_no_disk_to_be_had_it_only_forgets(monkeypatch, caplog):
    monkeypatch.setenv("TMPDIR", "/nowhere")
    cache = Cache(10, 1000)
    asyncio.run(cache.keep("a", Entry(np.arange(10))))
    assert (cache.get("a", Entry), "cannot overflow" in caplog.text) == (None, True)


def test_a_team_past_the_cache_is_not_loaded_again_and_still_sees_edits_and_marks(
    postgres, model, monkeypatch
):
    loads, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda *given: loads.append(given[2].id) or load(*given))
    monkeypatch.setattr(loading, "SNAPSHOT_POLL_SECONDS", 3600)
    with Installation(postgres, model, max_cache_bytes=1) as pasaje:
        user = pasaje.user()
        team = pasaje.team(user)
        books = [user.indexed(user.new_book(team, {"a.md": text})) for text in ("Sea.", "Fog.")]

        def found():
            hits = user.ask(None, "sea", teamToken=team)["hits"]
            return [hit["passage"] for hit in hits], user.find(None, "sea", teamToken=team)[
                "totalCount"
            ]

        assert found() == found() == (["Sea.", "Fog."], 1)
        # The shared installation's worker may be loading other tests' books in this process.
        assert sorted(book for book in loads if book in books) == sorted(books)
        user.write(books[1], {"a.md": "Sea fog."})
        user.indexed(books[1])
        user.mark(books[0], "a.md")
        assert found() == (["Sea fog."], 1)


def test_erasing_an_entry_also_frees_its_earlier_copy_on_disk():
    cache = Cache(100, 1_000_000)
    asyncio.run(cache.keep("a", Entry(np.arange(1000))))
    segment = weakref.ref(cache._overflow._last)
    asyncio.run(cache.keep("a", Entry(np.arange(1))))
    assert segment()
    asyncio.run(cache.erase(cache.held()))
    assert (segment(), cache.held()) == (None, [])
