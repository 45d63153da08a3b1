"""What the migration to format 0009 does to released clients and tokens."""

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from models.base import new_token
from pasaje.backup import _load, _prepare
from pasaje.settings import Settings
from services.secrets import hash_secret
from tests.alembic.formats.make import DIMENSIONS
from tests.support.client import HTTP, User, outcome
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.oauth import REDIRECT
from tests.support.project import FORMATS

SECRET = "5e" * 32
PRIVATE, PUBLIC = new_token("oc"), new_token("oc")
CLIENTS = {PRIVATE: ("client_secret_post", SECRET), PUBLIC: ("none", None)}
TOKENS = {  # Each with its origin, its age in hours and the result of using it afterwards.
    "new session": ("SIGN_IN", 1, "OK"),
    "old session": ("SIGN_IN", 13, "UNAUTHENTICATED"),
    "program": ("API", 2000, "OK"),
    "operator's": ("COMMAND_LINE", 2000, "OK"),
}
ADD_TOKEN = """
    INSERT INTO access_tokens
        (id, user_id, secret_hash, name, origin, full_access, read_only, is_vouched, created_at)
    SELECT $5, id, $2, $1, $3, true, false, true, now() - $4 * interval '1 hour'
    FROM users
"""


@pytest.fixture(scope="module")
def upgraded(postgres):
    url, run = postgres.new_database(), postgres.portal.call
    run(_load, Settings(), FORMATS / "0008.dump", url, run(_prepare, url))
    for client_id, (method, secret) in CLIENTS.items():
        client = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            client_name='A\0 "client_secret":"x" \\u0000',
            redirect_uris=[REDIRECT],
            token_endpoint_auth_method=method,
        )
        add = "INSERT INTO oauth_clients VALUES ($1, $2, 'infinity')"
        postgres.sql(add, client_id, client.model_dump_json(), url=url)
    for name, (origin, hours, _) in TOKENS.items():
        postgres.sql(ADD_TOKEN, name, hash_secret(name), origin, hours, new_token("at"), url=url)
    postgres.sql("INSERT INTO identities SELECT 'provider', id, id FROM users", url=url)
    postgres.sql("UPDATE teams SET requires_sso = true", url=url)
    with (
        StubModel(DIMENSIONS) as model,
        Installation(postgres, model, url, with_worker=False) as pasaje,
    ):
        yield pasaje


def test_registered_clients_keep_working_and_their_secrets_are_gone(upgraded):
    def status(client_id, **more):
        asked = {"client_id": client_id, "token": "any", **more}
        return HTTP.post(f"{upgraded.url}/revoke", data=asked).status_code

    assert upgraded.tables_with(SECRET) == []
    assert status(PRIVATE, client_secret=SECRET) == status(PUBLIC) == 200
    assert status(PRIVATE) == status(PRIVATE, client_secret="x") == 401


def test_stored_tokens_count_from_the_last_sign_in(upgraded):
    def use(name):
        return outcome(User(upgraded.url, name).query, "{ viewer { email } }")

    assert {name: use(name) for name in TOKENS} == {name: row[2] for name, row in TOKENS.items()}
    upgraded.sql("UPDATE access_tokens SET confirmed_at = confirmed_at - interval '30 days'")
    assert (use("program"), use("operator's")) == ("FORBIDDEN", "OK")
