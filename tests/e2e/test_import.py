"""`entail import`: files as people save them give the rows of a clean one, or a question."""

import gzip
import json
from datetime import UTC, datetime

import pytest
from commandline import Terminal, entail, environment

from kit import Agent, row_set


def ms(text):
    return round(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


@pytest.fixture
def load(shared_server, graph, tmp_path):
    def run(content, *flags, name="f.csv", relation="r", status=0, zone="UTC"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["import", relation, name, "--kg", graph, *flags]
        return entail(*arguments, cwd=tmp_path, env=environment(shared_server) | {"TZ": zone}, status=status)

    return run


def stored(client):
    return row_set(client.rows(".rel r"))


def schema(client):
    return {row[0]: row[2] for row in client.rows(".catalog")}["r"].replace("\n", ", ")


CLEAN = 'id,name,zip,price,since\n1,"Müller, Zoë",01234,1234.5,2024-03-25\n2,"5"" nail",75001,-0.25,\n'
SCHEMA = "id: int, name: string, zip: string, price: float, since: timestamp?"
ROWS = [[1, "Müller, Zoë", "01234", 1234.5, ms("2024-03-25T00:00")], [2, '5" nail', "75001", -0.25, None]]
OBJECTS = [
    {"id": 1, "name": "Müller, Zoë", "zip": "01234", "price": 1234.5, "since": "2024-03-25T00:00:00Z"},
    {"name": '5" nail', "id": 2, "zip": "75001", "price": -0.25},
]
LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)
GERMAN = 'id;name;zip;price;since\n1;Müller, Zoë;01234;1.234,50 €;25.03.2024\n2;5" nail;75001;-0,25 €;\n'
TABS = (
    'id\tname\tzip\tprice\tsince\n1\tMüller, Zoë\t01234\t1234.5\tMar 25, 2024\n2\t5" nail\t75001\t-.25\tN/A\n'
)
SUBTOTALS = (
    "team,who,pay\neng,ann,30.00\neng Total,,30.00\nops,bo,5.00\nops Total,,5.00\nGrand Total,,35.00\n"
)
PSQL = " name | n \n------+---\n ann  | 1\n bo   | 2\n(2 rows)\n\n"
SAVED = {
    "clean.csv": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no-end.csv": CLEAN.rstrip(),
    "utf16.txt": TABS.encode("utf-16"),
    "utf32.csv": CLEAN.encode("utf-32"),
    "german.csv": GERMAN,
    "hint.csv": "sep=;\n" + GERMAN,
    "title.csv": "Parts,,,,\nAs of,2024-04-01,,,\n,,,,\n" + CLEAN,
    "comment.csv": "# made by a script, on Monday\n" + CLEAN,
    "gaps.csv": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "margins.csv": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "headings.csv": CLEAN.replace("id,name,zip,price,since", "ID, Name ,ZIP,Price (€),Since"),
    "joined.csv": CLEAN.replace("\n2,", "\nid,name,zip,price,since\n2,"),
    "guarded.csv": CLEAN.replace("01234", '="01234"').replace("1234.5", '"1,234.5"'),
    "tabs.tsv": TABS,
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"count": 2, "tags": ["a"], "items": OBJECTS}).encode("utf-16"),
    "lines.jsonl": LINES.replace("\n", "\r\n\n"),
    "lines.json": LINES,
    "unnamed": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(load, client, name):
    assert f"+r({SCHEMA})" in load(SAVED[name], name=name).stderr
    assert (schema(client), stored(client)) == (SCHEMA, row_set(ROWS))
    assert "0 inserted, 0 deleted" in load(SAVED[name], "--replace", name=name).stdout


