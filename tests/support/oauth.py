"""An assistant's side of OAuth, one request at a time."""

from urllib.parse import parse_qsl, urlsplit

from mcp.client.auth import PKCEParameters

from tests.support.browsing import visitor_of
from tests.support.client import HTTP

REDIRECT = "http://127.0.0.1:9/callback"


def register(url, **more):
    asked = {
        "client_name": "Helper",
        "redirect_uris": [REDIRECT],
        "token_endpoint_auth_method": "none",
    }
    return HTTP.post(f"{url}/register", json=asked | more)


def answer_in(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


class Storage:
    """Where the SDK's client keeps what it is given."""

    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


class Connector:
    def __init__(self, url, document=None, **more):
        """It registers, unless it has the URL of a metadata document."""
        self.url, self.pkce = url, PKCEParameters.generate()
        client = {"client_id": document} if document else register(url, **more).json()
        self.id, self.secret = client["client_id"], client.get("client_secret")

    def authorize(self, **more):
        asked = {"client_id": self.id, "response_type": "code", "state": "a&b"}
        return HTTP.get(
            f"{self.url}/authorize",
            params=asked | {"code_challenge": self.pkce.code_challenge} | more,
        )

    def consent_page(self, user, **more):
        page = visitor_of(user).get(self.authorize(**more).headers["location"])
        page.visitor.http.follow_redirects = False
        return page

    def code(self, user, **chosen):
        return answer_in(self.consent_page(user).press("Allow", **chosen).response)["code"]

    def post(self, path, auth=None, **data):
        return HTTP.post(f"{self.url}{path}", data={"client_id": self.id} | data, auth=auth)

    def exchange(self, code, **more):
        asked = {"grant_type": "authorization_code", "code_verifier": self.pkce.code_verifier}
        return self.post("/token", code=code, **asked | more).json()

    def refresh(self, tokens, **more):
        return self.post(
            "/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **more
        ).json()
