"""Debian's Exim on loopback, with TLS and a password. It has no router, so it delivers nothing."""

import os
import quopri
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import trustme

from tests.support.program import reachable_folder
from tests.support.project import ROOT
from tests.support.waiting import until

EXIM = ROOT / ".venv/exim/usr/sbin/exim4"
NOBODY = 65534
CONFIGURATION = """
primary_hostname = mail.example.org
exim_path = {folder}/exim4
spool_directory = {folder}/spool
log_file_path = {folder}/%s.log
local_interfaces = 127.0.0.1
daemon_smtp_ports = {starttls} : {implicit}
tls_on_connect_ports = {implicit}
tls_certificate = {folder}/server.pem
auth_advertise_hosts = ${{if def:tls_in_cipher {{*}}}}
keep_environment =
queue_only
acl_smtp_rcpt = recipient
acl_smtp_data = message

begin acl
recipient:
  deny    !authenticated = *
          message = relay not permitted
  deny    !sender_domains = example.org
          message = Sender verify failed
  deny    local_parts = unknown
          message = Unrouteable address
  accept
message:
  deny    condition = ${{if match{{$h_subject:}}{{lottery}}}}
          message = 554 This message looks like spam
  accept

begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_prompts = :
  server_condition = ${{if and{{{{eq{{$auth2}}{{a@b}}}}{{eq{{$auth3}}{{p/w}}}}}}}}
"""


class Exim:
    def __init__(self, folder):
        self.folder, self.authority = folder, folder / "authority.pem"
        with ExitStack() as stack:
            free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
            self.ports = {"smtp": free[0].getsockname()[1], "smtps": free[1].getsockname()[1]}

    def url(self, scheme="smtp", login="a%40b:p%2Fw@"):
        return f"{scheme}://{login}127.0.0.1:{self.ports[scheme]}"

    def log(self):
        return "".join(file.read_text() for file in self.folder.glob("*.log"))

    def bodies_to(self, address):
        """Read them from the spool, where each mail is a file of headers and a file of data."""
        return [
            quopri.decodestring(file.with_name(f"{file.name[:-1]}D").read_bytes()).decode()
            for file in self.folder.glob("spool/input/*-H")
            if address in file.read_text().splitlines()
        ]


@contextmanager
def running_exim():
    with reachable_folder() as folder:
        exim, authority = Exim(folder), trustme.CA()
        authority.cert_pem.write_to_path(exim.authority)
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        ports = {"starttls": exim.ports["smtp"], "implicit": exim.ports["smtps"]}
        (folder / "exim.conf").write_text(CONFIGURATION.format(folder=folder, **ports))

        # Exim looks up its own account by name. nss_wrapper supplies one, so the system needs none.
        is_root = os.geteuid() == 0
        user, group = (NOBODY, NOBODY) if is_root else (os.getuid(), os.getgid())
        (folder / "passwd").write_text(f"Debian-exim:x:{user}:{group}::{folder}:/bin/false\n")
        (folder / "group").write_text(f"Debian-exim:x:{group}:\n")
        environment = {
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": folder / "passwd",
            "NSS_WRAPPER_GROUP": folder / "group",
        }
        os.chown(folder, user, group)
        account = {"user": user, "group": group, "extra_groups": []} if is_root else {}
        command = [shutil.copy(EXIM, folder), "-C", folder / "exim.conf", "-bdf"]
        with subprocess.Popen(command, env=environment, cwd=folder, **account) as process:
            try:
                until(lambda: process.poll() is not None or "daemon started" in exim.log(), 10)
                assert process.poll() is None, exim.log()
                yield exim
            finally:
                process.terminate()
