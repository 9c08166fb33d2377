"""The rules of workloads.py in SQL."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    """`start` runs once, `repeat` until its last statement changes no row, and `result` gives the rows."""

    result: str
    start: tuple[str, ...] = ()
    repeat: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sql:
    # The columns of each table, in the order of its rows. In SQLite they are its primary key too.
    tables: dict[str, str]
    sqlite_indexes: tuple[str, ...]
    duckdb: Query
    sqlite: Query


CLOSURE = Query("""
WITH RECURSIVE reach(x, y) AS (
    SELECT a, b FROM edge
    UNION
    SELECT reach.x, edge.b FROM reach JOIN edge ON edge.a = reach.y)
SELECT x, y FROM reach""")

SAME_GENERATION = Query("""
WITH RECURSIVE same(x, y) AS (
    SELECT l.child, r.child FROM parent l JOIN parent r ON l.p = r.p AND l.child <> r.child
    UNION
    SELECT l.child, r.child FROM same JOIN parent l ON l.p = same.x JOIN parent r ON r.p = same.y)
SELECT x, y FROM same""")

KEYED_PATHS = Query("""
WITH RECURSIVE distance(s, n, d) USING KEY (s, n) AS (
    SELECT s, s, 0 FROM source
    UNION ALL
    SELECT offer.s, offer.n, offer.d
    FROM (SELECT distance.s, road.b AS n, min(distance.d + road.length) AS d
          FROM distance JOIN road ON road.a = distance.n GROUP BY ALL) offer
    LEFT JOIN recurring.distance known ON known.s = offer.s AND known.n = offer.n
    WHERE known.d IS NULL OR offer.d < known.d)
SELECT s, n, d FROM distance""")

# SQLite's recursion has no aggregates, so the rounds are statements.
PATHS_IN_ROUNDS = Query(
    start=(
        "CREATE TABLE distance(s INT, n INT, d INT, fresh INT, PRIMARY KEY (n, s)) WITHOUT ROWID",
        "CREATE TABLE frontier(s INT, n INT, d INT)",
        "INSERT INTO distance SELECT s, s, 0, 1 FROM source",
    ),
    repeat=(
        "DELETE FROM frontier",
        "INSERT INTO frontier SELECT s, n, d FROM distance WHERE fresh",
        "UPDATE distance SET fresh = 0 WHERE fresh",
        """INSERT INTO distance SELECT s, b, d + length, 1 FROM frontier CROSS JOIN road WHERE a = n
           ON CONFLICT DO UPDATE SET d = excluded.d, fresh = 1 WHERE excluded.d < d""",
    ),
    result="SELECT s, n, d FROM distance",
)


def points_to_round(known: str, fresh: str, join: str) -> str:
    """What follows from at least one of the last round's rows."""
    return f"""
    SELECT assign.v, f.o FROM {fresh} f {join} assign ON assign.w = f.v
    UNION ALL SELECT l.v, k.o FROM {fresh} f {join} "load" l ON l.p = f.v {join} {known} k ON k.v = f.o
    UNION ALL SELECT l.v, f.o FROM "load" l {join} {known} k ON k.v = l.p {join} {fresh} f ON f.v = k.o
    UNION ALL SELECT f.o, k.o FROM {fresh} f {join} store s ON s.p = f.v {join} {known} k ON k.v = s.w
    UNION ALL SELECT k.o, f.o FROM {fresh} f {join} store s ON s.w = f.v {join} {known} k ON k.v = s.p"""


RECURRING_POINTS = Query(f"""
WITH RECURSIVE points(v, o) AS (
    SELECT v, o FROM address
    UNION ({points_to_round("recurring.points", "points", "JOIN")}))
SELECT v, o FROM points""")

# SQLite's recursion may read itself only once. CROSS JOIN fixes the order, for want of statistics.
POINTS_IN_ROUNDS = Query(
    start=(
        *(
            f"CREATE TABLE {table}(v INT, o INT, PRIMARY KEY (v, o)) WITHOUT ROWID"
            for table in ("points", "fresh", "found")
        ),
        "INSERT INTO points SELECT v, o FROM address",
        "INSERT INTO fresh SELECT v, o FROM address",
    ),
    repeat=(
        "DELETE FROM found",
        f"""INSERT OR IGNORE INTO found SELECT * FROM ({points_to_round("points", "fresh", "CROSS JOIN")}) new
            WHERE NOT EXISTS (SELECT 1 FROM points WHERE points.v = new.v AND points.o = new.o)""",
        "DELETE FROM fresh",
        "INSERT INTO fresh SELECT * FROM found",
        "INSERT INTO points SELECT * FROM found",
    ),
    result="SELECT v, o FROM points",
)

TRIANGLES = Query("""
SELECT ab.a, ab.b, bc.b
FROM edge ab JOIN edge bc ON bc.a = ab.b JOIN edge ac ON ac.a = ab.a AND ac.b = bc.b""")

REVENUE = Query("""
SELECT region, category, sum(amount) FROM sale JOIN customer USING (c) JOIN product USING (p)
GROUP BY region, category""")

PERMISSIONS = Query("""
WITH RECURSIVE inside(u, g) AS (
    SELECT u, g FROM member
    UNION
    SELECT u, p FROM inside JOIN subgroup USING (g))
SELECT u, d FROM inside JOIN allow USING (g)
EXCEPT
SELECT u, d FROM inside JOIN deny USING (g)""")

QUERIES = {
    "closure": Sql({"edge": "a, b"}, (), CLOSURE, CLOSURE),
    "same-generation": Sql({"parent": "p, child"}, (), SAME_GENERATION, SAME_GENERATION),
    "shortest-paths": Sql({"road": "a, b, length", "source": "s"}, (), KEYED_PATHS, PATHS_IN_ROUNDS),
    "points-to": Sql(
        {"address": "v, o", "assign": "v, w", "load": "v, p", "store": "p, w"},
        ("assign(w)", "load(p)", "store(w)"),
        RECURRING_POINTS,
        POINTS_IN_ROUNDS,
    ),
    "triangles": Sql({"edge": "a, b"}, ("edge(b)",), TRIANGLES, TRIANGLES),
    "revenue": Sql(
        {"sale": "id, c, p, amount", "customer": "c, region", "product": "p, category"},
        ("sale(c, p, amount)",),
        REVENUE,
        REVENUE,
    ),
    "permissions": Sql(
        {"member": "u, g", "subgroup": "g, p", "allow": "g, d", "deny": "g, d"}, (), PERMISSIONS, PERMISSIONS
    ),
}