@pytest.mark.parametrize(
    ("cells", "flags", "kind", "values"),
    [
        (["1", "2.5"], [], "float", [1.0, 2.5]),
        (["$1,234.00", "($5.10)"], ["--cents", "v"], "Cents", [123400, -510]),
        (["19.99", "0.29", ""], ["--cents", "v"], "Cents?", [1999, 29, None]),
        (["12.5%", "3%"], [], "float", [0.125, 0.03]),
        (["9223372036854775807", "-9223372036854775808"], [], "int", [2**63 - 1, -(2**63)]),
        (["12345678901234567890", "1"], [], "string", ["12345678901234567890", "1"]),
        (["+4930123456", "+4940123456"], [], "string", ["+4930123456", "+4940123456"]),
        (["1e300", "-0.0"], [], "float", [1e300, 0.0]),
        (["3.1", "3.10"], ["--type", "v=string"], "string", ["3.1", "3.10"]),
        (["3.1", "3.10"], ["--type", "v=float"], "float", [3.1, 3.1]),
        (["3.10", "3.25", "12.5"], [], "float", [3.1, 3.25, 12.5]),
        (["t", "f", ""], [], "bool?", [True, False, None]),
        (["f", "f"], [], "string", ["f", "f"]),
        (["[19.99,5]"], ["--type", "v=string"], "string", ["[19.99,5]"]),
        (["[19.99]"], ["--type", "v=vector"], "vector", [[19.989999771118164]]),
        (["6/17/47", "5/20/12"], ["--first-year=1930"], "timestamp", [ms("1947-06-17"), ms("2012-05-20")]),
        (["6/17/99"], ["--first-year=2000"], "timestamp", [ms("2099-06-17")]),
        (
            ["2025-10-26 02:30 CEST", "2025-10-26 02:30 CET"],
            [],
            "timestamp",
            [ms("2025-10-26T00:30"), ms("2025-10-26T01:30")],
        ),
        (
            ["2025-11-02 01:30 CDT", "2025-11-02 01:30 CST"],
            ["--time-zone=America/Chicago"],
            "timestamp",
            [ms("2025-11-02T06:30"), ms("2025-11-02T07:30")],
        ),
        (["2025-11-02 09:30 CST"], ["--time-zone=Asia/Shanghai"], "timestamp", [ms("2025-11-02T01:30")]),
        (["2026-03-02 09:15:07.25+00"], [], "timestamp", [ms("2026-03-02T09:15:07.250")]),
        (["1711324800500999"], ["--type=v=timestamp", "--time-unit=us"], "timestamp", [1711324800500]),
        (["1", "2"], ["--type", "v=string"], "string", ["1", "2"]),
        (["1", "?"], ["--null", "?"], "int?", [1, None]),
        (["NA", "NO"], [], "string", ["NA", "NO"]),
        (["TRUE", "no"], [], "bool", [True, False]),
        (["[1, 0.5]", "[0,2]"], [], "vector(2)", [[1.0, 0.5], [0.0, 2.0]]),
        (["'=1+1", "'quoted'"], [], "string", ["=1+1", "'quoted'"]),
        (["'=1+1"], ["--raw-cells"], "string", ["'=1+1"]),
        (['") <- x\n.kg drop g'], [], "string", ['") <- x\n.kg drop g']),
        (["1.234"], ["--decimal", "comma"], "int", [1234]),
        (["1.234", "0,5"], [], "float", [1234.0, 0.5]),
        (["03/04/2024", "03/25/2024"], [], "timestamp", [ms("2024-03-04T00:00"), ms("2024-03-25T00:00")]),
        (["03/04/24 1:05 PM"], ["--date-order", "dmy"], "timestamp", [ms("2024-04-03T13:05")]),
        (["2024-02-29T12:30:00.25+02:00"], [], "timestamp", [ms("2024-02-29T10:30:00.250")]),
        (["1900-03-01 10:00"], ["--time-zone", "-05:00"], "timestamp", [ms("1900-03-01T15:00")]),
        (["2024-07-01 12:00"], ["--time-zone", "Europe/Berlin"], "timestamp", [ms("2024-07-01T10:00")]),
        (["45376.5"], ["--type=v=timestamp", "--time-unit=serial"], "timestamp", [ms("2024-03-25T12:00")]),
        (["1711324800.5"], ["--type=v=timestamp", "--time-unit=s"], "timestamp", [1711324800500]),
        (["20240325"], ["--type=v=timestamp", "--time-unit=yyyymmdd"], "timestamp", [1711324800000]),
    ],
)
def test_cells_become_the_values_they_spell(load, client, cells, flags, kind, values):
    load(
        "n;v\n" + "".join(f'{i};"{cell.replace(chr(34), chr(34) * 2)}"\n' for i, cell in enumerate(cells)),
        *flags,
    )
    assert schema(client) == f"n: int, v: {kind}"
    assert stored(client) == row_set([i, value] for i, value in enumerate(values))


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("a;b\nx;1.234\n", [], ['line 2, column "b"', "--decimal"]),
        ("a;b\nx;1.5\ny;2,5\n", [], ['line 3, column "b"', "decimal mark"]),
        ("a,b\nx,01/02/2024\n", [], ['line 2, column "b"', "--date-order"]),
        ("a,b\nx,25/02/2024\ny,02/25/2024\n", [], ['line 3, column "b"', "--type b=string"]),
        ("a,b\nx,$5\ny,€5\n", [], ['line 3, column "b"', "is not in $"]),
        ("a,b\nx,1.005\n", ["--cents", "b"], ['line 2, column "b"', "whole number of cents"]),
        ("a,b\nx,1.23457E+15\n", ["--type", "b=int"], ["line 2", "lost digits"]),
        ("a,b\nx,0.5\ny,9007199254740993\n", [], ["line 3", "lose digits"]),
        ("a,b\nx,1711324800\n", ["--type", "b=timestamp"], ["line 2", "--time-unit s"]),
        ("a,b\nx,2024-10-27 02:30\n", ["--time-zone", "Europe/Berlin"], ["line 2", "showed twice"]),
        ("a,b\nx,1\ny,2\nx,1\n", [], ["line 4", "as line 2", "--number-rows", "--distinct"]),
        ("a,b\nx,1.5\nx,15e-1\n", [], ["line 3", "as line 2"]),
        ("a,b\nx,0.0\nx,-0.0\n", [], ["line 3", "as line 2"]),
        ('a,b\nx,"[1,2]"\nx,"[1.0, 2]"\n', [], ["line 3", "as line 2"]),
        ("a,b\nx,1\nx,2\n", ["--ignore", "b"], ["line 3", "as line 2"]),
        ("a,b\nx,1\nx,2\n", ["--key", "a"], ["line 3", "as line 2", "--repeated-keys"]),
        ("a,b\nx,1\nx,1\nx,2\n", ["--key", "1", "--distinct"], ["line 4", "as line 2", "same key"]),
        ("a,b\nx,1\n,2\n", ["--key", "a"], ['line 3, column "a"', "blank key"]),
        ('a,b\nx,1\n" ",2\n', ["--key", "b,a"], ['line 3, column "a"', "blank key"]),
        ("a,b\nx,1\ny,N/A\n", ["--key", "b"], ['line 3, column "b"', "blank key"]),
        ("a,b\nx,1\n", ["--number-rows", "b"], ["has a column", "another name"]),
        ("a,b\nx,3.1\ny,3.10\n", [], ['line 3, column "b": "3.10" beside "3.1"', "--type b=string"]),
        ("a,b\nx,3.10\ny,3.11\nz,3.9\n", [], ['"3.9" beside "3.10"']),
        ("a,b\nx,250.100\ny,250.1\n", [], ['"250.1" beside "250.100"']),
        ('a,b\nx,"1,234"\n', [], ["line 2", "--decimal"]),
        ("a,b\nx,6/17/68\n", [], ["line 2", "--first-year"]),
        ("a,b\nx,17-Jun-68\n", [], ["line 2", "--first-year"]),
        ("a,b\nx,2/29/00\n", ["--first-year", "1900"], ["line 2", "not a day"]),
        ("a,b\nx,2025-01-01 10:00 IST\n", ["--time-zone=Europe/Berlin"], ["line 2", "--time-zone"]),
        ("a,b\nx,0\ny,1711324800\n", ["--type", "b=timestamp"], ["--time-unit s"]),
        ("a,b\nx,1711324800000000\n", ["--type", "b=timestamp"], ["--time-unit us"]),
        ('[{"a":[1,2]},\n{"a":[19.99,1]}]', ["-f", "json"], ["line 2", "--type a=vector"]),
        ('a,b\n1,"the \\"blue\\" one"\n', [], ["line 2", "--escape"]),
        ("a,b\nx,1\nDvořák,2\n".encode("cp1250"), [], ["line 3", "--encoding"]),
        (CLEAN.encode("utf-16-be"), [], ["line 1", "--encoding utf-16"]),
        ("a,b\nx,é".encode()[:-1], [], ["line 2", "not text in UTF-8"]),
        (b"a,b\nx,\xf4\x90\x80\x80\n", [], ["line 2", "not text in UTF-8"]),
        ("a,b\n,-\nx,1\ny,2\n", [], ["line 2", "--skip-first"]),
        ("a,b\nx,5\n\nc,d\nx,1\ny,2\n", [], ["line 4", "--skip 3"]),
        ("a,b\nx,y\n\nc,d\nx,1\ny,2\n", [], ["line 4", "--skip 3"]),
        ("a,b,c\n1,x\ny,3\n2,x,4\n3,y,5\n", [], ["line 3", "--short-rows"]),
        ("a,b\nx,1\ny,#DIV/0!\n", [], ["line 3", "--null"]),
        ("a,b\nx,1\ny,1.23457E+15\n", [], ["line 3", "--type"]),
        ("a,b\nx,12345678901234567.89\n", [], ["line 2", "more digits"]),
        ("region,2023,2024\nx,1,2\n", [], ["line 1", "--header or --no-header"]),
        ("price\n1,5\n2,5\n", [], ["line 2", "--separator"]),
        ("a,b\n,kg\nx,1\ny,2\n", [], ["line 2", "--skip-first"]),
        ("a,b\nx,1\nTotal,1\n", [], ["line 3", "--skip-last"]),
        (SUBTOTALS, [], ["line 3", "--keep-totals"]),
        (SUBTOTALS, ["--skip-last", "1"], ["line 3", "--keep-totals"]),
        ("a,b,c\nx,p,1\nx,Subtotal,1\ny,q,2\ny,Subtotal,2\n", [], ["line 3", "--keep-totals"]),
        ("a,b\nx,1\nTotal,1\n\nAs of Monday\n", ["--skip-last", "1"], ["line 3", "--keep-totals"]),
        (SUBTOTALS[: SUBTOTALS.index("ops Total")], [], ["line 3", "--keep-totals"]),
        (PSQL, [], ["line 2", "--skip-first 1"]),
        (PSQL, ["--skip-first", "1"], ["line 5", "--skip-last 1"]),
        ("name\nann\n(1 row)\n", [], ["line 3", "--skip-last 1"]),
        ("a,b\n1,x\n2,NULL\n", [], ['line 3, column "b"', "--null", "--raw-cells"]),
        ("a,b\n1,x\n2,#N/A\n", ["--type", "b=string"], ['line 3, column "b"', "--null"]),
        ('"a","b"\n1,"x"\n2,NA\n', [], ['line 3, column "b"', "--null"]),
        ("a,b\n1,x\n2,\\N\n", ["--type", "b=string"], ['line 3, column "b"', "needs one"]),
        ("a,b,c\nx,1,2\ny,1", [], ["line 3", "cut short"]),
        ('a,b\n"x\ny",1\nz,1\nw,1,2\n', [], ["line 5 has 3 cells"]),
        ('a,b\nx,"open\ny,2\n', [], ["line 2", "--no-quotes"]),
        ("a,b\nx,1\ny," + "z" * 70000, [], ["line 3", "max_string_value_bytes"]),
        ("a,b\nПривет,1\n".encode("cp1251"), [], ["line 2", "--encoding"]),
        (gzip.compress(CLEAN.encode())[:-9], [], ["cut short"]),
        (b"PK\3\4....", [], ["Save the sheet as CSV"]),
        ("", ["--replace"], ["empty"]),
        (",".join(f"c{i}" for i in range(256)), [], ["1 to 255"]),
        (CLEAN, ["--ignore", "nope"], ['no column "nope"']),
        (CLEAN, ["--key", "id)\n-other(1"], ["--key", "no column"]),
        ('[{"a":1},\n{"a":2', ["-f", "json"], ["line 2", "cut short"]),
        ('{"a":1}\n{"a":1 2}\n', ["-f", "jsonl"], ["line 2", "not valid JSON"]),
        ('[{"a":1,\n"a":2}]', ["-f", "json"], ["line 2", "twice"]),
        ('[{"a":' + "[" * 9999 + "]" * 9999 + "}]", ["-f", "json"], ["nested over 64"]),
        ('{"x":[{"a":1}],"y":[{"a":2}]}', ["-f", "json"], ["--member"]),
        ('{"id":{"0":1,"1":2},"name":{"0":"a","1":"b"}}', ["-f", "json"], ["object of objects", "records"]),
        ('{"id":[1,2],"name":["a","b"]}', ["-f", "json"], ["object of lists", "--format jsonl"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) and value else "",
)
def test_what_is_bad_or_open_is_refused_with_its_place(load, client, content, flags, words):
    message = load(content, *flags, status=1).stderr
    assert [word for word in words if word not in message] == [], message
    assert client.rows(".catalog") == []


