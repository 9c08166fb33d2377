"""Migrations: written from definitions, and run forward and back with the rows kept."""

import asyncio
from datetime import UTC, datetime

import pytest

import entaildb as e
from entaildb import Relation, blocking, migrations, rule

(sku,) = e.variables("sku")


class Part(Relation, key="sku"):
    sku: str
    count: int


class Wider(Relation, name="part", key="sku"):
    sku: str
    note: str = 'it\'s "new" $x\n'
    count: int


class Longer(Part, name="part", key="sku"):
    note: str | None = None


class Want(Relation):
    sku: str


class Missing(Relation):
    sku: str


class Fine(Relation):
    sku: str


def models(part):
    return [
        part,
        Want,
        rule(Missing.match(sku=sku), Want.match(sku=sku), ~part.match(sku=sku)),
        rule(Fine.match(sku=sku), Want.match(sku=sku), ~Missing.match(sku=sku)),
    ]


PARTS = [Part(sku="bolt", count=4), Part(sku="nut", count=4)]
WIDER = [Wider(sku="bolt", count=4), Wider(sku="nut", count=4)]


class Project:
    def __init__(self, server, db, directory):
        self.server, self.db, self.directory = server, db, directory

    def generate(self, definitions, *lines, **options):
        """The `lines` go under the file's first table, or with none at its top."""
        path = migrations.generate(definitions, self.directory, **options)
        if lines:
            top, bracket, rest = path.read_text().partition("]\ncolumns")
            more = "\n".join(lines)
            path.write_text(f"{top}]\n{more}\ncolumns{rest}" if bracket else f"{more}\n{top}")
        return path

    def run(self, action, copies=1, prepare=lambda graph: None, **options):
        async def one():
            async with e.Client(
                self.server.url, api_key=self.server.api_key, on_warning=pytest.fail
            ) as client:
                prepare(graph := client.graph(self.db.name))
                return await action(graph, self.directory, **options)

        async def all_copies():
            return await asyncio.gather(*(one() for _ in range(copies)))

        return [each for answer in asyncio.run(all_copies()) for each in answer]

    def apply(self, **options):
        return self.run(migrations.apply, **options)

    def revert(self, to, **options):
        return self.run(migrations.revert, to=to, **options)

    def states(self):
        return [each.state for each in self.run(migrations.status)]

    def rows(self, relation):
        return sorted(self.db.query(relation), key=repr)

    def relations(self):
        return sorted(name for name in self.db.relations() if not name.startswith("entail_migration"))


@pytest.fixture
def project(shared_server, db, tmp_path):
    project = Project(shared_server, db, tmp_path / "migrations")
    db.execute(".strict on")
    project.generate(models(Part), name="start")
    assert project.states() == ["pending"]
    assert project.apply() == ["0001_start"]
    db.insert(PARTS)
    db.insert(Want, [["bolt"], ["pin"]])
    return project


def test_nothing_is_written_or_run_twice(project):
    assert project.generate(models(Part)[::-1]) is None
    assert (project.apply(), project.states()) == ([], ["applied"])
    assert project.rows(Fine) == [Fine(sku="bolt")]


def test_a_changed_rule_and_its_record_are_one_commit(project):
    part, want, _, fine = models(Part)
    project.generate([part, want, rule(Missing.match(sku=sku), Want.match(sku=sku), sku == "bolt"), fine])
    with project.db.subscribe_group({"fine": Fine, "records": "?entail_migration(N, _, _, _, _)"}) as watch:
        watch.next()
        project.apply()
        change = watch.next()
    assert (change["fine"].inserted, change["fine"].retracted) == ([Fine(sku="pin")], [Fine(sku="bolt")])
    assert [row[0] for row in change["records"].inserted] == ["0002_changes"]
    assert project.revert("1") == ["0002_changes"]
    assert (project.rows(Fine), project.states()) == ([Fine(sku="bolt")], ["applied", "pending"])


