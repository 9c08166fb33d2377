"""The permissions benchmark's model agrees with the pack. OpenFGA and the driver are not built here."""

import json

from permissions.drive import Drive


def test_the_drive_predicts_what_the_pack_answers(client):
    drive = Drive(1000)
    client.execute(".ontology install permissions")
    client.execute('+implies("write", "read")')
    grants = [(*grant, None) for grant in drive.grants]
    for relation, rows in {"member": drive.members, "inside": drive.inside, "grant": grants}.items():
        client.execute(f"+{relation}[{','.join(f'({json.dumps(row)[1:-1]})' for row in rows)}]")

    def allows(user, document):
        return bool(client.rows(f'?can("{user}", "read", "{document}")'))

    checks = [(user, document) for user, document, _ in drive.draw_checks(40)]
    answers = [allows(*check) for check in checks]
    assert answers == [drive.may_read(*check) for check in checks]
    assert set(answers) == {True, False}

    for user, _, _ in drive.draw_lists(5):
        items = sorted(row[-1] for row in client.rows(f'?can("{user}", "read", Item)'))
        assert [item for item in items if item.startswith("document:")] == drive.readable(user)

    revocations = drive.draw_revocations(20)
    assert revocations
    for user, document, group in revocations:
        assert allows(user, document)
        client.execute(f'-member("{user}", "{group}")')
        assert not allows(user, document)
