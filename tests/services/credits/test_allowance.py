from concurrent.futures import ThreadPoolExecutor

from services.credits.ledger import verify_ledgers


def test_an_allowance_renews_and_expires_once_however_many_ask_at_once(pasaje, owner):
    team = owner.new_team()
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    pasaje.operator.call("setAllowance", teamToken=team, credits=100)
    owner.ask(book, "sea")
    pasaje.expire_credits(team, within_hours=24 * 32)
    pasaje.sql(
        "UPDATE allowances SET ends_at = ends_at - interval '1 year' WHERE team_id = $1", team
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: owner.ask(book, "sea") if n % 2 else owner.balance(team), range(8)))
    assert owner.ledger(team) == [100, -2, -98, 100, -2, -2, -2, -2]
    assert pasaje.run(verify_ledgers, pasaje.db)[1] == []


def test_a_rise_is_granted_at_once_and_setting_it_again_grants_nothing(pasaje, owner, program):
    team = owner.new_team()
    program.output("credits", "allowance", team, 100, database_url=pasaje.database_url)
    for credits, balance in ((100, 100), (150, 150), (0, 150), (150, 150)):
        pasaje.operator.call("setAllowance", teamToken=team, credits=credits)
        assert owner.balance(team) == balance
    assert owner.team(team, "monthlyAllowance") == {"monthlyAllowance": 150}
    assert owner.nodes(team, "auditLog", "action actor { id }")[0] == {
        "action": "credits.granted",
        "actor": None,
    }
