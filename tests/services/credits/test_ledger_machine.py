"""The ledger against a plain model of it, through seeded sequences of everything that moves it."""

import random
from collections import Counter

import pytest

from services.credits.ledger import verify_ledgers
from tests.support.client import in_hours, outcome

PRICE = 2
NEVER = 999


class Machine:
    """Each step is made on the server and on the model."""

    def __init__(self, pasaje):
        users = [pasaje.user(), pasaje.user()]
        self.pasaje, self.users, self.reached = pasaje, users, set()
        self.owner = users[0]
        self.team = self.owner.new_team()
        self.owner.add(self.team, users[1], "EDITOR")
        self.book = self.owner.indexed(self.owner.new_book(self.team, {"a.md": "Sea."}))
        self.credits = []  # For each credit, the hour in which it expires.
        self.caps, self.spent, self.keys, self.moments = {}, Counter(), {}, {}
        self.entries = []

    def grant(self, amount, hours):
        moment = None if hours == NEVER else self.moments.setdefault(hours, in_hours(hours))
        self.pasaje.operator.grant(self.team, amount, expiresAt=moment)
        self.credits = sorted(self.credits + [hours] * amount)
        self.entries.append(amount)

    def search(self, who, question, key):
        expected = self._search_in_the_model(who, question, key)
        self.reached.add(expected)
        result = outcome(self.users[who].ask, self.book, question, idempotencyKey=key)
        assert result == expected.replace("REPEAT", "OK")

    def _search_in_the_model(self, who, question, key):
        if (who, key) in self.keys:
            return "REPEAT" if self.keys[who, key] == question else "CONFLICT"
        if len(self.credits) < PRICE:
            return "INSUFFICIENT_CREDITS"
        if self.caps.get(who) is not None and self.spent[who] + PRICE > self.caps[who]:
            return "CAP_REACHED"
        del self.credits[:PRICE]
        self.spent[who] += PRICE
        self.entries.append(-PRICE)
        if key:
            self.keys[who, key] = question
        return "OK"

    def let_credits_expire(self, hours):
        self.pasaje.expire_credits(self.team, within_hours=hours)
        for _, amount in sorted(Counter(hour for hour in self.credits if hour < hours).items()):
            self.entries.append(-amount)
            self.reached.add("EXPIRY")
        self.credits = [hour for hour in self.credits if hour > hours]
        self.moments = {hour: at for hour, at in self.moments.items() if hour > hours}

    def set_cap(self, who, cap):
        self.owner.set_cap(self.team, self.users[who], cap)
        self.caps[who] = cap


@pytest.mark.parametrize("seed", range(2))
def test_the_ledger_follows_its_model(pasaje, seed):
    machine, pick = Machine(pasaje), random.Random(seed).choice
    steps = [
        *[lambda: machine.grant(pick(range(1, 6)), pick([1, 3, NEVER]))] * 2,
        *[lambda: machine.search(pick([0, 1]), pick(["sea", "land"]), pick([None, None, "k"]))] * 5,
        lambda: machine.let_credits_expire(pick([2, 4])),
        lambda: machine.set_cap(pick([0, 1]), pick([None, None, 0, 9])),
    ]
    for _ in range(140):
        pick(steps)()
        assert machine.owner.balance(machine.team) == len(machine.credits)
    assert machine.owner.ledger(machine.team) == machine.entries
    assert pasaje.run(verify_ledgers, pasaje.db)[1] == []
    assert machine.reached == {
        "OK",
        "REPEAT",
        "CONFLICT",
        "INSUFFICIENT_CREDITS",
        "CAP_REACHED",
        "EXPIRY",
    }
