"""Metrics, logs and the doctor."""

import json
import logging
import re
import socket
import sys

from prometheus_client.parser import text_string_to_metric_families

from pasaje.logs import JsonFormatter
from tests.support.client import HTTP, User
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.waiting import until
from tests.support.words import fresh_word


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def scrape(port):
    families = text_string_to_metric_families(HTTP.get(f"http://127.0.0.1:{port}/metrics").text)
    return {
        (one.name, *one.labels.values()): one.value for family in families for one in family.samples
    }


def test_metrics_are_on_their_own_port_and_json_logs_hold_no_text_or_secret(program, pasaje, model):
    word, port, owner = fresh_word(), free_port(), pasaje.user()
    team = pasaje.team(owner)
    settings = {
        "database_url": pasaje.database_url,
        "embedding_url": model.url,
        "metrics_port": port,
    }
    with program.serving("serve", **settings) as server:
        user = User(server.url, owner.secret)
        with model.holding(word):
            book = user.new_book(team, {"a.md": word})
            waiting = scrape(port)
        user.ask(user.indexed(book), word)
        for path in (f"/teams/{team}?query={word}", f"/invitations/{word}", "/metrics"):
            response = HTTP.get(server.url + path)
        assert response.status_code == 404
        HTTP.post(
            f"{server.url}/mcp",
            json={word: word},
            headers={"Authorization": f"Bearer {user.secret}"},
        )
        figures = scrape(port)
    assert waiting["pasaje_queue_jobs",] == 1
    assert waiting["pasaje_queue_oldest_seconds",] > 0
    assert figures["pasaje_credits_charged_total",] == 2
    assert figures["pasaje_search_seconds_count", "semantic"] == 1
    assert figures["pasaje_request_seconds_count", "/graphql", "200"] >= 3
    assert any(key[0] == "pasaje_model_call_seconds_count" and "ok" in key for key in figures)

    entries = {
        entry.get("request_id"): entry for entry in map(json.loads, server.log().splitlines())
    }
    assert entries[response.headers["X-Request-Id"]]["status"] == 404
    assert not any(private in server.log() for private in (word, user.secret))


def test_a_logged_failure_has_its_type_and_frames_but_not_its_message():
    word = fresh_word()
    try:
        try:
            int(word)
        except ValueError as error:
            raise KeyError(word) from error
    except KeyError:
        record = logging.makeLogRecord(
            {"msg": "Failed", "levelname": "ERROR", "exc_info": sys.exc_info()}
        )
    logged = JsonFormatter().format(record)
    assert all(part in logged for part in ("KeyError", "ValueError", "test_observing.py"))
    assert word not in logged


def test_the_doctor_says_what_to_mend_and_serve_refuses_to_bypass_row_security(program, postgres):
    with StubModel() as model, Installation(postgres, model) as pasaje:
        program.settings |= {"database_url": pasaje.database_url, "embedding_url": model.url}
        assert "for answers, set PASAJE_CHAT_URL" in program.output("doctor")
        assert "MEND" not in program.output("doctor", chat_url=f"{model.url}/chat/completions")
        with model.refusing(404, when=lambda texts: "Passages:" in texts[0]):
            assert "MEND  chat: " in program.run("doctor", chat_url=model.url).stdout
        user = pasaje.user()
        team = pasaje.team(user)
        pasaje.sql("UPDATE teams SET credit_balance = 1")
        pasaje.sql("ALTER TABLE passages DISABLE ROW LEVEL SECURITY")
        pasaje.sql("ALTER TABLE notes OWNER TO pasaje_app")
        with model.refusing(401):
            book = user.new_book(team, {"a.md": "Sea."})
            until(lambda: user.book(book, "index { failure }")["index"]["failure"])
            done = program.run("doctor")
        pasaje.sql("ALTER TABLE teams RENAME credit_balance TO lost")
        assert re.search("ledgers: It could not be .*disk:", program.run("doctor").stdout, re.S)
    faults = {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("MEND")}
    assert (done.returncode, list(faults)) == (1, ["policies:", "ledgers:", "indexing:", "model:"])
    assert "401" in faults["model:"]
    assert "bypass row security: pasaje_app on notes, passages" in program.error(
        "serve", "--port", 0
    )