def test_a_new_column_keeps_the_rows_and_only_goes_when_that_is_allowed(project):
    project.generate(models(Wider))
    project.apply()
    assert (project.rows(Wider), project.rows(Fine)) == (WIDER, [Fine(sku="bolt")])
    assert project.db.relations()["part"].key == ("sku",)
    with pytest.raises(e.MigrationError, match=r"would delete the column part\.note") as refusal:
        project.revert("0001_start")
    assert (refusal.value.code, project.rows(Wider)) == ("data_loss", WIDER)
    project.revert("0001_start", allow_data_loss=True)
    assert (project.rows(Part), project.relations()) == (PARTS, ["part", "want"])
    with pytest.raises(e.MigrationError, match="the rows of 'part', the rows of 'want'"):
        project.revert("0")
    project.revert("0", allow_data_loss=True)
    assert (project.relations(), project.db.rules(), project.states()) == ([], {}, ["pending", "pending"])


def test_a_column_is_renamed_and_converted_by_a_fill(project):
    class Renamed(Relation, name="part", key="sku"):
        dozens: float
        sku: str

    path = project.generate(models(Renamed))
    with pytest.raises(e.MigrationError, match=r"Add fill\.dozens"):
        project.apply(allow_data_loss=True)
    path.unlink()
    project.generate(models(Renamed), "fill.dozens = 'Count / 8'", "restore.count = 'round(Dozens * 8)'")
    project.apply()
    assert project.rows(Renamed) == [Renamed(dozens=0.5, sku="bolt"), Renamed(dozens=0.5, sku="nut")]
    project.revert("1")
    assert project.rows(Part) == PARTS


@pytest.mark.parametrize("columns", [Part, Wider])
def test_rows_that_break_a_new_key_stop_the_migration_whole(project, columns):
    class ByCount(columns, name="part", key="count"):
        pass

    project.generate(models(ByCount))
    with pytest.raises(e.MigrationError, match="0002_changes") as failure:
        project.apply()
    assert failure.value.code == "conflict"
    assert (project.rows(Part), project.states()) == (PARTS, ["applied", "pending"])
    assert (project.rows(Fine), project.relations()) == ([Fine(sku="bolt")], ["part", "want"])


def test_iql_of_your_own_moves_rows_before_their_relation_goes(project):
    class Item(Relation):
        sku: str

    path = project.generate([Item, Want])
    path.write_text(f"forward = 'insert item(S) <- part(S, _)'\n{path.read_text()}")
    project.apply(allow_data_loss=True)
    assert (len(project.rows(Item)), project.relations()) == (2, ["item", "want"])
    with pytest.raises(e.MigrationError, match="needs `backward`"):
        project.revert("1", allow_data_loss=True)
    path.write_text(f"backward = 'insert part(S, 4) <- item(S)'\n{path.read_text()}")
    project.revert("1", allow_data_loss=True)
    assert (project.rows(Part), project.rows(Fine)) == (PARTS, [Fine(sku="bolt")])


def test_an_index_outlives_a_new_column_and_a_failed_one(project):
    class Doc(Relation):
        id: int
        embedding: e.Vector

    class Dated(Doc, name="doc"):
        at: datetime = datetime(2020, 1, 1, tzinfo=UTC)

    index = e.Index("near", "doc", "embedding", metric="l2")
    project.generate([*models(Part), Doc, index])
    project.apply()
    project.db.insert(Doc(id=1, embedding=[1, 2]))
    path = project.generate([*models(Part), Dated, index])
    good = path.read_text()
    path.write_text(good.replace("1577836800000", '"soon"'))
    with pytest.raises(e.MigrationError, match="takes timestamp"):
        project.apply()
    assert project.db.search(Doc, [1, 1], index=index)[0].distance == 1
    path.write_text(good)
    project.apply()
    assert project.db.search(Dated, [1, 1], index=index)[0].row == Dated(id=1, embedding=[1, 2])
    project.revert("1", allow_data_loss=True)
    assert project.db.indexes() == {}


def cut_short(project, steps, definitions):
    def fail_later(graph):
        renew, left = graph.renew, iter(range(steps))

        async def failing(*arguments):
            if next(left, None) is None:
                raise e.ConnectionLostError("cut")
            return await renew(*arguments)

        graph.renew = failing

    project.generate(definitions)
    with pytest.raises(e.ConnectionLostError):
        project.apply(prepare=fail_later, allow_data_loss=True)


