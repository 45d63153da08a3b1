"""Glewlwyd, a real OpenID Connect provider, as scripts/test-tools unpacks it from Debian.

Only "unverified@…" is not verified, and only an address under .example has Google's `hd`.
"""

import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from joserfc.jwk import RSAKey

from pasaje.http import listen
from tests.support.project import ROOT
from tests.support.waiting import until

FOLDER = ROOT / ".venv/glewlwyd"
PASSWORD = "password"  # A new Glewlwyd gives this one to its admin.
SCOPES = ["openid", "email", "profile"]
CONFIGURATION = """
port = {port}
bind_address = "127.0.0.1"
external_url = "http://127.0.0.1:{port}"
api_prefix = "api"
login_url = "login.html"
static_files_path = "{data}/"
static_files_mime_types = ({{ extension = ".html"; mime_type = "text/html" }})
log_mode = "console"
log_level = "ERROR"
cookie_secure = 0
user_module_path = "{modules}/user"
client_module_path = "{modules}/client"
user_auth_scheme_module_path = "{modules}/scheme"
plugin_module_path = "{modules}/plugin"
database = {{ type = "sqlite3"; path = "{data}/database" }}
"""
# Its own page needs packages that are not unpacked. This one goes on with the session it finds.
LOGIN_PAGE = """
<script>location = new URLSearchParams(location.search).get("callback_url") + "&g_continue"</script>
"""
CLAIMS = [
    {"name": "hd", "user-property": "hd", "type": "string", "scope": ["email"]},
    {
        "name": "email_verified",
        "user-property": "verified",
        "type": "boolean",
        "boolean-value-true": "True",
        "boolean-value-false": "False",
        "scope": ["email"],
    },
]


class Glewlwyd:
    def __init__(self, admin):
        self._admin, self._api = admin, str(admin.base_url)
        self.settings = {
            "oidc_issuer": f"{self._api}oidc",
            "oidc_client_id": "pasaje",
            "oidc_client_secret": "secret",
        }

    def set_up(self, site):
        key = RSAKey.generate_key(2048)
        plugin = {
            "iss": self.settings["oidc_issuer"],
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": key.as_pem(private=True).decode(),
            "cert": key.as_pem(private=False).decode(),
            "auth-type-code-enabled": True,
            "pkce-allowed": True,
            "pkce-required": True,
            "allowed-scope": SCOPES,
            "email-claim": "mandatory",
            "claims": CLAIMS,
        }
        self._add("mod/plugin/", module="oidc", name="oidc", parameters=plugin)
        for scope in SCOPES[1:]:
            self._add("scope/", name=scope, password_required=True)
        self._add(
            "client/",
            client_id="pasaje",
            client_secret="secret",
            confidential=True,
            redirect_uri=[f"{site}/sso/callback"],
            authorization_type=["code"],
            token_endpoint_auth_method=["client_secret_basic"],
        )

    def sign_in(self, tab, email):
        """Gives the tab a session at the provider, as someone who has allowed Pasaje."""
        if self._admin.get(f"user/{email}").status_code == 404:
            person = {"username": email, "email": email, "password": PASSWORD, "scope": SCOPES}
            hosted = {"hd": email.partition("@")[2]} if email.endswith(".example") else {}
            self._add("user/", verified=str(not email.startswith("unverified")), **person, **hosted)
        credentials = {"username": email, "password": PASSWORD}
        assert tab.request.post(f"{self._api}auth/", data=credentials).ok
        assert tab.request.put(f"{self._api}auth/grant/pasaje", data={"scope": " ".join(SCOPES)}).ok

    def _add(self, path, **fields):
        response = self._admin.post(path, json=fields)
        assert response.is_success, response.text


@contextmanager
def identity_provider(site):
    if not FOLDER.exists():
        pytest.skip("scripts/test-tools gets Glewlwyd, for root on Debian")
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    libraries = {"LD_LIBRARY_PATH": ":".join(map(str, FOLDER.glob("usr/lib/*-linux-*")))}
    with (
        tempfile.TemporaryDirectory() as data,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api/", trust_env=False) as admin,
    ):
        command = [FOLDER / "usr/bin/glewlwyd", "--config-file", _prepare(Path(data), port)]
        with subprocess.Popen(command, env=libraries) as process:
            try:
                until(lambda: _signs_in(admin))
                provider = Glewlwyd(admin)
                provider.set_up(site)
                yield provider
            finally:
                process.kill()


def _prepare(data, port):
    """Writes the database, the login page and the configuration, whose path it returns."""
    schema = FOLDER / "usr/share/dbconfig-common/data/glewlwyd/install/sqlite3"
    properties = {name: {"read": True, "write": True} for name in ("hd", "verified")}
    users = {"use-glewlwyd-connection": True, "data-format": properties, "pbkdf2-iterations": 1}
    with closing(sqlite3.connect(data / "database")) as database, database:
        database.executescript(f"BEGIN; {schema.read_text()}")
        database.execute(
            "UPDATE g_user_module_instance SET gumi_parameters = ?", [json.dumps(users)]
        )
    (data / "login.html").write_text(LOGIN_PAGE)
    modules = FOLDER / "usr/lib/glewlwyd"
    (data / "conf").write_text(CONFIGURATION.format(port=port, data=data, modules=modules))
    return data / "conf"


def _signs_in(admin):
    with suppress(httpx.ConnectError):
        return admin.post("auth/", json={"username": "admin", "password": PASSWORD}).is_success
