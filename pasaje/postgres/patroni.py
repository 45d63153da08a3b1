"""Runs three PostgreSQL nodes under Patroni and etcd, on this machine's loopback."""

import json
import os
import pwd
import secrets
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

HOST = "127.0.0.1"
NODES = 3
PORTS_OF_A_NODE = 4
STOP_SECONDS = 30
ACCOUNTS = "superuser", "replication", "restapi", "owner", "login"
HTTP = httpx.Client(trust_env=False)


class Node:
    """One simulated host, which runs an etcd member and Patroni. Patroni runs PostgreSQL."""

    def __init__(self, folder: Path, first_port: int) -> None:
        self.folder, self.name = folder, folder.name
        self.postgres, self.patroni, self.etcd, self.etcd_peer = (
            f"{HOST}:{first_port + offset}" for offset in range(PORTS_OF_A_NODE)
        )
        self.children: dict[str, psutil.Popen] = {}

    def is_a(self, role: str) -> bool:
        """Ask Patroni whether the node has `role`: "primary", or "quorum" for a quorum standby."""
        try:
            return HTTP.get(f"http://{self.patroni}/{role}", timeout=1).is_success
        except httpx.HTTPError:
            return False

    def postmaster(self) -> psutil.Process | None:
        data = self.folder / "postgres"
        with suppress(OSError, ValueError, IndexError, psutil.Error):
            process = psutil.Process(int((data / "postmaster.pid").read_text().split()[0]))
            # After a crash, the process id may have been reused. The real server has the data
            # folder in its command line, since Patroni passes it with -D.
            if str(data) in process.cmdline():
                return process
        return None

    def run(self, program: Path, *arguments: str, environment: dict[str, str]) -> None:
        with (self.folder / f"{program.name}.log").open("a") as log:
            self.children[program.name] = psutil.Popen(
                [program, *arguments],
                cwd=self.folder,
                env={"HOME": str(self.folder), "LC_ALL": "C", **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must reach only Pasaje, which then stops the children in order.
                start_new_session=True,
                **_unprivileged(),
            )


class PatroniNodes:
    def __init__(self, folder: Path, first_port: int, postgres: Path, patroni: Path) -> None:
        """Assign the nodes' folders and ports.

        `postgres` and `patroni` are the folders that hold those programs.
        """
        self._postgres, self._patroni = postgres, patroni
        self._passwords = _passwords(folder / "passwords.json")
        self.all = [
            Node(folder / f"node{number + 1}", first_port + number * PORTS_OF_A_NODE)
            for number in range(NODES)
        ]

    def url(self, account: str) -> str:
        """Return the database's URL for `account`: "owner", or the unprivileged "login"."""
        hosts = ",".join(node.postgres for node in self.all)
        return f"postgresql://pasaje_{account}:{self._passwords[account]}@{hosts}/pasaje"

    def leader(self) -> Node | None:
        return next((node for node in self.all if node.is_a("primary")), None)

    def have_full_quorum(self) -> bool:
        """Say whether there is a primary and every other node is a standby in the quorum."""
        standbys = sum(node.is_a("quorum") for node in self.all)
        return standbys == NODES - 1 and self.leader() is not None

    def start(self, node: Node) -> None:
        node.folder.mkdir(mode=0o700, exist_ok=True)
        if account := _unprivileged():
            os.chown(node.folder, account["user"], account["group"])
        # Copy the files, since the node's user may be unable to read the package's folder.
        for name in ("patroni.yml", "roles.sql"):
            shutil.copyfile(Path(__file__).with_name(name), node.folder / name)
            (node.folder / name).chmod(0o644)
        node.run(self._patroni / "etcd", environment=self._etcd_settings(node))
        self.start_patroni(node)

    def start_patroni(self, node: Node, **settings: str) -> None:
        environment = self._patroni_settings(node) | settings
        node.run(self._patroni / "patroni", "patroni.yml", environment=environment)

    def stop(self) -> None:
        """Stop all nodes. Patroni stops before etcd, which it needs while stopping PostgreSQL."""
        for program in ("patroni", "etcd"):
            end([node.children[program] for node in self.all if program in node.children])
        end([postmaster for node in self.all if (postmaster := node.postmaster())])

    def _etcd_settings(self, node: Node) -> dict[str, str]:
        members = ",".join(f"{one.name}=http://{one.etcd_peer}" for one in self.all)
        return {
            "ETCD_NAME": node.name,
            "ETCD_DATA_DIR": "etcd",
            "ETCD_LISTEN_CLIENT_URLS": f"http://{node.etcd}",
            "ETCD_ADVERTISE_CLIENT_URLS": f"http://{node.etcd}",
            "ETCD_LISTEN_PEER_URLS": f"http://{node.etcd_peer}",
            "ETCD_INITIAL_ADVERTISE_PEER_URLS": f"http://{node.etcd_peer}",
            "ETCD_INITIAL_CLUSTER": members,
            "ETCD_AUTO_COMPACTION_RETENTION": "1",
        }

    def _patroni_settings(self, node: Node) -> dict[str, str]:
        return {
            "PATH": f"{self._postgres}:{os.defpath}",
            "PATRONI_NAME": node.name,
            "PATRONI_ETCD3_HOSTS": ",".join(one.etcd for one in self.all),
            "PATRONI_RESTAPI_LISTEN": node.patroni,
            "PATRONI_RESTAPI_CONNECT_ADDRESS": node.patroni,
            "PATRONI_RESTAPI_USERNAME": "patroni",
            "PATRONI_RESTAPI_PASSWORD": self._passwords["restapi"],
            "PATRONI_POSTGRESQL_LISTEN": node.postgres,
            "PATRONI_POSTGRESQL_CONNECT_ADDRESS": node.postgres,
            "PATRONI_POSTGRESQL_DATA_DIR": str(node.folder / "postgres"),
            "PATRONI_SUPERUSER_PASSWORD": self._passwords["superuser"],
            "PATRONI_REPLICATION_PASSWORD": self._passwords["replication"],
            "OWNER_PASSWORD": self._passwords["owner"],
            "LOGIN_PASSWORD": self._passwords["login"],
            "ROLES_SQL": str(node.folder / "roles.sql"),
        }


def end(processes: list[psutil.Process]) -> None:
    """Ask the processes to stop, and kill those that do not."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    for process in psutil.wait_procs(processes, STOP_SECONDS)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _passwords(file: Path) -> dict[str, str]:
    if not file.exists():
        file.touch(mode=0o600)
        file.write_text(json.dumps({account: secrets.token_hex(16) for account in ACCOUNTS}))
    return dict(json.loads(file.read_text()))


def _unprivileged() -> dict[str, Any]:
    """Return the Popen options that run a child process as `nobody`, if this process is root.

    PostgreSQL refuses to run as root, and initdb needs an account that has a name.
    """
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
