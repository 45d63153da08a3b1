"""GraphQL over HTTP. scripts/audit runs the specification's own suite, which needs Node."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import HTTP
from tests.support.installation import Installation

JSON, GRAPHQL_JSON = "application/json", "application/graphql-response+json"


def post(pasaje, body, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return HTTP.post(
        f"{pasaje.url}/graphql", content=content, headers={"content-type": JSON, **headers}
    )


@pytest.mark.parametrize(
    ("accept", "media_type"), [("*/*", JSON), (f"{GRAPHQL_JSON}, {JSON};q=0.9", GRAPHQL_JSON)]
)
def test_the_answer_has_the_type_that_was_asked_for(pasaje, accept, media_type):
    response = post(pasaje, {"query": "{ __typename }", "variables": None}, accept=accept)
    assert response.headers["content-type"] == f"{media_type}; charset=utf-8"
    assert response.json() == {"data": {"__typename": "Query"}}


@pytest.mark.parametrize(
    "body",
    [
        {"query": "{"},
        {"query": "{ nothing }"},
        {"query": "{ ...a } fragment a on Query { ...a }"},
        {"query": "query a { __typename } query b { __typename }"},
        {"query": "query($t: ID!) { book(token: $t) { title } }", "variables": {"t": ["\ud800"]}},
        {"query": "query($n: Int) { teams(first: $n) { __typename } }", "variables": {"n": 1e400}},
        {"query": 'subscription { indexProgress(bookToken: "") { state } }'},
    ],
)
def test_a_request_that_cannot_run_has_no_data_and_its_media_types_status(pasaje, body):
    for accept, status in ((JSON, 200), (GRAPHQL_JSON, 400)):
        response = post(pasaje, body, accept=accept)
        assert (response.status_code, list(response.json())) == (status, ["errors"])
        assert "requestId" not in response.text


def test_a_variable_of_the_wrong_form_is_explained_and_not_masked(owner):
    text = "mutation($i: GrantCreditsInput!) { grantCredits(input: $i) { __typename } }"
    response = owner.post(text, i={"teamToken": "", "amount": 1, "expiresAt": "soon"})
    assert "expiresAt" in response.json()["errors"][0]["message"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'"a"', b"\xff", b"[" * 40_000, b'{"query": 1}', b"9" * 5000,
     b'{"query": "{a}", "variables": []}', b'{"query": "{a}", "operationName": 0}'],
    ids=range(10),
)  # fmt: skip
def test_a_malformed_body_is_400_with_a_code(pasaje, body):
    response = post(pasaje, body)
    assert response.status_code == 400
    assert response.json()["errors"][0]["extensions"]["code"] == "INVALID"


def test_get_runs_queries_but_not_mutations_and_a_form_cannot_post(pasaje):
    url = f"{pasaje.url}/graphql"
    query = {"query": "query($t: ID!) { book(token: $t) { title } }", "variables": '{"t": "a"}'}
    assert HTTP.get(url, params=query).json() == {"data": {"book": None}}
    assert HTTP.get(url, params={"query": "mutation { __typename }"}).status_code == 405
    assert HTTP.post(url, data={"query": "{ __typename }"}).status_code == 415


def test_only_listed_origins_are_let_in_and_they_can_read_refusals(pasaje, postgres, model):
    def allowed(installation, origin):
        asking = {
            "access-control-request-method": "POST",
            "access-control-request-headers": "authorization",
        }
        preflight = HTTP.options(
            f"{installation.url}/graphql", headers={"origin": origin, **asking}
        )
        return preflight.headers.get("access-control-allow-origin")

    app = "https://app.example.org"
    assert allowed(pasaje, app) is None
    with Installation(postgres, model, cors_origins=f"http://localhost:5173, {app}:443/") as opened:
        assert (allowed(opened, app), allowed(opened, f"{app}.example.com")) == (app, None)
        refusal = post(opened, {}, origin=app, authorization="Bearer unknown")
    assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (401, app)
    assert "Retry-After" in refusal.headers["access-control-expose-headers"]


def test_a_null_where_a_default_was_needed_is_the_callers_fault(owner):
    reply = owner.post('query($t: ID = "a") { book(token: $t) { id } }', t=None).json()
    assert "non-null" in reply["errors"][0]["message"]


def test_connections_that_postgres_has_closed_fail_no_later_request(postgres, model):
    with Installation(postgres, model) as pasaje:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: pasaje.operator.token, range(16)))
        others = (
            "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        assert len(pasaje.sql(f"SELECT pg_terminate_backend(pid, 5000) {others}")) > 2
        assert {pasaje.operator.post("{ __typename }").status_code for _ in range(12)} == {200}


def multipart(user, team, places, token=True, **upload):
    query = """mutation($input: ImportBookInput!) { importBook(input: $input) {
        ... on Import { book { token } } ... on UserError { reason } } }"""
    values = {"teamToken": team, "files": [{"path": "a.txt", "file": None, **upload}]}
    operations = json.dumps({"query": query, "variables": {"input": values}})
    return HTTP.post(
        f"{user.url}/graphql",
        data={"operations": operations, "map": json.dumps(places)},
        files={"0": ("ignored.bin", "Llovió.".encode())},
        headers={"Authorization": f"Bearer {user.secret}"} if token else {},
    )


PLACE = "variables.input.files.0.file"


def test_a_file_can_be_sent_in_a_multipart_request_with_a_token(owner, team):
    made = multipart(owner, team, {"0": [PLACE]}).json()["data"]["importBook"]
    assert owner.contents(made["book"]["token"]) == {"a.txt": "Llovió."}
    assert multipart(owner, team, {"0": [PLACE]}, token=False).status_code == 415


@pytest.mark.parametrize(
    "places", [[], {"1": [PLACE]}, {"0": PLACE}, {"0": ["query"]}, {"0": [f"{PLACE}.x"]}]
)
def test_a_map_that_leads_nowhere_is_refused(owner, team, places):
    assert multipart(owner, team, places).status_code == 400


@pytest.mark.parametrize(
    ("places", "upload"), [({}, {}), ({}, {"file": "text"}), ({"0": [PLACE]}, {"base64": "YQ=="})]
)
def test_an_upload_has_its_bytes_in_just_one_way(owner, team, places, upload):
    reply = multipart(owner, team, places, **upload).json()
    assert reply["data"]["importBook"] == {"reason": "bytes_given_once"}
