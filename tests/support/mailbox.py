"""A real SMTP server, which keeps what it is sent."""

import email
import email.policy
import logging
import socket

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.waiting import until

logging.getLogger("mail.log").setLevel(logging.ERROR)  # It warns of its own deprecations.

SITE = "https://books.example.org"


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.mail, self.refusals, self.refused = [], {}, []
        self.refusals_of_data = {}
        url = f"smtp://a%40b:p%2Fw@127.0.0.1:{self._port}"
        self.settings = {"smtp_url": url, "mail_from": "Pasaje <pasaje@example.org>"}

    def __enter__(self):
        def check(*given):
            return AuthResult(success=tuple(given[-1]) == (b"a@b", b"p/w"))

        self._server = Controller(
            self, "127.0.0.1", self._port, authenticator=check, auth_require_tls=False
        )
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            self.refused.append(address)
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK" if session.authenticated else "530 Sign in first"

    async def handle_DATA(self, server, session, envelope):
        if refusal := self.refusals_of_data.get(envelope.rcpt_tos[0]):
            return refusal
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mail += [(to, message) for to in envelope.rcpt_tos]
        return "250 OK"

    def to(self, address):
        return [message for to, message in self.mail if to == address]

    def next_to(self, address):
        until(lambda: self.to(address))
        self.mail.remove((address, message := self.to(address)[0]))
        return message

    def link_to(self, address):
        return self.next_to(address).get_content().split()[-1].removeprefix(SITE)

    def secret_to(self, address):
        return self.link_to(address).rpartition("/")[2]
