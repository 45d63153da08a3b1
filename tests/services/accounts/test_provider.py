"""Signing in at stand-ins for Okta and Entra ID, which put each claim where those services do."""

import json
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.browsing import Visitor
from tests.support.installation import Installation
from tests.support.words import fresh_word

KEY = RSAKey.generate_key(2048, {"kid": "1"})


class StandIn(ThreadingHTTPServer):
    """It insists on the client's secret, the redirect, PKCE, the scopes and the access token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}/tenant/v2.0"
        self.id_token, self.userinfo, self.asked = {}, {}, {}

    def discovery(self):
        names = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
        about = {"issuer": self.issuer, "id_token_signing_alg_values_supported": ["RS256"]}
        return about | {name: f"{self.issuer}/{name}" for name in names}

    def tokens(self, form, authorization):
        asked, now = self.asked, int(time.time())
        assert authorization == f"Basic {b64encode(b'pasaje:secret').decode()}"
        assert (form["code"], form["redirect_uri"]) == ("code", asked["redirect_uri"])
        assert create_s256_code_challenge(form["code_verifier"]) == asked["code_challenge"]
        assert {"openid", "email"} <= set(asked["scope"].split())
        claims = {"iss": self.issuer, "aud": "pasaje", "iat": now, "exp": now + 3600}
        claims |= {"nonce": asked["nonce"], **self.id_token}
        signed = jwt.encode({"alg": "RS256", "kid": KEY.kid}, claims, KEY)
        return {"token_type": "Bearer", "access_token": "access", "id_token": signed}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        match url.path.removeprefix("/tenant/v2.0/"):
            case ".well-known/openid-configuration":
                self.answer(provider.discovery())
            case "jwks_uri":
                self.answer({"keys": [KEY.as_dict(private=False)]})
            case "authorization_endpoint":
                provider.asked = asked = dict(parse_qsl(url.query))
                query = urlencode({"code": "code", "state": asked["state"]})
                self.answer({}, 302, Location=f"{asked['redirect_uri']}?{query}")
            case "userinfo_endpoint":
                assert self.headers["authorization"] == "Bearer access"
                self.answer(provider.userinfo)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        self.answer(self.server.tokens(form, self.headers["authorization"]))

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for header in {"Content-Type": "application/json", **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def provider():
    with StandIn() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.02], daemon=True).start()
        yield provider
        provider.shutdown()


@pytest.fixture(scope="module")
def pasaje(postgres, model, provider):
    client = {"oidc_client_id": "pasaje", "oidc_client_secret": "secret"}
    with Installation(
        postgres, model, with_worker=False, open_sign_up=True, oidc_issuer=provider.issuer, **client
    ) as pasaje:
        yield pasaje


@pytest.fixture
def sign_on(pasaje, provider):
    """Returns the last page's status, and whether the ID token's address has an account."""

    def with_claims(id_token, userinfo):
        person = {"sub": fresh_word(), "email": f"{fresh_word()}@example.org"}
        provider.id_token, provider.userinfo = person | id_token, person | userinfo
        status = Visitor(pasaje.url).get("/sso").status
        return status, bool(pasaje.sql("SELECT FROM users WHERE email = $1", person["email"]))

    return with_claims


@pytest.mark.parametrize(("verified", "result"), [(True, (200, True)), (False, (403, False))])
def test_okta_says_only_in_userinfo_whether_an_address_is_verified(sign_on, verified, result):
    assert sign_on({}, {"email_verified": verified}) == result


def test_userinfo_about_another_person_or_address_does_not_verify_this_one(sign_on):
    for other in ({"sub": "another"}, {"email": "another@example.org"}):
        _, has_account = sign_on({}, {"email_verified": True, **other})
        assert not has_account


@pytest.mark.parametrize(
    ("claims", "result"),
    [
        ({"xms_edov": True}, (200, True)),
        ({"xms_edov": "1"}, (200, True)),
        ({"xms_edov": False}, (403, False)),
        ({"xms_edov": "0"}, (403, False)),
        ({"xms_edov": True, "email_verified": False}, (403, False)),
        ({}, (403, False)),
    ],
)
def test_entra_id_verifies_an_address_only_by_xms_edov_in_the_id_token(sign_on, claims, result):
    assert sign_on({"tid": "tenant", "ver": "2.0", **claims}, {}) == result
