"""The prompt, through a pseudo-terminal and an emulator of its screen."""

import re
import signal
from contextlib import ExitStack

import pytest
from commandline import SLOW_QUERY, SLOW_RULES, Terminal, environment, is_busy
from gates import CATCH_UP, FALL_BEHIND, LAGGARD, LAGGARD_RULES, load_gates

from kit import ROOT, wait_until

UP, LEFT = "\x1b[A", "\x1b[D"


@pytest.fixture
def open_shell(tmp_path):
    with ExitStack() as cleanup:

        def start(*arguments, server=None, columns=80, **variables):
            env = environment(server, **{"TERM": "xterm", "LC_ALL": "C"} | variables)
            terminal = Terminal("shell", *arguments, cwd=tmp_path, env=env, columns=columns)
            cleanup.callback(terminal.close)
            terminal.shows(">")
            return terminal

        yield start


def test_the_manual_s_session_is_what_the_screen_shows(open_shell):
    session = re.search(r"```text\n(default> .*?)\n```", (ROOT / "docs/cli.md").read_text(), re.S)[1]
    shell = open_shell(columns=100)
    assert "Working in memory" in shell.text
    for line in re.findall(r"^[\w*. ]+> (.*)$", session, re.M):
        shell.enter(line)
    shell.shows(re.sub(r"\d+\.\d ms", "T", session) + "\ndefault>")


def test_wide_text_is_edited_and_aligned(open_shell):
    shell = open_shell()
    shell.enter('+city[("東京x", 14), ("Köln", 1)]' + LEFT * 20 + "\x7f")
    assert shell.enter("?city(Name:asc, Millions)").split("\n") == [
        " Name │ Millions",
        "──────┼──────────",
        " Köln │        1",
        " 東京 │       14",
        "(2 rows, T)",
    ]


def test_a_statement_goes_on_while_it_is_unfinished_or_pasted_with_indents(open_shell):
    shell = open_shell()
    for line in ["+e[(1, 2),", "(2, 3)", "]", "+p(X, Y) <-"]:
        shell.enter(line)
    assert shell.text.endswith("    ...>")
    assert shell.enter("e(X, Y)").startswith("Rule 'p' registered.")
    shell.type("+p(X, Z)\r\t<- p(X, Y),\r\r\te(Y, Z)\r?p(1, Z)\r")
    shell.shows("(2 rows, T)\ndefault>")
    shell.enter("?p(1,")
    assert "error: " in shell.enter("")


def test_a_long_line_that_is_pasted_while_a_statement_runs_is_whole(open_shell):
    shell = open_shell(columns=200)
    shell.enter(SLOW_RULES)
    shell.type("?n(A), n(B), n(C), n(D), n(E), n(F), A + B + C + D + E + F < 0\r")
    shell.until(lambda text: "< 0" in text)
    shell.type(f'+text("{"x" * 6000}")\r+size(N) <- text(T), N = len(T)\r?size(N)\r')
    shell.shows(" 6000\n(1 row, T)\ndefault>")


def test_an_error_has_a_caret_and_a_session_rule_shows_its_rows(open_shell):
    shell = open_shell()
    shell.enter('+a[("語", 1), ("b", 2)]')
    assert shell.enter('?a("語", N), N == 1').split("\n") == [
        "error: Equality is written '=', not '==' (line 1, column 15)",
        '?a("語", N), N == 1',
        "               ^",
    ]
    assert shell.enter("big(K) <- a(K, N), N > 1").endswith(" K\n───\n b\n(1 row, T)")
    assert "Did you mean .watch?" in shell.enter(".wacth ?a(K, N)")
    assert ".begin" in shell.enter(".whatif ?a(K, N)")


