"""Each console page beside the time that its service calls take: console NOVEL.txt

The API runs in this process, so that those calls can be timed inside the very same request.
"""

import base64
import http.client
import inspect
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal

from benchmarks.stack import Api, compare, seconds
from pasaje.http import listen
from pasaje.serve import running_api
from pasaje.settings import Settings
from services.text.decoding import decode
from tests.support.program import reachable_folder

ROUNDS = 20


class Timed:
    """Stands for a service, and adds up how long its calls take."""

    total = 0.0

    def __init__(self, service: object) -> None:
        self._service = service

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._service, name)

        async def timed(*arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            try:
                return await method(*arguments, **options)
            finally:
                Timed.total += time.perf_counter() - started

        return timed if inspect.iscoroutinefunction(method) else method


def pages(api: Api, text: str) -> dict[str, str]:
    team = api.funded_team()
    book = api.new_book(team, {"novel.txt": text})
    word = re.findall(r"\w{5,}", text[len(text) // 2 :])[1]
    api.call("replaceText", "__typename", bookToken=book, find=word, replacement=word.upper())
    found = api.query(
        f'{{ book(token: "{book}") {{ head {{ token }} file(path: "novel.txt") {{ token }} }} }}'
    )
    file, commit = (found["book"][name]["token"] for name in ("file", "head"))
    upload = {"path": "novel.txt", "base64": base64.b64encode(text.encode()).decode()}
    values = {"teamToken": api.funded_team(), "files": [upload], "splitChapters": True}
    split = api.call("importBook", "... on Import { book { token } }", **values)["book"]["token"]
    return {
        "reader": f"/books/{book}/files/{file}?page=25",
        "literal search": f"/teams/{team}?by=words&query=a",
        "diff": f"/books/{book}/commits/{commit}",
        "contents": f"/books/{split}",
        "editor": f"/books/{book}/files/{file}/edit?at=2500",
        **{name: f"/teams/{team}/{name}" for name in ("books", "members", "credits", "audit")},
    }


def measure(get: Callable[[], None]) -> tuple[float, float]:
    get()
    times = []
    for _ in range(ROUNDS):
        Timed.total = 0
        times.append((seconds(get), Timed.total))
    page, calls = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    return page, calls


def main() -> None:
    path = Path(sys.argv[1])
    with (
        reachable_folder() as folder,
        listen("127.0.0.1", 0) as listener,
        start_blocking_portal(backend_options={"use_uvloop": True}) as portal,
    ):
        running = running_api(Settings(data_dir=folder / "data", index_on="search"), listener)
        with portal.wrap_async_context_manager(running) as services:
            secret = portal.call(
                lambda: services.users.create("benchmark@example.org", is_operator=True)
            )
            port = listener.getsockname()[1]
            urls = pages(Api(port, secret), decode(path.read_bytes(), path.name)[0])
            vars(services).update({name: Timed(one) for name, one in vars(services).items() if one})
            connection = http.client.HTTPConnection("127.0.0.1", port)
            for name, url in urls.items():

                def get(url: str = url) -> None:
                    connection.request("GET", url, headers={"Cookie": f"pasaje_session={secret}"})
                    response = connection.getresponse()
                    if not response.read() or response.status != 200:
                        raise RuntimeError(f"{url} answered {response.status}")

                compare(f"{name}, and its service calls", *measure(get))


if __name__ == "__main__":
    main()