def test_a_write_in_mid_migration_is_not_dropped(project):
    cut_short(project, 1, [Want])
    project.db.insert(late := Part(sku="late", count=1))
    with pytest.raises(e.MigrationError, match="written to in mid-migration"):
        project.apply(allow_data_loss=True)
    assert project.rows(Part) == [late]
    project.db.delete(Part.match())
    project.apply()
    assert project.relations() == ["want"]


def test_a_relation_that_is_about_to_be_dropped_takes_no_write(project):
    cut_short(project, 2, [Want])
    with pytest.raises(e.QueryError, match="being_migrated"):
        project.db.insert(Part(sku="late", count=1))


@pytest.mark.parametrize("columns", [Wider, Longer])
def test_a_new_column_and_its_record_are_one_commit(project, columns):
    project.generate(models(columns))
    with project.db.subscribe_group(
        {"fine": Fine, "records": "?entail_migration{phase: P, name: N}"}
    ) as watch:
        watch.next()
        project.apply()
        change = watch.next()
    assert (change["fine"].retracted, change["records"].inserted) == ([], [("done", "0002_changes")])
    assert project.rows(columns) == [columns(**dict(part)) for part in PARTS]


def test_a_column_at_the_end_disturbs_no_subscriber_rule_or_class(project):
    project.db.execute("+mine(S, N) <- part(S, N)")
    project.generate(models(Longer))
    with project.db.subscribe(Part) as watch:
        watch.next()
        project.apply()
        project.db.insert(late := Part(sku="late", count=1))
        change = watch.next()
    assert (change.kind, change.inserted, change.retracted) == ("delta", [late], [])
    assert len(project.db.query("?mine(S, N)")) == 3


def test_a_migration_that_is_cut_short_must_be_finished_first(project):
    cut_short(project, 1, [Want])
    assert project.states() == ["applied", "applying"]
    with pytest.raises(e.MigrationError, match="cut short"):
        project.revert("0")
    assert (project.apply(), project.relations()) == (["0002_changes"], ["want"])


def test_rows_that_differ_only_in_a_dropped_column_become_one(project):
    class Counts(Relation, name="part"):
        count: int

    project.generate([Counts, Want])
    project.apply(allow_data_loss=True)
    assert project.rows(Counts) == [Counts(count=4)]


def test_rows_that_the_first_release_left_staged_come_back(project):
    project.generate(models(Wider))
    project.db.execute(
        ".rule drop fine\n.rule drop missing\n-part(S, N) <- part(S, N)\n"
        "+entail_staged_part(sku: string, note: string, count: int)\n"
        '+entail_staged_part[("bolt", $note, 4), ("nut", $note, 4)]\n'
        '+entail_migration("0002_changes", "", "apply", "staged", 0)',
        {"note": WIDER[0].note},
    )
    assert project.apply() == ["0002_changes"]
    assert (project.rows(Wider), project.rows(Fine)) == (WIDER, [Fine(sku="bolt")])


def test_of_racing_migrators_one_runs_each_file(project):
    project.generate(models(Wider))
    assert project.apply(copies=4) == ["0002_changes"]
    assert project.rows(Wider) == WIDER


def test_a_rule_that_no_migration_knows_stops_its_column_from_moving(project):
    project.db.execute("+mine(N) <- part(_, N)")
    project.generate(models(Wider))
    with pytest.raises(e.MigrationError, match="rule 'mine' reads the column 'count'"):
        project.apply()
    assert project.rows(Part) == PARTS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_may_be_saved_on_windows(project, encoding):
    for path in (project.directory / "0001_start.toml", project.generate(models(Wider))):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert project.apply() == ["0002_changes"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("0002_a", "", "is empty"),
        ("0001_start", "forward = ''", "edited after it was applied"),
        ("0001_other", "forward = ''", "have one number"),
        ("0003_far", "", "0002 before it is missing"),
        ("notes", "", "four digits"),
        ("0002_a", "[rules\n", r"0002_a\.toml: .*line 1"),
        ("0002_a", "[relations.a]\ncolums = {}", r"relations\.a\.colums"),
        ("0002_a", "[relations.a]\ncolumns = {b = 'int'}\nkey = ['c']", "no column 'c'"),
        ("0002_a", "drop_rules = ['none']", "drops 'none'"),
        ("0002_a", "forward = '+want(1)'", "0002_a: .*takes string"),
    ],
)
def test_a_bad_file_is_named(project, name, text, words):
    (project.directory / f"{name}.toml").write_text(text)
    with pytest.raises(e.MigrationError, match=words):
        project.apply()