@pytest.mark.parametrize(
    ("content", "flags", "rows"),
    [
        ("1,2\n3,4\n", [], [[1, 2], [3, 4]]),
        ("region,2023\nx,1\n", ["--header"], [["x", 1]]),
        ("a,b\nx,y\n", ["--no-header"], [["a", "b"], ["x", "y"]]),
        ("junk,junk\na,b\n,kg\nx,1\nTotal,1\n", ["--skip=1", "--skip-first=1", "--skip-last=1"], [["x", 1]]),
        ("a,b\nx,1\nTotal,1\n", ["--skip-last", "0"], [["x", 1], ["Total", 1]]),
        (
            "a,b,c\n1,x\n2,y\n3,z,4\n4,z,5\n",
            ["--short-rows", "--ignore=b"],
            [[1, None], [2, None], [3, 4], [4, 5]],
        ),
        ("# a,b\na,b\nx,1\n\na,b\ny,2\n", [], [["x", 1], ["y", 2]]),
        ("a,b\nx,1\nx Total,1\nTotal,1\n", ["--keep-totals"], [["x", 1], ["x Total", 1], ["Total", 1]]),
        ("a,b\nx,1\nTotal Wine,2\ny,3\n", [], [["x", 1], ["Total Wine", 2], ["y", 3]]),
        ("ann\t\\N\nbo\tx\n", [], [["ann", None], ["bo", "x"]]),
        (PSQL, ["--skip-first=1", "--skip-last=1"], [["ann", 1], ["bo", 2]]),
        ('a,b\n"x",\\N\n\\N,"\\N"\nNA,"NULL"', [], [["x", None], [None, "\\N"], ["NA", "NULL"]]),
        ("a\tb\n1\t\\\\N\n2\t\\N\n", ["--escape", "\\"], [[1, "\\N"], [2, None]]),
        ("a,b\n1,x\n2,NULL\n", ["--null", "NULL"], [[1, "x"], [2, None]]),
        ("a,b\n1,\\N\n2,NULL\n", ["--raw-cells"], [[1, "\\N"], [2, "NULL"]]),
        ("price\n1,5\n", ["--separator", ";"], [[1.5]]),
        ('a,b\n"x,1\n', ["--no-quotes"], [['"x', 1]]),
        ('a,b\r\n"x\r\ny",1\r\n', [], [["x\r\ny", 1]]),
        ('a,b\r"x\ry\n",1\r', [], [["x\ry\n", 1]]),
        ("a,b\nx,1\nx,1\n", ["--distinct"], [["x", 1]]),
        ("a,b\nx,1\nx,1\n", ["--number-rows", "n", "--key", "n"], [[1, "x", 1], [2, "x", 1]]),
        ("a,b\nx,1\nx,1\n", ["--key", "a", "--distinct"], [["x", 1]]),
        ("a,b\n1,23\n12,3\n", [], [[1, 23], [12, 3]]),
        ('a,b\n"\\"x\\\\",y\\,z\nC:\\t,\\', ["--escape", "\\"], [['"x\\', "y,z"], ["C:\\t", "\\"]]),
        ("a,b\n1,Dvořák".encode("cp1250"), ["--encoding", "windows-1250"], [[1, "Dvořák"]]),
        (b"a,b\n1,Hanoi", ["--encoding", "windows-1258"], [[1, "Hanoi"]]),
        ("\ufeffa,b\n1,é", ["--encoding", "windows-1252"], [[1, "é"]]),
        ('[{"a":[19.99]},{"a":true}]', ["-f", "json"], [["[19.99]"], [True]]),
        ("a,b\nПривет,1\n".encode("cp1251"), ["--encoding", "windows-1251"], [["Привет", 1]]),
        ("a,b\n1,x\n1,y\n", ["--key", "a", "--repeated-keys"], [[1, "y"]]),
        ('{"x":[{"a":1}],"y":[{"a":2}]}', ["-f", "json", "--member", "y"], [[2]]),
        ('{"x":[1,2],"y":[3]}', ["-f", "json", "--member", "x"], [[1], [2]]),
        ('{"x":{"a":1}}', ["-f", "jsonl"], [['{"a":1}']]),
        ("a,b\n\nx,N/A\ny,1\n", [], [["x", None], ["y", 1]]),
        ('[1,"a"]\n[2,"b"]\n', ["-f", "jsonl"], [[1, "a"], [2, "b"]]),
        (
            '[{"a":1},{"a":"1"},{"a":{"b": [1]}},{"a":null}]',
            ["-f", "json"],
            [[1], ["1"], ['{"b":[1]}'], [None]],
        ),
    ],
)
def test_a_flag_settles_it(load, client, content, flags, rows):
    load(content, *flags)
    assert stored(client) == row_set(rows)