def test_completion(open_shell, tmp_path):
    (tmp_path / "my rules").mkdir()
    (tmp_path / "my rules/first.iql").write_text('+stock(1)\n+nope("\n+stored(X) <- stock(X)\n')
    shell = open_shell()

    def completes(typed, line):
        shell.type("\x15" + typed)
        shell.until(lambda text: text.split("\n")[-1].endswith(typed))
        shell.type("\t")
        shell.shows(line)

    completes(".load my", "> .load my rules/")
    completes(".load my rules/", "> .load my rules/first.iql")
    shell.type("\r")
    shell.shows("Rule 'stored' registered.\n(T)\ndefault>")
    assert "my rules/first.iql:2:7: error: " in shell.text
    completes(".wa", "> .watch")
    completes(".rule de", "> .rule def")
    completes(".rule def stor", "> .rule def stored")
    completes(".kg use d", "> .kg use default")
    completes("?stoc", "> ?stock(")
    completes("?sto", "stock(   stored(\ndefault> ?sto")
    completes("?stock(X), Y = upp", "Y = upper(")
    completes("+n(count_d", "+n(count_distinct<")


def test_a_newcomer_imports_a_spreadsheet_and_watches_it_change(open_shell, tmp_path):
    (tmp_path / "my stock.csv").write_text("Item;Count\nbolt;3\nnut;40\n")
    (tmp_path / "later.csv").write_text("Item,Count\nbolt,3\nnut,4\n")
    (tmp_path / "bad.csv").write_text(
        "Item,Count\n" + "".join(f"pin,{n}\n" for n in range(100_000)) + "pin,many\n"
    )
    shell = open_shell(columns=120)
    assert "2 inserted" in shell.enter('.import stock "~/my stock.csv"')
    shell.enter("+low(Item) <- stock(Item, N), N < 5")
    shell.enter(".watch ?low(Item)")
    assert "line 100002" in shell.enter(".import stock bad.csv")
    assert "--kg does not apply" in shell.enter(".import stock later.csv --kg other")
    assert "name a file" in shell.enter(".import stock -")
    shell.type(".import stock lat")
    shell.shows("lat")
    shell.type("\t")
    shell.shows("later.csv")
    shell.type(" --replace\r")
    shell.shows('1 inserted, 1 deleted.\nlow + ("nut")\ndefault>')


def test_history_outlasts_the_shell_and_keeps_no_secret(open_shell, tmp_path):
    first = open_shell()
    for line in ["+a(1,", '"é")', ".user create ann a-long-secret-word viewer", ".limit 7"]:
        first.enter(line)
    saved = tmp_path / ".entail_history"
    assert "secret" not in saved.read_text()
    assert saved.stat().st_mode & 0o777 == 0o600
    second = open_shell()
    second.type(UP)
    second.shows("> .limit 7")
    second.type(UP + "\r")
    second.shows("Inserted 1 fact(s) into 'a'.\n(T)\ndefault>")
    assert " 1 │ é" in second.enter("?a(X, Y)")


def test_ctrl_c_cancels_the_query_and_the_line_but_not_the_shell(open_shell, server):
    admin = server.connect()
    admin.execute(SLOW_RULES)
    shell = open_shell(server=server, columns=200)
    shell.enter("mine(1)")
    shell.type(SLOW_QUERY + "\r")
    wait_until(lambda: is_busy(admin), "the query")
    shell.type("\x03")
    shell.until(lambda text: re.search(r"error: .*cancelled.*\ndefault>$", text, re.I))
    shell.enter("+never(1,")
    shell.type("2\x03")
    shell.shows("^C\ndefault>")
    assert shell.enter("?mine(X)").endswith("(1 row, T)")


def test_deltas_appear_above_the_line_that_is_being_typed(open_shell, server):
    writer = server.connect()
    writer.execute('+stock("nut", 1)')
    shell = open_shell(server=server, columns=40)
    assert " nut  │ 1" in shell.enter(".watch ?stock(Item, N), N < 5")
    line = '?stock(Item, N), Item != "a name that is long enough to wrap"'
    shell.type(line)
    shell.shows('wrap"')
    before = shell.text.split("\n")
    writer.execute('-stock("nut", 1)\n+stock("bolt", 3)')
    shell.shows("\n".join([before[-3], 'stock - ("nut", 1)', 'stock + ("bolt", 3)', *before[-2:]]))
    shell.type("\x03")
    shell.shows("^C\ndefault>")
    shell.type("\x03")
    shell.shows("Stopped watching stock.\ndefault>")
    assert "stock +" not in shell.enter('+stock("pin", 2)')


