"""Clients work through two API processes while the database's leader fails: failover [--short]

It runs on the layout of `pasaje cluster`, with the bundled model, and exits with 1 if a check
fails. The short form kills the leader once and cuts it off once, and ends its lease by hand.
"""

import argparse
import asyncio
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil

from pasaje.cluster import LocalCluster, running_cluster
from pasaje.lifetime import interrupt_once
from pasaje.postgres.patroni import Node
from pasaje.programs import PATRONI
from pasaje.settings import Settings
from tests.support.client import HTTP, Refused, User
from tests.support.installation import fetch
from tests.support.program import Program, reachable_folder
from tests.support.sockets import COMMITS, socket_of

CLIENTS, CREDITS, PRICE = 4, 10**6, 2
PATIENCE_SECONDS = 90
LOST_ANSWERS = 5  # Every fifth round is sent twice, as if its answers had been lost.
SETTLE_SECONDS = 1  # How long /readyz may lag behind a commit.
WORDS = [f"{one}{other}" for one in ("sea", "moon", "rain", "oak") for other in range(1000)]
OTHER_ROLES = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'pasaje' AND usename <> user"


def wait_for(what: str, condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.2)
    return result


class Client:
    """Has a book of its own, and sends each request to the API processes in turn."""

    def __init__(self, apis: list[User], team: str) -> None:
        self.apis, self._turns = apis, itertools.cycle(apis)
        self.book = apis[0].new_book(team, {"start.md": "The harbour at dawn."})
        self.first = self.head = apis[0].head(self.book)
        self.commits: list[tuple[str, str, str]] = []  # The token, the path and the text.
        self.marks: list[str] = []
        self.searches, self.errors = 0, Counter[str]()
        self.written: list[tuple[float, float, User]] = []  # Each commit's start, end and API.
        self.events: list[int | str] = []

    def send(self, request: Callable[[User], Any]) -> Any:
        """Repeat the request until it is answered."""

        def attempt() -> list[Any]:
            try:
                return [request(next(self._turns))]
            except Refused as refusal:
                self.errors[str(refusal).partition(":")[0]] += 1
            except (httpx.HTTPError, AssertionError, ValueError) as error:
                self.errors[type(error).__name__] += 1
            return []

        return wait_for("an answer", attempt)[0]

    def work(self, done: threading.Event) -> None:
        for number in itertools.count():
            path, text = f"{number}.md", " ".join(random.sample(WORDS, 12))
            times = 1 if number % LOST_ANSWERS else 2
            for _ in range(times):
                commit = self.send(partial(self._commit, path, text))
                self.commits.append((commit, path, text))
            self.head = commit
            for _ in range(times):
                self.send(partial(User.ask, book=self.book, query=text, idempotencyKey=commit))
            self.searches += 1
            if number % 2:
                for _ in range(times):
                    self.send(partial(User.mark, book=self.book, path=path))
                self.marks.append(path)
            if done.wait(0.3):
                return

    def _commit(self, path: str, text: str, api: User) -> str:
        started = time.monotonic()
        commit = api.write(self.book, {path: text}, message=path, baseCommit=self.head)
        self.written.append((started, time.monotonic(), api))
        return commit

    def listen(self, api: User, done: threading.Event) -> None:
        """Subscribe once, and never again."""
        with socket_of(api) as socket:
            socket.start(COMMITS, b=self.book, after=self.first)
            while not done.is_set():
                with suppress(TimeoutError):
                    event = socket.next(timeout=0.2)
                    self.events.append(event["number"] if isinstance(event, dict) else event)


def processes_of(node: Node) -> list[psutil.Process]:
    parents = [*node.children.values(), *filter(None, [node.postmaster()])]
    return [*parents, *(child for parent in parents for child in parent.children(recursive=True))]