@pytest.mark.parametrize(
    ("name", "content", "note", "without"),
    [
        ("f.csv", "n,ok\n1,t\n", "(--type ok=bool)", "n,ok\n1,t\n2,f\n"),
        ("f.json", '[{"id":"1"}]', "marks its numbers as text", '[{"id":"1"},{"id":"x"}]'),
    ],
)
def test_a_type_that_may_surprise_is_noted(load, name, content, note, without):
    assert note in load(content, "--dry-run", name=name).stderr
    assert note not in load(without, "--dry-run", name=name).stderr


def test_a_null_of_json_does_not_become_an_empty_string(load, client):
    client.execute("+r(n: int, text: string)")
    for row in ['{"n":2,"text":null}', '{"n":2}']:
        assert "needs one" in load(f'[{{"n":1,"text":""}},{row}]', name="f.json", status=1).stderr
    load("n,text\n1,\n")
    assert client.rows(".rel r") == [[1, ""]]


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("f.csv", "id,name\n1,Ann\n", []),
        ("f.csv", "id,name\n3,Cy\n", ["--replace"]),
        ("f.csv", "id,name,blocked\n1,Ann\n2,Bo,true\n", []),
        ("f.jsonl", '{"blocked":true,"id":2,"name":"Bo"}\n{"id":1,"name":"Ann"}', []),
        ("long.csv", "id,name\n" + "".join(f"{i},x\n" for i in range(12_000)), []),
    ],
    ids=["column", "replace", "short row", "member", "long"],
)
def test_a_missing_cell_does_not_erase_a_stored_value(load, client, name, content, flags):
    client.execute("+r(id: int, name: string, blocked: bool?)\n.key r(id)")
    client.execute('+r[(1, "a", true), (2, "b", null)]')
    load("id,name\n2,Bea\n4,Di\n")
    assert "--erase blocked" in load(content, *flags, name=name, status=1).stderr
    assert stored(client) == row_set([[1, "a", True], [2, "Bea", None], [4, "Di", None]])
    load(content, *flags, "--erase", "blocked", name=name)
    assert client.rows("?r(1, Name, true)") == []


