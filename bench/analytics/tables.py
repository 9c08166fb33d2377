"""A wholesaler's tables. DuckDB makes the rows, as a function of their numbers."""

from dataclasses import dataclass

DAY_MS = 86_400_000
START_MS = 1_704_067_200_000  # The start of 2024.
SQL_TYPES = {"int": "BIGINT", "timestamp": "BIGINT", "string": "VARCHAR", "decimal": "DECIMAL(12,2)"}

# `skewed` gives the first tenth of its range nearly half of the draws.
MACROS = f"""
CREATE MACRO even(i, salt, n) AS (hash(i * 64 + salt) % n::UBIGINT)::BIGINT;
CREATE MACRO skewed(i, salt, n) AS floor(n * pow(even(i, salt, 1000000) / 1e6, 3))::BIGINT;
CREATE MACRO pick(i, salt, words) AS words[1 + even(i, salt, len(words))];
CREATE MACRO favour(i, salt, words) AS words[1 + skewed(i, salt, len(words))];
CREATE MACRO money(i, salt, cents) AS (even(i, salt, cents) * 0.01)::DECIMAL(12,2);
CREATE MACRO day_of(i) AS {START_MS} + even(i, 1, 1000) * {DAY_MS};
CREATE MACRO word(i, salt) AS pick(i, salt, ['fragile', 'urgent', 'pallet', 'gate', 'return', 'morning',
    'cold', 'signed', 'rear', 'damaged', 'call', 'driver', 'stairs', 'label', 'dock', 'late', 'gift',
    'bulk']);
CREATE MACRO remark(i, salt) AS concat_ws(' ', word(i, salt), word(i, salt + 1), word(i, salt + 2), word(i,
    salt + 3));
"""


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    columns: dict[str, tuple[str, str]]  # A type, and the SQL that gives row i its value.
    key: str = "id"

    @property
    def declaration(self) -> str:
        columns = ", ".join(f"{name}: {kind}" for name, (kind, _) in self.columns.items())
        return f"+{self.name}({columns})\n.key {self.name}({self.key})"

    @property
    def create_sql(self) -> str:
        columns = ", ".join(f"{name} {SQL_TYPES[kind]}" for name, (kind, _) in self.columns.items())
        return f"CREATE TABLE {self.name} ({columns})"

    @property
    def rows_sql(self) -> str:
        values = ", ".join(f"{value} AS {name}" for name, (_, value) in self.columns.items())
        return f"SELECT {values} FROM range({self.rows}) numbers(i)"


def tables(sales: int) -> list[Table]:
    orders, buyers, products, vendors = sales // 4, sales // 40, sales // 30, max(40, sales // 600)
    product = f"skewed(i, 2, {products})"
    number = ("int", "i")
    return [
        Table(
            "zone",
            5,
            {"id": number, "name": ("string", "['north', 'south', 'east', 'west', 'isles'][i + 1]")},
        ),
        Table("country", 25, {"id": number, "name": ("string", "'country ' || i"), "zone": ("int", "i % 5")}),
        Table(
            "vendor",
            vendors,
            {
                "id": number,
                "name": ("string", "'vendor ' || i"),
                "country": ("int", "even(i, 1, 25)"),
                "phone": ("string", "'tel ' || even(i, 2, 1000000000)"),
                "balance": ("decimal", "money(i, 3, 1000000)"),
                "note": ("string", "remark(i, 4)"),
            },
        ),
        Table(
            "buyer",
            buyers,
            {
                "id": number,
                "name": ("string", "'buyer ' || i"),
                "street": ("string", "word(i, 9) || ' road ' || even(i, 10, 500)"),
                "country": ("int", "skewed(i, 1, 25)"),
                "phone": ("string", "'tel ' || even(i, 2, 1000000000)"),
                "balance": ("decimal", "money(i, 3, 1000000)"),
                "trade": ("string", "favour(i, 8, ['cafe', 'hotel', 'school', 'shop', 'clinic'])"),
                "note": ("string", "remark(i, 4)"),
            },
        ),
        Table(
            "product",
            products,
            {
                "id": number,
                "name": ("string", "word(i, 1) || ' ' || word(i, 2) || ' ' || i"),
                "brand": ("string", "'brand ' || skewed(i, 3, 30)"),
                "kind": ("string", "pick(i, 4, ['dry', 'fresh', 'frozen']) || ' ' || word(i, 5)"),
                "size": ("int", "1 + even(i, 6, 50)"),
                "pack": ("string", "pick(i, 7, ['box', 'bag', 'can', 'jar', 'crate', 'tray'])"),
                "list": ("decimal", "money(i, 8, 200000)"),
                "note": ("string", "remark(i, 9)"),
            },
        ),
        Table(
            "offer",
            products * 4,
            {
                "product": ("int", "i // 4"),
                "vendor": ("int", f"(i // 4 + i % 4 * 7) % {vendors}"),
                "stock": ("int", "even(i, 1, 10000)"),
                "cost": ("decimal", "money(i, 2, 100000)"),
                "note": ("string", "remark(i, 3)"),
            },
            key="product, vendor",
        ),
        Table(
            "purchase",
            orders,
            {
                "id": number,
                "buyer": ("int", f"skewed(i, 2, {buyers})"),
                "state": ("string", "favour(i, 3, ['closed', 'open', 'held'])"),
                "total": ("decimal", "money(i, 4, 50000000)"),
                "placed": ("timestamp", "day_of(i)"),
                "urgency": ("string", "pick(i, 5, ['low', 'usual', 'high', 'rush'])"),
                "clerk": ("string", "'clerk ' || skewed(i, 6, 1000)"),
                "note": ("string", "remark(i, 7)"),
            },
        ),
        Table(
            "sale",
            sales,
            {
                "purchase": ("int", "i // 4"),
                "line": ("int", "i % 4"),
                "product": ("int", product),
                "vendor": ("int", f"({product} + even(i, 3, 4) * 7) % {vendors}"),
                "units": ("int", "1 + even(i, 4, 50)"),
                "price": ("decimal", "money(i, 5, 10000000)"),
                "rebate": ("decimal", "money(i, 6, 11)"),
                "duty": ("decimal", "money(i, 7, 9)"),
                "outcome": ("string", "favour(i, 8, ['kept', 'returned', 'lost'])"),
                "paid": ("string", "pick(i, 9, ['card', 'invoice'])"),
                "sent": ("timestamp", f"day_of(i // 4) + even(i, 10, 60) * {DAY_MS}"),
                "due": ("timestamp", f"day_of(i // 4) + (20 + even(i, 11, 60)) * {DAY_MS}"),
                "arrived": ("timestamp", f"day_of(i // 4) + (even(i, 10, 60) + even(i, 12, 30)) * {DAY_MS}"),
                "handover": ("string", "pick(i, 13, ['in person', 'at the dock', 'locker', 'none'])"),
                "carrier": (
                    "string",
                    "favour(i, 14, ['van', 'rail', 'air', 'post', 'ship', 'bike', 'barge'])",
                ),
                "note": ("string", "remark(i, 15)"),
            },
            key="purchase, line",
        ),
    ]
