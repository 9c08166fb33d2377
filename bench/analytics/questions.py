"""Each question in IQL, with the rules that it needs, and in SQL."""

from dataclasses import dataclass

from analytics.tables import DAY_MS, START_MS


@dataclass(frozen=True)
class Question:
    name: str
    rules: str
    query: str
    sql: str


def day(number: int) -> int:
    return START_MS + number * DAY_MS


QUESTIONS = [
    Question(
        "totals by outcome",
        "",
        f"""?(O, Paid, sum<U>, sum<P>, sum<P * (1 - R)>, sum<P * (1 - R) * (1 + D)>, avg<U>, count<_>) <-
            sale{{outcome: O, paid: Paid, units: U, price: P, rebate: R, duty: D, sent: S}},
            S <= {day(990)}""",
        f"""SELECT outcome, paid, sum(units), sum(price), sum(price * (1 - rebate)),
            sum(price * (1 - rebate) * (1 + duty)), avg(units), count(*) FROM sale WHERE sent <= {day(990)}
            GROUP BY ALL""",
    ),
    Question(
        "rebates in a band",
        "",
        f"""?(sum<P * R>) <- sale{{price: P, rebate: R, units: U, sent: S}}, S >= {day(366)}, S < {day(731)},
            R >= 0.05, R <= 0.07, U < 24""",
        f"""SELECT sum(price * rebate) FROM sale WHERE sent >= {day(366)} AND sent < {day(731)}
            AND rebate BETWEEN 0.05 AND 0.07 AND units < 24""",
    ),
    Question(
        "one rare kind of sale",
        "",
        """?(Id, L, P) <- sale{purchase: Id, line: L, price: P, carrier: "barge", outcome: "lost",
            units: 50}""",
        "SELECT purchase, line, price FROM sale WHERE carrier = 'barge' AND outcome = 'lost' AND units = 50",
    ),
    Question(
        "words in notes",
        "",
        """?(C, count<_>) <- sale{carrier: C, note: N}, contains(N, "damaged gift") = true""",
        "SELECT carrier, count(*) FROM sale WHERE contains(note, 'damaged gift') GROUP BY ALL",
    ),
    Question(
        "the dearest sales",
        "",
        "?(Id, L, P * U:desc) <- sale{purchase: Id, line: L, price: P, units: U}, limit(10)",
        "SELECT purchase, line, price * units FROM sale ORDER BY 3 DESC, 1, 2 LIMIT 10",
    ),
    Question(
        "unsent purchases of a trade",
        "",
        f"""?(Id, sum<P * (1 - R)>:desc) <- buyer{{id: B, trade: "school"}},
            purchase{{id: Id, buyer: B, placed: At}},
            At < {day(440)}, sale{{purchase: Id, price: P, rebate: R, sent: S}}, S > {day(440)}, limit(10)""",
        f"""SELECT p.id, sum(price * (1 - rebate)) FROM buyer b JOIN purchase p ON p.buyer = b.id
            JOIN sale s ON s.purchase = p.id WHERE trade = 'school' AND placed < {day(440)}
            AND sent > {day(440)}
            GROUP BY ALL ORDER BY 2 DESC, 1 LIMIT 10""",
    ),
    Question(
        "purchases with a late line",
        "+late(Id) <- sale{purchase: Id, due: D, arrived: A}, D < A",
        f"""?(U, count<Id>) <- purchase{{id: Id, urgency: U, placed: At}}, At >= {day(180)}, At < {day(270)},
            late(Id)""",
        f"""SELECT urgency, count(*) FROM purchase p WHERE placed >= {day(180)} AND placed < {day(270)}
            AND EXISTS (FROM sale WHERE purchase = p.id AND due < arrived) GROUP BY ALL""",
    ),
    Question(
        "trade within a country",
        "",
        f"""?(Name, sum<P * (1 - R)>) <- zone{{id: Z, name: "east"}}, country{{id: C, name: Name, zone: Z}},
            buyer{{id: B, country: C}}, purchase{{id: Id, buyer: B, placed: At}}, At >= {day(0)},
            At < {day(366)},
            sale{{purchase: Id, vendor: V, price: P, rebate: R}}, vendor{{id: V, country: C}}""",
        f"""SELECT c.name, sum(price * (1 - rebate)) FROM zone z JOIN country c ON c.zone = z.id
            JOIN buyer b ON b.country = c.id JOIN purchase p ON p.buyer = b.id
            JOIN sale s ON s.purchase = p.id
            JOIN vendor v ON v.id = s.vendor AND v.country = c.id
            WHERE z.name = 'east' AND placed >= {day(0)} AND placed < {day(366)} GROUP BY ALL""",
    ),
    Question(
        "trade between two zones",
        "",
        """?(From, To, sum<P>) <- sale{purchase: Id, vendor: V, price: P}, vendor{id: V, country: VC},
            country{id: VC, name: From, zone: 0}, purchase{id: Id, buyer: B}, buyer{id: B, country: BC},
            country{id: BC, name: To, zone: 1}""",
        """SELECT f.name, t.name, sum(price) FROM sale s JOIN vendor v ON v.id = s.vendor
            JOIN country f ON f.id = v.country JOIN purchase p ON p.id = s.purchase
            JOIN buyer b ON b.id = p.buyer
            JOIN country t ON t.id = b.country WHERE f.zone = 0 AND t.zone = 1 GROUP BY ALL""",
    ),
    Question(
        "a country's share, over eight tables",
        "",
        f"""?(date_part("year", At), sum<if(From = "country 3", P, 0)>, sum<P>) <- product{{id: X,
            kind: "fresh cold"}},
            sale{{purchase: Id, product: X, vendor: V, price: P}}, vendor{{id: V, country: VC}},
            country{{id: VC, name: From}}, purchase{{id: Id, buyer: B, placed: At}}, At < {day(731)},
            buyer{{id: B, country: BC}}, country{{id: BC, zone: Z}}, zone{{id: Z, name: "north"}}""",
        f"""SELECT year(epoch_ms(placed)), sum(if(f.name = 'country 3', price, 0)), sum(price) FROM product x
            JOIN sale s ON s.product = x.id JOIN vendor v ON v.id = s.vendor
            JOIN country f ON f.id = v.country
            JOIN purchase p ON p.id = s.purchase JOIN buyer b ON b.id = p.buyer
            JOIN country t ON t.id = b.country
            JOIN zone z ON z.id = t.zone WHERE kind = 'fresh cold' AND placed < {day(731)}
            AND z.name = 'north'
            GROUP BY ALL""",
    ),
    Question(
        "margins of some products",
        "",
        """?(Name, date_part("year", At), sum<P * (1 - R) - Cost * U>) <- product{id: X, name: XN},
            contains(XN, "gift") = true, sale{purchase: Id, product: X, vendor: V, price: P, rebate: R,
            units: U},
            offer{product: X, vendor: V, cost: Cost}, vendor{id: V, country: C}, country{id: C, name: Name},
            purchase{id: Id, placed: At}""",
        """SELECT c.name, year(epoch_ms(placed)), sum(price * (1 - rebate) - cost * units) FROM product x
            JOIN sale s ON s.product = x.id JOIN offer o ON o.product = x.id AND o.vendor = s.vendor
            JOIN vendor v ON v.id = s.vendor JOIN country c ON c.id = v.country
            JOIN purchase p ON p.id = s.purchase
            WHERE contains(x.name, 'gift') GROUP BY ALL""",
    ),
    Question(
        "buyers who return most",
        "",
        f"""?(B, Name, sum<P>:desc) <- purchase{{id: Id, buyer: B, placed: At}}, At >= {day(270)},
            At < {day(366)},
            sale{{purchase: Id, outcome: "returned", price: P}}, buyer{{id: B, name: Name}}, limit(20)""",
        f"""SELECT b.id, b.name, sum(price) FROM purchase p JOIN sale s ON s.purchase = p.id
            JOIN buyer b ON b.id = p.buyer WHERE placed >= {day(270)} AND placed < {day(366)}
            AND outcome = 'returned'
            GROUP BY ALL ORDER BY 3 DESC, 1 LIMIT 20""",
    ),
    Question(
        "the cheapest offers",
        """+local_offer(X, V, Cost) <- offer{product: X, vendor: V, cost: Cost}, vendor{id: V, country: C},
            country{id: C, zone: 3}
        +least_cost(X, min<Cost>) <- local_offer(X, _, Cost)""",
        """?(X, Name, Cost) <- product{id: X, size: 15, pack: "jar"}, least_cost(X, Cost),
            local_offer(X, V, Cost),
            vendor{id: V, name: Name}""",
        """WITH near AS (SELECT product, v.name, cost FROM offer JOIN vendor v ON v.id = vendor
            JOIN country c ON c.id = v.country WHERE zone = 3)
            SELECT x.id, n.name, cost FROM product x JOIN near n ON n.product = x.id WHERE size = 15
            AND pack = 'jar'
            AND cost = (SELECT min(cost) FROM near WHERE product = x.id)""",
    ),
    Question(
        "stock that is worth most",
        """+worth(X, sum<Cost * S>) <- offer{product: X, vendor: V, cost: Cost, stock: S},
            vendor{id: V, country: 7}
        +mean_worth(avg<W>) <- worth(_, W)""",
        "?(X, W) <- worth(X, W), mean_worth(Mean), W > Mean * 3",
        """WITH worth AS (SELECT product, sum(cost * stock) w FROM offer JOIN vendor v ON v.id = vendor
            WHERE country = 7 GROUP BY ALL) SELECT * FROM worth WHERE w > 3 * (SELECT avg(w) FROM worth)""",
    ),
    Question(
        "late carriers",
        "",
        f"""?(C, U, count<_>) <- sale{{purchase: Id, carrier: C, sent: S, due: D, arrived: A}},
            C in ("post", "ship"),
            D < A, S < D, A >= {day(366)}, A < {day(731)}, purchase{{id: Id, urgency: U}}""",
        f"""SELECT carrier, urgency, count(*) FROM sale s JOIN purchase p ON p.id = s.purchase
            WHERE carrier IN ('post', 'ship') AND due < arrived AND sent < due AND arrived >= {day(366)}
            AND arrived < {day(731)} GROUP BY ALL""",
    ),
    Question(
        "buyers by their number of purchases",
        """+plain(Id, B) <- purchase{id: Id, buyer: B, note: N}, contains(N, "urgent call") = false
        +bought(B, count<Id>) <- buyer{id: B}, optional plain(Id, B)""",
        "?(N, count<B>) <- bought(B, N)",
        """SELECT n, count(*) FROM (SELECT b.id, count(p.id) n FROM buyer b LEFT JOIN purchase p
            ON p.buyer = b.id AND NOT contains(p.note, 'urgent call') GROUP BY ALL) GROUP BY ALL""",
    ),
    Question(
        "the best vendor of a quarter",
        f"""+earned(V, sum<P * (1 - R)>) <- sale{{vendor: V, price: P, rebate: R, sent: S}}, S >= {day(731)},
            S < {day(821)}
        +most_earned(max<E>) <- earned(_, E)""",
        "?(Name, E) <- most_earned(E), earned(V, E), vendor{id: V, name: Name}",
        f"""WITH earned AS (SELECT vendor, sum(price * (1 - rebate)) e FROM sale WHERE sent >= {day(731)}
            AND sent < {day(821)} GROUP BY ALL)
            SELECT name, e FROM earned JOIN vendor v ON v.id = earned.vendor WHERE e = (SELECT max(e)
            FROM earned)""",
    ),
    Question(
        "vendors for each brand",
        """+careless(V) <- vendor{id: V, note: N}, contains(N, "damaged") = true""",
        """?(Brand, Pack, count_distinct<V>) <- product{id: X, brand: Brand, pack: Pack, size: S},
            S in (3, 9, 14, 19, 23, 36, 45, 49), Brand != "brand 0", offer{product: X, vendor: V},
            !careless(V)""",
        """SELECT brand, pack, count(DISTINCT vendor) FROM product x JOIN offer o ON o.product = x.id
            WHERE size IN (3, 9, 14, 19, 23, 36, 45, 49) AND brand <> 'brand 0'
            AND vendor NOT IN (SELECT id FROM vendor WHERE contains(note, 'damaged')) GROUP BY ALL""",
    ),
    Question(
        "sales below their product's mean",
        "+mean_units(X, avg<U>) <- sale{product: X, units: U}",
        """?(sum<P>) <- product{id: X, brand: "brand 20", pack: "can"}, sale{product: X, units: U, price: P},
            mean_units(X, Mean), U * 5 < Mean""",
        """SELECT sum(price) FROM product x JOIN sale s ON s.product = x.id WHERE brand = 'brand 20'
            AND pack = 'can'
            AND units * 5 < (SELECT avg(units) FROM sale WHERE product = x.id)""",
    ),
    Question(
        "very large purchases",
        "+units_in(Id, sum<U>) <- sale{purchase: Id, units: U}",
        """?(Name, Id, T:desc, U) <- units_in(Id, U), U > 190, purchase{id: Id, buyer: B, total: T},
            buyer{id: B, name: Name}, limit(100)""",
        """SELECT b.name, p.id, total, u FROM (SELECT purchase, sum(units) u FROM sale GROUP BY ALL) s
            JOIN purchase p ON p.id = s.purchase JOIN buyer b ON b.id = p.buyer WHERE u > 190
            ORDER BY 3 DESC, 1, 2 LIMIT 100""",
    ),
    Question(
        "vendors who alone were late",
        """+late_line(Id, V) <- sale{purchase: Id, vendor: V, due: D, arrived: A}, D < A
        +late_with_others(Id, V) <- late_line(Id, V), late_line(Id, W), W != V""",
        """?(Name, count<Id>:desc) <- vendor{id: V, name: Name, country: 4}, late_line(Id, V),
            purchase{id: Id, state: "held"}, !late_with_others(Id, V), limit(20)""",
        """WITH late AS (SELECT DISTINCT purchase, vendor FROM sale WHERE due < arrived)
            SELECT v.name, count(*) FROM vendor v JOIN late l ON l.vendor = v.id
            JOIN purchase p ON p.id = l.purchase
            WHERE country = 4 AND state = 'held'
            AND NOT EXISTS (FROM late o WHERE o.purchase = l.purchase AND o.vendor <> l.vendor)
            GROUP BY ALL ORDER BY 2 DESC, 1 LIMIT 20""",
    ),
    Question(
        "rich buyers with no open purchase",
        "+mean_balance(avg<M>) <- buyer{balance: M}",
        """?(C, count<B>, sum<M>) <- buyer{id: B, country: C, balance: M}, mean_balance(Mean), M > Mean,
            !purchase{buyer: B, state: "open"}""",
        """SELECT country, count(*), sum(balance) FROM buyer b WHERE balance > (SELECT avg(balance)
            FROM buyer)
            AND NOT EXISTS (FROM purchase WHERE buyer = b.id AND state = 'open') GROUP BY ALL""",
    ),
]