def test_a_stored_key_is_checked_like_a_new_one(load, client):
    client.execute('+r("a", 1, 1)\n.key r(1) version 3')
    assert "blank key" in load("k,n,v\n,1,1\n", status=1).stderr
    assert "and version as line 2" in load("k,n,v\nb,1,1\nb,2,1\n", status=1).stderr
    assert "--key would remove" in load("k,n,v\nb,1,1\n", "--key", "1", status=1).stderr
    load("k,n,v\na,3,3\na,2,2\n")
    assert client.rows(".rel r") == [["a", 3, 3]]


def test_numbered_rows_of_two_files_do_not_merge(load, client):
    client.execute("+r(payee: string, row: int, cents: int)")
    text = "payee,cents\nTram,320\n"
    load(text, "--number-rows", "row")
    assert "--number-rows row=2" in load(text, "--number-rows", "row", status=1).stderr
    load("Tram,320\n", "--number-rows", "row=2")
    assert stored(client) == row_set([["Tram", 1, 320], ["Tram", 2, 320]])
    assert "0 inserted, 1 deleted" in load(text, "--number-rows", "row", "--replace").stdout


def test_rows_are_compared_and_numbered_through_a_long_file(load, client):
    text = "n\n" + "".join(f"{i}\n" for i in range(30_000))
    assert "line 30002 gives the same row as line 9" in load(text + "7\n", status=1).stderr
    load(text + "x\n", "--number-rows", "row")
    assert client.rows('?r(Row, "x")') == [[30_001, "x"]]


