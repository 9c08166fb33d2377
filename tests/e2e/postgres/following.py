from kit import row_set, wait_until
from kit.postgres import source_of

TICKETS = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10), (2, 20)"


class App:
    """An application's database, and the graph that follows it as the source `app`."""

    def __init__(self, sql, server):
        self.sql = sql
        self.server = server
        self.client = server.connect()

    def follow(self, tables="t", setup=TICKETS):
        if setup:
            self.sql.run(setup)
        return self.client.messages(
            f".source create app postgres $url tables {tables}", params={"url": self.sql.url}
        )

    def refusal(self, tables="t", url=None):
        """It must leave nothing behind, on either side."""
        traces = "SELECT pubname FROM pg_publication UNION ALL SELECT slot_name FROM pg_replication_slots"
        before = self.sql.rows(traces)
        error = self.client.fails(
            f".source create app postgres $url {tables}", params={"url": url or self.sql.url}
        )
        assert self.client.rows(".source list") == []
        assert self.sql.rows(traces) == before
        return error["message"]

    def rows(self, query):
        return sorted(self.client.rows(query, wait_for={"app": self.sql.position()}), key=repr)

    def assert_same(self, query="?t(I, V)", select="SELECT * FROM t"):
        assert row_set(self.rows(query)) == row_set(self.sql.rows(select))

    def await_source(self, state, detail=""):
        def reached():
            source = source_of(self.client)
            return source if source["state"] == state and detail in (source["detail"] or "") else None

        return wait_until(reached, f"the source to be {state} ({detail})")

    def metric(self, name):
        return dict(self.client.rows(".metrics"))[f'entail_source_{name}{{kg="default",source="app"}}']

    def copies(self):
        return self.metric("copies_total")

    def reconnect(self):
        self.client = self.server.connect()