def title_of(process: psutil.Process) -> str:
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def send_signal(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Trial:
    def __init__(self, cluster: LocalCluster, secret: str, is_short: bool) -> None:
        self.nodes, self.is_short = cluster.nodes, is_short
        self.apis = [User(f"http://127.0.0.1:{port}", secret) for port in cluster.api_ports]
        self.team = self.apis[0].new_team()
        self.apis[0].grant(self.team, CREDITS)
        self.clients = [Client(self.apis, self.team) for _ in range(CLIENTS)]
        for client in self.clients:
            self.apis[0].indexed(client.book)
        self.probes: list[tuple[float, float, User, bool]] = []
        self.outages: list[tuple[float, float]] = []  # While nothing could be committed.
        self.elections: list[tuple[float, float]] = []  # Until a new leader was seen.

    def probe(self, api: User, done: threading.Event) -> None:
        while not done.wait(0.25):
            started, is_ready = time.monotonic(), HTTP.get(f"{api.url}/readyz").is_success
            self.probes.append((started, time.monotonic(), api, is_ready))

    def kill_leader(self) -> None:
        leader = self.nodes.leader()
        send_signal(processes_of(leader), signal.SIGKILL)
        self._await_successor("Leader killed", leader)
        self.nodes.start(leader)

    def cut_off_leader(self) -> None:
        leader = self.nodes.leader()
        with frozen(processes_of(leader)):
            self._await_successor("Leader cut off", leader)

    def isolate_leader(self) -> None:
        """The leader runs on and clients reach it, but it reaches neither etcd nor a standby."""
        leader = self.nodes.leader()
        leader.children["patroni"].kill()  # PostgreSQL goes on, and the next Patroni adopts it.
        leader.children["patroni"].wait()
        only_its_own = {"PATRONI_ETCD3_HOSTS": leader.etcd, "PATRONI_ETCD3_USE_PROXIES": "true"}
        self.nodes.start_patroni(leader, **only_its_own)
        wait_for("the same leader", partial(leader.is_a, "primary"))
        senders = [one for one in leader.postmaster().children() if "walsender" in title_of(one)]
        if len(senders) != 2:
            raise RuntimeError(f"The leader sends its log to {len(senders)} standbys")
        with frozen([leader.children["etcd"], *senders]):
            self._await_successor("Leader isolated", leader)

    def cut_off_standbys(self) -> None:
        """The leader still answers reads, but may acknowledge no commit."""
        leader = self.nodes.leader()
        postmasters = [node.postmaster() for node in self.nodes.all if node is not leader]
        with frozen([*postmasters, *(child for one in postmasters for child in one.children())]):
            started = time.monotonic()
            time.sleep(10)
            self.outages.append((started, time.monotonic()))
        self._await_writes("Both standbys cut off for 10 s", started)

    def _await_successor(self, fault: str, leader: Node) -> None:
        started = last_without = time.monotonic()
        others = [node for node in self.nodes.all if node is not leader]
        if self.is_short:
            wait_for("etcd", partial(end_lease, others[0]))

        def is_elected() -> bool:
            nonlocal last_without
            asked = time.monotonic()
            if any(node.is_a("primary") for node in others):
                return True
            last_without = asked
            return False

        wait_for("a new leader", is_elected)
        self.outages.append((started, last_without))
        self.elections.append((started, time.monotonic()))
        self._await_writes(
            f"{fault}: another led after {time.monotonic() - started:.1f} s", started
        )

    def _await_writes(self, fault: str, started: float) -> None:
        def all_have_written() -> bool:
            return all(one.written[-1][1] > self.outages[-1][1] for one in self.clients)

        wait_for("every client's commit", all_have_written)
        print(f"{fault}; every client had committed after {time.monotonic() - started:.1f} s")

    def run(self) -> dict[str, int]:
        """Return how often each check failed."""
        faults = [self.kill_leader, self.cut_off_leader]
        if not self.is_short:
            faults = [*faults, self.isolate_leader, self.cut_off_standbys] * 2
        work_done, all_done = threading.Event(), threading.Event()
        with ThreadPoolExecutor(3 * CLIENTS) as pool:
            working = [pool.submit(client.work, work_done) for client in self.clients]
            watching = [pool.submit(self.probe, api, all_done) for api in self.apis] + [
                pool.submit(client.listen, api, all_done)
                for client, api in zip(self.clients, itertools.cycle(self.apis))
            ]
            try:
                wait_for("the first commits", lambda: all(one.written for one in self.clients))
                for fault in faults:
                    time.sleep(0 if self.is_short else 5)
                    fault()
                    back = time.monotonic()
                    wait_for("three nodes", self.nodes.have_full_quorum)
                    print(f"  three nodes again {time.monotonic() - back:.1f} s later", flush=True)
                work_done.set()
                for one in working:
                    one.result()
                failures = self._check_books()
            finally:
                work_done.set()
                all_done.set()
            for one in watching:
                one.result()
        return failures | self._check_probes()

    def _check_books(self) -> dict[str, int]:
        api, failures, started = self.apis[0], Counter[str](), time.monotonic()
        for client in self.clients:
            with suppress(TimeoutError):
                wait_for("the index", lambda one=client: api.index(one.book)["state"] == "READY")
            failures["books left unindexed"] += api.index(client.book)["state"] != "READY"
        print(f"Every job was done {time.monotonic() - started:.1f} s after the last commit")
        for client in self.clients:
            for commit, path, text in set(client.commits):
                found = None
                with suppress(Refused):
                    found = api.file(client.book, path, commit)
                failures["commits lost"] += not found or found["content"] != text
            head = api.book(client.book, "head { number }")["head"]["number"]
            failures["commits made twice"] += max(0, head - 1 - client.searches)
            failures["marks lost"] += sum(
                not api.file(client.book, path)["confidential"] for path in client.marks
            )
            with suppress(TimeoutError):
                wait_for(
                    "events", lambda one=client, n=head: one.events[-1:] in ([n], ["complete"])
                )
            failures["subscriptions with a gap"] += client.events != list(range(2, head + 1))
        searches = sum(client.searches for client in self.clients)
        marks = sum(len(client.marks) for client in self.clients)
        charges = (CREDITS - api.balance(self.team)) // PRICE
        failures["charges lost"] = max(0, searches - charges)
        failures["charges made twice"] = max(0, charges - searches)
        failures["marks made twice"] = max(0, self._audited_marks() - marks)
        errors = sum((client.errors for client in self.clients), Counter[str]())
        failures["errors of another kind"] = errors.total() - errors["DATABASE_UNAVAILABLE"]
        print(f"{searches} commits, {marks} marks, {searches} searches; repeated: {dict(errors)}")
        return dict(failures)

    def _audited_marks(self) -> int:
        count, after = 0, "null"
        while True:
            selection = "nodes { action } pageInfo { hasNextPage endCursor }"
            log = self.apis[0].team(
                self.team, f"auditLog(first: 100, after: {after}) {{ {selection} }}"
            )["auditLog"]
            count += sum(event["action"] == "file.marked" for event in log["nodes"])
            if not log["pageInfo"]["hasNextPage"]:
                return count
            after = f'"{log["pageInfo"]["endCursor"]}"'

    def _check_probes(self) -> dict[str, int]:
        """A refusal is false if commits through that process began before it and went on after."""
        written = [one for client in self.clients for one in client.written]
        faults = self.outages + self.elections  # A probe that meets one may rightly refuse.
        in_outage = false_yes = false_no = 0
        for start, end, api, is_ready in self.probes:
            if any(first < start and end < last for first, last in self.outages):
                in_outage += 1
                false_yes += is_ready
            elif not is_ready and not any(start < last and first < end for first, last in faults):
                near = [(began, ended) for began, ended, through in written if through is api]
                false_no += any(
                    start - SETTLE_SECONDS < ended < start for _, ended in near
                ) and any(start < began and ended < end + SETTLE_SECONDS for began, ended in near)
        slowest = max(end - start for start, end, *_ in self.probes)
        print(f"{len(self.probes)} probes, {in_outage} in an outage; slowest {slowest:.1f} s")
        return {"ready in an outage": false_yes, "not ready between commits": false_no}


@contextmanager
def frozen(processes: list[psutil.Process]) -> Iterator[None]:
    """Their connections stay open and silent, and they wake up unaware of what has happened."""
    send_signal(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        send_signal(processes, signal.SIGCONT)


def end_lease(through: Node) -> bool:
    etcdctl = PATRONI.programs(Settings()) / "etcdctl"
    options = f"--endpoints={through.etcd}", "--command-timeout=1s"
    command = [etcdctl, *options, "del", "/service/pasaje/leader"]
    return subprocess.run(command, env={}, capture_output=True, check=False).returncode == 0


def fail_over(folder: Path, port: int, is_short: bool) -> dict[str, int]:
    started = time.monotonic()
    with running_cluster(Settings(data_dir=folder), port) as cluster:
        print(f"Started in {time.monotonic() - started:.1f} s", flush=True)
        program = Program(folder, database_url=cluster.nodes.url("owner"))
        secret = program.new_operator("failover@example.org")
        failures = Trial(cluster, secret, is_short).run()
        [(owners,)] = asyncio.run(fetch(cluster.nodes.url("login"), OTHER_ROLES))
        failures["connections as a role with rights"] = owners
        for node in cluster.nodes.all:  # Their data is not kept, and this is quicker.
            send_signal(processes_of(node), signal.SIGKILL)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--port", type=int, default=21400, help="The first of 15 ports.")
    arguments = parser.parse_args()
    interrupt_once()
    os.environ["PASAJE_RATE_LIMIT"] = "0"
    with reachable_folder() as folder:
        failures = fail_over(folder, arguments.port, arguments.short)
    for check, count in failures.items():
        print(f"  {check}: {count}")
    sys.exit(any(failures.values()))


if __name__ == "__main__":
    main()
