"""From a model's rows to findings, through the consistency pack on a server."""

import asyncio
import json
import shutil

import pytest

import entaildb
from entaildb.extraction import (
    AsyncConversation,
    Conversation,
    DroppedRowsError,
    ExtractionError,
    ManifestError,
    Pack,
    Span,
)
from entaildb.extraction._numbers import numeric_mirror
from kit import ROOT

FOLDER = ROOT / "packs" / "consistency"
PACK = Pack(FOLDER)
MESSAGES = ["Ilse was born in Graz.", "She misses her native Linz."]


def claim(name, value, msg, surface, **fields):
    row = {"id": name, "entity": "ilse", "attribute": "birth_city", "value": value, "modality": "asserted"}
    return row | {"origin": "prompt", "msg": msg, "surface": surface} | fields


def retraction(target, msg=0, surface="Ilse"):
    return {"target": target, "kind": "claim", "msg": msg, "surface": surface}


def bound(value):
    return {"id": "k", "type": "max_value", "attr": "age", "value": value, "msg": 0, "surface": "Ilse"}


GRAZ, LINZ = claim("c1", "graz", 0, "born in Graz"), claim("c2", "linz", 1, "her native Linz")


@pytest.fixture
def chat(db):
    db.execute(f".ontology install {FOLDER}")
    return Conversation(db, PACK, "chat")


def stored(db):
    return {owned.relation: sorted(db.execute(f"?{owned.atom('Id')}").rows) for owned in PACK.owned}


def test_a_finding_has_its_words_and_a_proof(db, chat):
    (finding,) = chat.add(MESSAGES, json.dumps({"claims": [GRAZ, LINZ]})).findings
    assert (finding.title, finding.blocking, finding.row["C1"]) == ("Contradiction: functional", True, "c1")
    assert finding.spans == [Span(0, "born in Graz"), Span(1, "her native Linz")]
    (proof,) = db.execute(finding.proof.program, finding.proof.params).proofs
    assert "chat:c2" in repr(proof)


def test_a_retraction_deletes_just_what_its_target_inserted(db, chat):
    chat.add(MESSAGES, {"claims": [GRAZ]})
    before = stored(db)
    chat.add(
        MESSAGES,
        {"claims": [LINZ, claim("c3", "41", 1, "She", attribute="age")], "constraints": [bound("9")]},
    )
    outcome = Conversation(db, PACK, "chat").add(
        MESSAGES, {"retractions": [retraction(name) for name in ("c2", "c3", "k", "unknown")]}
    )
    assert (outcome.retracted, outcome.findings, stored(db)) == (["c2", "c3", "k"], [], before)


def test_conversations_in_one_graph_stay_apart(db, chat):
    other = Conversation(db, PACK, "chat2")
    chat.add(MESSAGES, {"claims": [GRAZ], "constraints": [bound("9")]})
    before = stored(db)
    age = claim("c3", "41", 1, "She", attribute="age", origin="output")
    outcome = other.add(MESSAGES, {"claims": [LINZ, age], "retractions": [retraction("c1")]})
    assert (outcome.findings, outcome.retracted) == ([], [])
    assert other.forget() == 9
    assert stored(db) == before
    assert [each.title for each in chat.add(MESSAGES, {"claims": [age]}).findings] == [
        "Broken instruction: limit_exceeded"
    ]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"surface": " "}, "it quotes nothing"),
        ({"surface": "her native linz"}, "its quotation is not in message 1"),
        ({"msg": 2}, "message 2 is not in this batch"),
        ({"msg": True}, "message True is not in this batch"),
        ({"id": "c1"}, "the id 'c1' is taken"),
        ({"modality": "shouted"}, "unknown modality 'shouted'"),
    ],
)
def test_an_unsound_row_is_dropped_and_reported(chat, changes, reason):
    with pytest.raises(DroppedRowsError, match=r"claims\[1\]") as raised:
        chat.add(MESSAGES, {"claims": [GRAZ, LINZ | changes]})
    outcome = raised.value.outcome
    assert [(each.section, each.index, each.reason) for each in outcome.dropped] == [("claims", 1, reason)]
    assert ([each.row for each in outcome.kept], outcome.findings) == ([GRAZ], [])


def test_an_id_of_an_earlier_batch_is_taken(chat):
    chat.add(MESSAGES, {"claims": [GRAZ]})
    with pytest.raises(DroppedRowsError, match="the id 'c1' is taken"):
        chat.add(MESSAGES, {"claims": [LINZ | {"id": "c1"}]})


@pytest.mark.parametrize("rival", [{"claims": [GRAZ]}, {"constraints": [bound("9") | {"id": "c1"}]}])
def test_of_two_batches_that_race_for_an_id_one_is_stored(db, chat, monkeypatch, rival):
    execute, after_rival = db.execute, {}

    def overtaken(program, params=None):
        if "+claim[" in program:
            monkeypatch.undo()
            chat.add(MESSAGES, rival)
            after_rival.update(stored(db))
        return execute(program, params)

    monkeypatch.setattr(db, "execute", overtaken)
    with pytest.raises(ExtractionError, match="another batch"):
        chat.add(MESSAGES, {"claims": [LINZ | {"id": "c1"}]})
    assert stored(db) == after_rival


