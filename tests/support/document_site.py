"""A site on loopback that publishes a client's metadata document, under a name that is mocked."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import trustme

from services.accounts import oauth
from tests.support.words import fresh_word

HOST, ADDRESS = "helper.example", "127.0.0.1"


class Site(ThreadingHTTPServer):
    def __init__(self, certificate):
        super().__init__((ADDRESS, 0), Handler)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate.configure_cert(self.tls)
        self.url = f"https://{HOST}:{self.server_port}/{fresh_word()}.json"
        self.document = {
            "client_id": self.url,
            "client_name": "Helper",
            "redirect_uris": ["http://127.0.0.1/callback"],
        }
        self.status, self.headers, self.chunks = 200, {}, None
        self.addresses, self.lookups, self.connections, self.requests = [ADDRESS], [], 0, []

    async def resolve(self, host):
        self.lookups.append(host)
        return self.addresses

    def get_request(self):
        connection, address = super().get_request()
        self.connections += 1
        return self.tls.wrap_socket(connection, server_side=True), address

    def handle_error(self, *_):
        """Pasaje hangs up in these tests."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(f"https://{self.headers['host']}{self.path}")
        self.send_response(site.status)
        for header in {"Content-Type": "application/json", **site.headers}.items():
            self.send_header(*header)
        self.end_headers()
        for chunk in site.chunks or [json.dumps(site.document).encode()]:
            self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@contextmanager
def document_site(monkeypatch, *, is_public=True):
    """Every name resolves to it. With `is_public`, its address alone passes for a public one."""
    authority = trustme.CA()
    with authority.cert_pem.tempfile() as trusted, Site(authority.issue_cert(HOST)) as site:
        monkeypatch.setenv("SSL_CERT_FILE", trusted)
        monkeypatch.setattr(oauth, "resolve", site.resolve)
        if is_public:
            monkeypatch.setattr(oauth, "is_public", ip_address(ADDRESS).__eq__)
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