def test_a_repeat_in_the_last_row_of_a_long_file_of_pairs_is_found(load):
    text = "a,b\n" + "".join(f"{i // 200},{i % 200}\n" for i in range(40_000))
    assert "40000 inserted" in load(text, "--distinct", "--key", "a,b", "--dry-run").stdout
    assert (
        "line 40002 has the same key (a,b) as line 2,"
        in load(text + "0,0\n", "--key", "a,b", status=1).stderr
    )


def test_a_first_line_of_text_is_not_dropped_from_a_relation_with_no_schema(load, client):
    client.execute('+r("ann", "bo")')
    assert "--no-header" in load("bo,cy\ncy,di\n", status=1).stderr
    assert "2 inserted" in load("bo,cy\ncy,di\n", "--no-header").stdout


def test_a_schema_finds_its_columns_by_name_and_gives_the_types(load, client):
    client.execute("+r(sku: string, unit_cents: int, note: string?, seen: timestamp?)")
    text = "Seen,Price,SKU,Colour\n,12.50,42,red\n"
    assert '--column unit_cents="Price"' in load(text, status=1).stderr
    flags = ["--column", "unit_cents=Price", "--ignore", "colour"]
    assert "--cents" in load(text, *flags, status=1).stderr
    assert "no column 'note'" in load(text, *flags, "--cents", "unit_cents").stderr
    assert client.rows(".rel r") == [["42", 1250, None, None]]
    assert 'line 3, column "UnitCents": an empty cell' in load("sku,UnitCents\na,1\nb,\n", status=1).stderr