@pytest.mark.parametrize(
    ("extraction", "message"),
    [
        ("Here is the JSON:", "is not JSON"),
        ([GRAZ], "an object of sections"),
        ({"claims": [GRAZ], "claim": []}, "unknown section 'claim'"),
        ({"claims": GRAZ}, "must be a list of objects"),
        ({"claims": [GRAZ, LINZ | {"value": 3}]}, r"claims\[1\]: the field 'value' must be a string"),
        ({"claims": [GRAZ, {"id": "x", "msg": 0, "surface": "Ilse"}]}, "the field 'entity' is missing"),
        ({"claims": [GRAZ], "constraints": [bound("a few")]}, r"constraints\[0\]: no entry"),
        ({"claims": [GRAZ] * 2001}, "the limit is 2000"),
    ],
)
def test_a_malformed_extraction_writes_nothing(db, chat, extraction, message):
    with pytest.raises(ExtractionError, match=message):
        chat.add(MESSAGES, extraction)
    assert not any(stored(db).values())


def test_the_largest_batch_goes_in_and_out(db, chat):
    rows = [claim(f"c{at}", str(at), 0, "Ilse", entity=f"e{at}", attribute="age") for at in range(2000)]
    assert len(chat.add(MESSAGES, {"claims": rows}).kept) == len(stored(db)["claim_num"]) == 2000
    assert len(chat.add(MESSAGES, {"retractions": [retraction(row["id"]) for row in rows]}).retracted) == 2000
    assert not any(stored(db).values())


def test_text_stays_text(db, chat):
    text = 'é")\n-functional(X) <- functional(X) // {id} $p0 \\ 🙂'
    rows = [claim(text + value, value, 0, text, entity=text) for value in (text, "linz")]
    (finding,) = Conversation(db, PACK, 'ü" $x').add([text], {"claims": rows}).findings
    assert finding.spans == [Span(0, text)]
    assert len(db.execute(finding.proof.program, finding.proof.params).proofs) == 1


def test_a_graph_without_the_pack_is_refused(db):
    with pytest.raises(ExtractionError, match=r"run \.ontology install consistency@"):
        Conversation(db, PACK, "chat").add(MESSAGES, {"claims": [GRAZ]})


def test_the_async_twin_takes_chat_messages(shared_server, graph, chat):
    async def findings():
        async with entaildb.Client(shared_server.url, api_key=shared_server.api_key) as client:
            with pytest.raises(TypeError, match="use AsyncConversation"):
                Conversation(client.graph(graph), PACK, "chat")
            messages = [{"role": "user", "content": [{"type": "text", "text": text}]} for text in MESSAGES]
            outcome = await AsyncConversation(client.graph(graph), PACK, "chat").add(
                messages, {"claims": [GRAZ, LINZ]}
            )
            return outcome.findings

    assert asyncio.run(findings()) == chat.findings() != []


@pytest.mark.parametrize(
    ("attribute", "value", "number"),
    [
        ("due_date", "2027-05-09T10:00", 20270509),
        ("due_date", "2027-13-09", None),
        ("check_in", "1974", 19740101),
        ("total_price", "1974", 1974),
        ("total_price", "900 euros", 900),
        ("total_price", "4.5", None),
        ("total_price", "9" * 19, None),
        ("age", "٤١", None),
        ("total_price", "1 200", 1200),
        ("total_price", "1\u202f200\u00a0000 euros", 1200000),
        ("total_price", "1 20", None),
        ("total_price", "2 million", None),
        ("total_price", "3 euros 50", None),
        ("total_price", "5 to 7", None),
        ("age", "-3", -3),
        ("age", "3 ½", None),
        ("age", "3 and a half", None),
        ("age", "41 years old", 41),
        ("due_date", "9 May 2027", 20270509),
        ("due_date", "May 9th, 2027", 20270509),
        ("due_date", "20270509", 20270509),
        ("deadline", "9 Sept. 2027", 20270909),
        ("deadline", "9 May", None),
        ("due_date", "9 mai 2027", None),
        ("due_date", "9", None),
        ("due_date", "2027-02-30", None),
        ("due_date", "2027-05-09 to 2027-06-01", None),
    ],
)
def test_the_numeric_mirror(attribute, value, number):
    assert numeric_mirror(attribute, value) == number


def test_files_saved_on_windows_read_the_same(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "consistency")
    for path in [folder / "ontology.toml", *folder.glob("extraction/*")]:
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert vars(Pack(folder)) == vars(PACK)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("extraction/prompt.md", "../prompt.md", "the path leaves the pack"),
        ("'+claim_num(", "'-claim_num(", "entry 1 of 'extra': .* is not an insert"),
        ('scope = ["C", "Kc"]', 'scope = ["Who"]', "the view has no variable Who"),
        ("[validate]", "[validate", r"ontology.toml: .*line \d+"),
    ],
)
def test_a_fault_in_a_manifest_is_named(tmp_path, old, new, message):
    manifest = shutil.copytree(FOLDER, tmp_path / "consistency") / "ontology.toml"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(ManifestError, match=message):
        Pack(manifest.parent)


def test_findings_that_the_cap_cuts_are_an_error(start_server):
    server = start_server({"storage.performance.max_result_rows": 1})
    with entaildb.blocking.Client(server.url, api_key=server.api_key) as client:
        client.graph().execute(".ontology install consistency")
        claims = [claim(f"c{n}", city, 0, "Graz") for n, city in enumerate(["graz", "linz", "wels"])]
        with pytest.raises(ExtractionError, match="max_result_rows"):
            Conversation(client.graph(), PACK, "chat").add(MESSAGES, {"claims": claims})
