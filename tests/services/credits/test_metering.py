"""Credits that expire, members' caps, usage and verification."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from services.credits.ledger import verify_ledgers
from tests.support.client import in_hours, outcome, refused
from tests.support.installation import Installation
from tests.support.words import fresh_word


@pytest.fixture
def book(owner, team):
    return owner.indexed(owner.new_book(team, {"a.md": "Sea."}))


def test_the_soonest_to_expire_is_spent_first_and_the_rest_leaves_as_an_entry(
    pasaje, owner, team, book
):
    pasaje.operator.grant(team, 50, expiresAt=in_hours(3))
    pasaje.operator.grant(team, 3, expiresAt=in_hours(1))
    owner.ask(book, "sea")
    owner.ask(book, "sea")
    pasaje.expire_credits(team, within_hours=4)
    assert owner.balance(team) == 1000
    assert owner.ledger(team) == [1000, 50, 3, -2, -2, -49]
    (expiry,) = owner.nodes(team, "ledger(first: 1)", "kind balanceAfter user { email }")
    assert expiry == {"kind": "EXPIRY", "balanceAfter": 1000, "user": None}


def test_expired_credits_pay_for_nothing_and_expire_once_however_many_ask(pasaje, owner):
    team = pasaje.team(owner, credits=2)
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    pasaje.operator.grant(team, 100, expiresAt=in_hours(1))
    pasaje.expire_credits(team, within_hours=2)

    def act(n):
        return outcome(owner.ask, book, "sea") if n % 2 else owner.balance(team)

    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(act, range(24)))
    assert results.count("OK") == 1
    assert set(results) <= {"OK", "INSUFFICIENT_CREDITS", 0, 2}
    assert owner.ledger(team) == [2, 100, -100, -2]


def test_a_grant_cannot_have_expired_already(pasaje, team):
    assert outcome(pasaje.operator.grant, team, 5, expiresAt=in_hours(-1)) == "INVALID"


def test_a_cap_holds_in_a_rush_over_all_of_a_members_tokens(owner, team, member, book):
    writer = member("WRITER")
    owner.set_cap(team, writer, 7)
    with ThreadPoolExecutor(12) as pool:
        askers = [writer, writer.with_token(readOnly=True)] * 6
        results = list(pool.map(lambda user: outcome(user.ask, book, "sea"), askers))
    assert sorted(results) == ["CAP_REACHED"] * 9 + ["OK"] * 3
    assert outcome(owner.ask, book, "sea") == "OK"
    spent = [row["spentThisWeek"] for row in writer.nodes(team, "members", "spentThisWeek")]
    assert spent == [None, 6]
    owner.set_cap(team, writer, None)
    assert outcome(writer.ask, book, "sea") == "OK"


@pytest.mark.parametrize(("before_monday", "expected"), [("0 s", "CAP_REACHED"), ("1 s", "OK")])
def test_the_week_starts_on_monday_utc(pasaje, owner, team, book, before_monday, expected):
    owner.set_cap(team, owner, 2)
    owner.ask(book, "sea")
    today = datetime.now(UTC)
    monday = datetime.fromisocalendar(*today.isocalendar()[:2], 1).replace(tzinfo=UTC)
    moved = f"UPDATE ledger_entries SET created_at = $2::timestamptz - interval '{before_monday}'"
    pasaje.sql(f"{moved} WHERE team_id = $1", team, monday)
    assert outcome(owner.ask, book, "sea") == expected


def test_at_the_cap_a_repeat_is_still_answered_and_the_model_is_spared(owner, team, book, model):
    owner.set_cap(team, owner, 2)
    owner.ask(book, "sea", idempotencyKey="k")
    assert owner.ask(book, "sea", idempotencyKey="k")["hits"]
    with refused("CAP_REACHED", "weekly_cap_reached"):
        owner.ask(book, word := fresh_word())
    assert model.texts_with(word) == []
    assert outcome(owner.set_cap, team, owner, -1) == "INVALID"


def test_usage_is_totalled_by_day_member_and_book(pasaje, owner, team, member, book):
    editor, other = member("EDITOR"), owner.new_book(team, {"a.md": "Sea."})
    for user, searched in [(owner, book), (editor, book), (editor, book), (editor, other)]:
        user.ask(searched, "sea")
    pasaje.sql(
        "UPDATE ledger_entries SET created_at = '2020-01-31 23:00Z'::timestamptz + "
        "(number > 3)::int * interval '2 hours' WHERE team_id = $1",
        team,
    )
    owner.remove(team, editor)

    def usage(arguments, selection):
        return [tuple(row.values()) for row in owner.nodes(team, f"usage({arguments})", selection)]

    assert usage("by: []", "searches credits day") == [(4, 8, None)]
    assert usage("by: [DAY]", "day credits") == [("2020-01-31", 4), ("2020-02-01", 4)]
    assert usage("by: [MEMBER]", "user { email } credits") == [
        ({"email": owner.email}, 2),
        ({"email": editor.email}, 6),
    ]
    assert usage('by: [BOOK], since: "2020-02-01"', "bookToken searches") == [(book, 1), (other, 1)]
    assert usage('by: [], until: "2020-01-31"', "searches") == [(2,)]

    everything = "by: [DAY, MEMBER, BOOK], first: 3"
    page = owner.team(team, f"usage({everything}) {{ pageInfo {{ hasNextPage endCursor }} }}")[
        "usage"
    ]["pageInfo"]
    assert page["hasNextPage"]
    assert usage(f'{everything}, after: "{page["endCursor"]}"', "day bookToken") == [
        ("2020-02-01", other)
    ]


def test_no_table_keeps_a_question(pasaje, owner, book):
    owner.ask(book, word := fresh_word(), idempotencyKey="k")
    for (table,) in pasaje.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        assert pasaje.sql(f"SELECT 1 FROM {table} t WHERE t::text LIKE $1", f"%{word}%") == []


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        ("UPDATE teams SET credit_balance = 9", "the balance is 9, but the ledger sums to 12"),
        ("UPDATE ledger_entries SET balance_after = 9 WHERE number = 2", "entry 2 does not follow"),
        ("DELETE FROM ledger_entries WHERE number = 1", "length is off by 1"),
        ("UPDATE expiring_credits SET remaining = 99", "99 credits are to expire"),
    ],
)
def test_verification_names_a_team_that_was_tampered_with(postgres, model, tampering, fault):
    with Installation(postgres, model) as pasaje:
        team = pasaje.team(pasaje.user(), credits=5)
        pasaje.operator.grant(team, 7, expiresAt=in_hours(1))
        assert pasaje.run(verify_ledgers, pasaje.db) == (1, [])
        pasaje.sql(tampering)
        _, faults = pasaje.run(verify_ledgers, pasaje.db)
    assert any(found.startswith(team) and fault in found for found in faults)
