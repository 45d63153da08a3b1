"""Runs `pasaje cluster`, which tries out the multi-machine deployment on a single machine."""

import asyncio
import logging
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import psutil

from pasaje.data_folder import make_data_dir
from pasaje.errors import CommandError
from pasaje.http import listen
from pasaje.postgres.patroni import HOST, HTTP, NODES, PORTS_OF_A_NODE, PatroniNodes, end
from pasaje.programs import PATRONI, POSTGRES
from pasaje.settings import Settings

FOLDER = "cluster"
APIS = 2
PORTS = APIS + 1 + NODES * PORTS_OF_A_NODE  # The 1 is the model server's port.
START_SECONDS = 600  # The first start downloads the model.

log = logging.getLogger(__name__)


class LocalCluster:
    def __init__(self, settings: Settings, port: int) -> None:
        self.folder = make_data_dir(settings.data_dir / FOLDER)
        _keep_first_port(self.folder / "port", port)
        programs = (asyncio.run(download.install(settings)) for download in (POSTGRES, PATRONI))
        self.nodes = PatroniNodes(self.folder, port + APIS + 1, *programs)
        self.api_ports = range(port, port + APIS)
        self.variables = {
            "PASAJE_DATABASE_URL": self.nodes.url("owner"),
            "PASAJE_LOGIN_URL": self.nodes.url("login"),
            "PASAJE_URL": f"http://{HOST}:{port}",
        }
        self._model_port = None if settings.embedding_url else port + APIS
        if self._model_port:
            self.variables["PASAJE_EMBEDDING_URL"] = f"http://{HOST}:{self._model_port}/v1"
            self.variables["PASAJE_RERANK_URL"] = (
                settings.rerank_url or self.variables["PASAJE_EMBEDDING_URL"]
            )
        self._children: dict[str, psutil.Process] = {}

    def start(self) -> None:
        exports = self.folder / "env"
        exports.touch(mode=0o600)
        exports.write_text(
            "".join(f"export {name}={shlex.quote(one)}\n" for name, one in self.variables.items())
        )
        for node in self.nodes.all:
            self.nodes.start(node)
        if self._model_port:
            self._run("model", "model-server", "--port", str(self._model_port))
        self._wait_for("PostgreSQL", lambda: self.nodes.leader() is not None)
        for number, port in enumerate(self.api_ports, 1):
            self._run(f"api{number}", "serve", "--no-worker", "--port", str(port))
        self._run("worker", "worker")
        for port in filter(None, (self._model_port, *self.api_ports)):
            self._wait_for(f"The server on port {port}", partial(is_ready, port))
        self._wait_for("A standby", self.nodes.have_full_quorum)

    def stop(self) -> None:
        end(list(self._children.values()))
        self.nodes.stop()

    def _run(self, name: str, *arguments: str) -> None:
        with (self.folder / f"{name}.log").open("a") as output:
            self._children[name] = psutil.Popen(
                [sys.executable, "-P", "-m", "pasaje", *arguments],
                # Metrics are off, since the processes cannot share one port.
                env=os.environ
                | self.variables
                | {"PASAJE_POOL_URL": "", "PASAJE_METRICS_PORT": ""},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _wait_for(self, what: str, has_started: Callable[[], bool]) -> None:
        children = self._children | {
            f"{node.name}/{name}": child
            for node in self.nodes.all
            for name, child in node.children.items()
        }
        deadline = time.monotonic() + START_SECONDS
        while not has_started():
            for name, child in children.items():
                if child.status() == psutil.STATUS_ZOMBIE:
                    raise CommandError(f"{name} ended as it started. See {self.folder / name}.log.")
            if time.monotonic() > deadline:
                raise CommandError(f"{what} did not start. See the logs in {self.folder}.")
            time.sleep(0.25)


@contextmanager
def running_cluster(settings: Settings, port: int) -> Iterator[LocalCluster]:
    for one in range(port, port + PORTS):
        listen(HOST, one).close()
    cluster = LocalCluster(settings, port)
    try:
        log.info("Starting %d PostgreSQL nodes, %d API processes and a worker", NODES, APIS)
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


def is_ready(port: int) -> bool:
    try:
        return HTTP.get(f"http://{HOST}:{port}/readyz").is_success
    except httpx.HTTPError:
        return False


def _keep_first_port(file: Path, port: int) -> None:
    """Save the port at the first start, and raise CommandError if a later start uses another.

    The ports cannot change, because etcd stores its members' addresses.
    """
    if not file.exists():
        file.write_text(str(port))
    elif (first := file.read_text()) != str(port):
        raise CommandError(
            f"The cluster in {file.parent} was made with --port {first}. "
            "Give that port, or set PASAJE_DATA_DIR to another folder."
        )