def test_a_declared_text_column_takes_a_databases_null(load, client):
    client.execute("+r(name: string, team: string?)")
    assert 'line 3, column "name"' in load("name,team\nann,x\n\\N,x\n", status=1).stderr
    load("name,team\nann,\\N\n")
    assert client.rows(".rel r") == [["ann", None]]


@pytest.mark.parametrize("amount", ["$5.00", "5.00", "$5"])
def test_an_amount_for_an_int_column_needs_its_unit(load, client, amount):
    client.execute("+r(id: int, amt: int)")
    load(f"id,amt\n1,{amount}\n", "--cents", "amt")
    message = load(f"id,amt\n2,{amount}\n", status=1).stderr
    assert "--cents" in message and "--type" in message
    load(f"id,amt\n2,{amount}\n", "--cents", "amt")
    load(f"id,amt\n3,{amount}\n", "--type", "amt=int")
    load("id,amt\n4.0,7\n")
    assert stored(client) == row_set([[1, 500], [2, 500], [3, 5], [4, 7]])


@pytest.mark.parametrize(
    "declared", ["", "type Cents: int(range(0, 900))\ntype Fee: Cents\n+r(id: int, amt: Fee)"]
)
def test_a_column_of_cents_needs_the_unit_of_a_plain_number_too(load, client, declared):
    if declared:
        client.execute(declared)
    load("id,amt\n1,5\n", "--cents", "amt")
    for flags in ([], ["--replace"]):
        message = load("id,amt\n2,5\n", *flags, status=1).stderr
        assert "--cents amt" in message and "--type amt=int" in message
    load("id,amt\n2,5\n", "--cents", "amt")
    load("id,amt\n3,500\n", "--type", "amt=int")
    assert stored(client) == row_set([[1, 500], [2, 500], [3, 500]])


def test_a_graphs_own_type_of_cents_stays(load, client):
    client.execute("type Cents: int(range(0, 900))")
    assert "takes Cents" in load("id,amt\n1,10\n", "--cents", "amt", status=1).stderr


def test_a_named_type_is_read_as_what_it_stands_for(load, client):
    client.execute(
        "type Zip: string\ntype Due: timestamp?\ntype Price: int\n+r(zip: Zip, due: Due, price: Price)"
    )
    assert "--time-unit" in load("zip,due,price\n10115,1700000000,5\n", status=1).stderr
    assert "--cents" in load("zip,due,price\n10115,,$5\n", status=1).stderr
    load("zip,due,price\n10115,,5\n")
    assert stored(client) == row_set([["10115", None, 5]])


@pytest.mark.parametrize(
    "spellings",
    [
        ("1.5", "1.5000"),
        ("1.50", "15e-1"),
        ("2", "2.00"),
        ("0.000001", "1e-6"),
        ("0.00", "-0.0"),
        ("1e19", "10e18"),
        ("0.1", "0.10000000000000000555"),
        ("1234567890.12345", "1234567890.123450"),
    ],
)
def test_two_spellings_of_one_float_are_equal_rows(load, client, spellings):
    client.execute("+r(name: string, size: float)")
    text = "name,size\n" + "".join(f"a,{size}\n" for size in spellings)
    assert "line 3 gives the same row as line 2" in load(text, status=1).stderr


@pytest.mark.parametrize("cut", range(7))
def test_a_character_and_a_quoted_word_may_straddle_two_reads(load, client, cut):
    head, rows = "a,b\n", "".join(f"{number:07},x\n" for number in range(26_000))
    for number, cell in enumerate(['"NULL"', "\U0001f600\u00e9"]):
        padding = "x" * (256 * 1024 - len(head + rows) - len(",x\nlast,") - cut)
        load(f"{head}{rows}{padding},x\nlast,{cell}\n", "--replace")
        assert client.rows('?r("last", B)') == [["last", ["NULL", "\U0001f600\u00e9"][number]]]