def test_a_rule_gains_a_column_with_no_leave_to_lose_data(project):
    class Counted(Relation, name="fine"):
        sku: str
        count: int

    (n,) = e.variables("n")
    project.generate([*models(Part)[:3], rule(Counted.match(sku=sku, count=n), Part.match(sku=sku, count=n))])
    project.apply()
    assert project.rows(Counted) == [Counted(**dict(part)) for part in PARTS]
    project.revert("1")
    assert project.rows(Fine) == [Fine(sku="bolt")]


def test_a_new_expiry_needs_leave_to_delete_rows(project):
    class Expiring(Part, name="part", key="sku", expires="count"):
        pass

    project.generate(models(Expiring))
    with pytest.raises(e.MigrationError, match="whose count has passed"):
        project.apply()
    project.apply(allow_data_loss=True)
    project.revert("1")
    assert (project.rows(Part), project.db.relations()["part"].expires) == ([], None)


def test_a_graph_that_was_defined_directly_is_taken_over(shared_server, db, tmp_path):
    db.define(models(Part))
    db.insert(PARTS)
    project = Project(shared_server, db, tmp_path)
    project.generate(models(Part))
    project.generate(models(Wider))
    assert project.apply(to="1") == ["0001_changes"]
    assert (project.rows(Part), len(db.rules()["fine"])) == (PARTS, 1)


def test_own_iql_with_no_sign_is_refused_before_anything_runs(project):
    project.generate(models(Part), empty=True).write_text("forward = 'want(\"cog\")'")
    with pytest.raises(e.MigrationError, match="has no sign"):
        project.apply()
    assert project.states() == ["applied", "pending"]


class Grant(Relation, key="id", version="ver"):
    id: int
    level: int
    ver: int


class NotedGrant(Grant, name="grant", key="id", version="ver"):
    note: str = ""


class MovedGrant(Relation, name="grant", key="id", version="ver"):
    id: int
    note: str = ""
    level: int
    ver: int


class FloatGrant(Grant, name="grant", key="id", version="ver"):
    level: float


class UnversionedGrant(Grant, name="grant", key="id"):
    pass


def revoked(project, kept):
    project.generate([*models(Part), Grant])
    project.apply()
    project.db.insert(Grant, [(1, 1, 1), *kept])
    project.db.delete(Grant.match(id=1))


REPLAYS = {3: "+grant(1, 1, 1)", 4: '+grant(1, 1, 1, "")'}


def replay(project):
    with blocking.Client(project.server.url, api_key=project.server.api_key, on_warning=len) as client:
        return (
            client.graph(project.db.name)
            .execute(REPLAYS[len(project.db.relations()["grant"].columns)])
            .inserted
        )


@pytest.mark.parametrize("kept", [[], [(2, 1, 1)]])
@pytest.mark.parametrize("changed", [MovedGrant, UnversionedGrant])
def test_forgetting_tombstones_is_data_loss(project, changed, kept):
    revoked(project, kept)
    project.generate([*models(Part), changed])
    with pytest.raises(e.MigrationError, match=r"deleted from 'grant'.*--allow-data-loss"):
        project.apply()
    assert replay(project) == 0
    assert project.apply(allow_data_loss=True) == ["0003_changes"]


@pytest.mark.parametrize("kept", [[], [(2, 1, 1)]])
@pytest.mark.parametrize(
    ("changed", "fill", "level"),
    [(FloatGrant, "", 1.0), (NotedGrant, "", 1), (NotedGrant, "fill.level = 'Level * 2'", 2)],
)
def test_tombstones_outlast_a_change_to_another_column(project, kept, changed, fill, level):
    revoked(project, kept)
    project.generate([*models(Part), changed], fill)
    project.apply()
    assert replay(project) == 0
    assert project.rows(changed) == [changed(id=2, level=level, ver=1)][: len(kept)]


def test_a_relation_that_never_had_rows_has_no_tombstones_to_lose(project):
    project.generate([*models(Part), Grant])
    project.generate([*models(Part), MovedGrant])
    assert len(project.apply()) == 2