def test_a_watch_shows_what_changed_while_the_server_was_away(open_shell, server):
    server.connect().execute("+n[(1), (2)]")
    shell = open_shell(server=server)
    shell.enter(".watch ?n(X)")
    server.args = ["--port", str(server.port)]
    shell.process.send_signal(signal.SIGSTOP)
    server.restart()
    server.connect().execute("-n(1)\n+n(3)")
    shell.process.send_signal(signal.SIGCONT)
    shell.shows("n - (1)\nn + (3)\ndefault>")
    assert "the connection was lost" in shell.text


def test_a_watch_says_when_it_is_stale_and_timings_can_be_full(open_shell, server):
    client = server.connect()
    load_gates(client)
    client.execute(LAGGARD_RULES)
    shell = open_shell(server=server, columns=200)
    shell.enter(".timing full")
    assert re.search("server .* queued .* rule laggard", shell.enter(LAGGARD))
    shell.enter(f".watch {LAGGARD}")
    client.execute(FALL_BEHIND)
    shell.shows("are stale: the server is over a second behind.\ndefault>")
    client.execute(CATCH_UP)
    shell.shows("have caught up.\ndefault>")


def test_a_statement_is_not_sent_without_the_session_s_facts_that_it_may_need(open_shell, server):
    server.connect().execute("+n[(1), (2)]")
    shell = open_shell(server=server)
    shell.enter("keep(1)")
    server.args = ["--port", str(server.port)]
    server.restart()
    shell.until(lambda text: "lost" in text or "shutting down" in text)
    assert "was not sent" in shell.enter("?n(X), !keep(X)")
    shell.enter("keep(1)")
    assert "(1 row" in shell.enter("?n(X), !keep(X)")


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_stored_text_sends_no_escape_code(open_shell, variables):
    shell = open_shell(**variables)
    shell.enter(r'+t("\u001b]0;title\u0007 \u009b2J \u202e")')
    shell.enter("+u(X) <- t(X), X != " + r'"\u001b]0;rule\u0007"')
    for line in [".watch ?u(X)", r'+t("\u001b]0;delta\u0007")', ".why ?u(X)", ".rule def u", ".catalog"]:
        shell.enter(line)
    for form in ["json", "jsonl", "csv", "tsv"]:
        for line in [f".format {form}", "?t(X)", rf'+t("\u009b{form}\u001b]")']:
            shell.enter(line)
    assert r"\u001b]0;title\u0007 \u009b2J \u202e" in shell.text
    assert not re.search("\x1b]|\x07|\x9b|\u202e", shell.raw.decode())
    assert bool(re.search(rb"\x1b\[\d+m", shell.raw)) == (not variables)


def test_long_answers_are_cut_and_a_script_can_come_first(open_shell, tmp_path):
    (tmp_path / "start.iql").write_text(f"+n{[(i, 'x' * 90) for i in range(60)]}".replace("'", '"'))
    shell = open_shell("--script", "start.iql", "--repl", columns=50)
    lines = shell.enter("?n(I, Text)").split("\n")
    assert lines[-1] == "(50 of 60 rows, T; .limit 0 shows all)"
    assert len(lines) == 53 and all(line.endswith("x…") for line in lines[2:-1])
    shell.enter(".limit 0")
    shell.enter(".timing off")
    assert shell.enter("?n(I, Text)").endswith("(60 rows)")
    shell.enter(".kg create other")
    assert shell.text.endswith("other>")
    assert ".watch ?<query>" in shell.enter("help")