def test_a_large_file_is_one_commit_and_its_last_row_counts(load, client, connect):
    count = 60_000
    text = "n,name\n" + "".join(f"{i},name {i}\n" for i in range(count))
    client.execute("+r(n: int, name: string)\n+size(count<N>) <- r(N, _)")
    watcher = connect()
    watcher.subscribe("size", "?size(N)")
    assert f"line {count + 2}" in load(text + "x,bad\n", status=1).stderr
    assert f"Would import {count} row(s)" in load(text, "--dry-run").stdout
    load(text)
    assert watcher.push("size")["inserted"] == [[count]]
    assert "n: float" in load(text + "0.5,é\n", relation="other").stderr
    assert client.rows("?other(0.5, Name)") == [[0.5, "é"]]


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("1", "007", "1", "007"),
        ("1", "", 1, None),
        ("x", "", "x", None),
        ("", "5", None, 5),
        ("1.500", "0,5", 1500.0, 0.5),
        ("01/02/2024", "25/02/2024", ms("2024-02-01T00:00"), ms("2024-02-25T00:00")),
        ("01/01/2024", "01/25/2024", ms("2024-01-01T00:00"), ms("2024-01-25T00:00")),
    ],
)
def test_a_late_row_overturns_what_the_first_suggested(load, client, early, late, first, last):
    count = 30_000
    done = load("n\tv\n" + "".join(f"{i}\t{early}\n" for i in range(count)) + f"{count}\t{late}\n")
    assert f"{count + 1} inserted" in done.stdout
    assert row_set(client.rows("?r(0, V)") + client.rows(f"?r({count}, V)")) == row_set(
        [[0, first], [count, last]]
    )


def test_replace_pushes_only_the_difference(load, client, connect):
    load("a,b\nx,1\ny,2\nz,3\n")
    agent = Agent(watcher := connect(), "?r(A, B)")
    assert "1 inserted, 2 deleted" in load("a,b\nx,1\ny,5\n", "--replace").stdout
    delta = watcher.push(agent.name)
    assert (delta["inserted"], row_set(delta["retracted"])) == ([["y", 5]], row_set([["y", 2], ["z", 3]]))
    load("[]", "--replace", name="none.json")
    assert client.rows(".rel r") == []


def test_a_pipe_goes_into_a_directory_with_no_server(tmp_path):
    entail("import", "r", "-", "--data-dir", "d", cwd=tmp_path, stdin=CLEAN)
    done = entail("export", "r", "--data-dir", "d", "-f", "json", cwd=tmp_path)
    assert [list(row.values()) for row in json.loads(done.stdout)] == ROWS


def test_a_cell_cannot_act_on_the_terminal(tmp_path):
    (tmp_path / "f.csv").write_text("a\x1b[2J,b\n\x1b[2J,1\n")
    flags = ["--data-dir", "d", "--type", "1=int"]
    terminal = Terminal("import", "r", "f.csv", *flags, cwd=tmp_path, env=environment())
    terminal.shows("Nothing was imported.")
    assert terminal.process.wait() == 1 and b"\x1b[2J" not in terminal.raw


@pytest.mark.parametrize(
    "flags", [["--decimal", "x"], ["--skip", "-1"], ["--type", "a"], ["--time-zone", "Mars/Olympus"]]
)
def test_a_bad_flag_is_a_usage_error(load, flags):
    assert flags[1] in load(CLEAN, *flags, status=2).stderr


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London"])
def test_a_time_with_no_zone_is_refused_where_it_could_be_local(load, client, zone):
    meeting = "at\n2026-07-01 12:00\n"
    assert "--time-zone UTC" in load(meeting, zone=zone, status=1).stderr
    load(meeting, "--time-zone", "UTC", zone=zone)
    load("at\n2026-07-02\n", zone=zone)
    assert stored(client) == row_set([[ms("2026-07-01T12:00")], [ms("2026-07-02T00:00")]])


def test_swapped_columns_for_a_relation_with_no_schema_are_refused(load, client):
    client.execute('+r("ann", 30)')
    assert "changed places" in load("age,name\n41,bo\n", status=1).stderr
    load("name,age\nbo,41\n")
    load("age,name\n7,cy\n", "--type", "name=string")
    assert stored(client) == row_set([["ann", 30], ["bo", 41], [7, "cy"]])
