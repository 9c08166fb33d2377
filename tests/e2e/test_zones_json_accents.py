"""The functions for time zones, JSON and accents, through a server."""

import json

from kit import Agent

RULES = """+event(id: int, body: string)
+visits(Who, Day, count<I>) <- event(I, J), Zone = json_get(J, "zone"),
    Who = lower(unaccent(json_get(J, "user", "names", -1))),
    Day = format_time(date_trunc("day", parse_time(json_get(J, "at")), Zone), Zone)"""


def event(number, name, at, zone):
    return {"id": number, "body": json.dumps({"user": {"names": ["Dr", name]}, "at": at, "zone": zone})}


def test_a_subscription_groups_by_local_day_and_plain_name(server):
    writer = server.connect(notify="none")
    writer.execute(RULES)
    agent = Agent(server.connect(), "?visits(Who, Day, N)")
    first = event(1, "Søren", "2024-10-26T22:30Z", "Europe/Copenhagen")
    day = "2024-10-27T00:00:00.000+02:00"  # It has 25 hours.
    for sign, row, rows in [
        ("+", first, [["soren", day, 1]]),
        ("+", event(2, "SOREN", "2024-10-27T22:30Z", "Europe/Copenhagen"), [["soren", day, 2]]),
        (
            "+",
            event(3, "Zoe\u0308", "2024-10-27T22:30Z", "Mars/Olympus"),
            [["soren", day, 2], ["zoe", None, 1]],
        ),
        ("-", first, [["soren", day, 1], ["zoe", None, 1]]),
    ]:
        writer.execute(f"{sign}event($id, $body)", params=row)
        agent.delta()
        assert agent.rows == rows


def test_an_unknown_constant_is_refused_wherever_it_stands(client):
    query = '?t(At), Hour = date_part("hour", At, $zone)'
    client.execute("+t(0)")
    assert client.rows(query, params={"zone": "Asia/Tokyo"}) == [[0, 9]]
    assert "Did you mean 'Asia/Tokyo'?" in client.fails(query, params={"zone": "Tokyo"})["message"]
    for program in ['+r(D) <- t(At), D = 1 + date_trunc("dya", At)', '+t(date_trunc("dya", 0))']:
        assert "no unit 'dya'. Did you mean 'day'?" in client.fails(program)["message"]


def test_the_names_stay_free_for_relations(client):
    client.execute("+nfc[1, 2]\n+json_get(2, 2)\n+date_part(X) <- nfc(X), !json_get(X, X)")
    assert client.rows("?date_part(X)") == [[1]]
