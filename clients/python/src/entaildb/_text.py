"""Writes programs, and reads the little that the client must know of one that a user wrote."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from entaildb._uses import Uses, Wider
from entaildb._values import Value, encode, encode_items, literal
from entaildb.errors import CompileError

_OPAQUE = re.compile(r'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|/\*|^[ \t]*%[^\n]*', re.MULTILINE)
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"?')
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_PARAMETER = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
_LIST_PARAMETER = re.compile(r"\bin\s*\$([A-Za-z_]\w*)", re.ASCII)
_WRITE = re.compile(
    r"^\s*(?:[+-]|insert\s|\.(?!(?:why|why_not|debug|status|subscribe|unsubscribe)\b"
    r"|(?:kg|rel|rule|index|key|expire|user|apikey|issuer)(?:\s+list)?\s*\Z|rule\s+def\s))",
    re.MULTILINE | re.IGNORECASE,
)
_TRIAL = re.compile(r"^\s*\.whatif\s", re.MULTILINE | re.IGNORECASE)
_SWITCH = re.compile(r"^\s*\.kg\s+(?:use|create)\b", re.MULTILINE | re.IGNORECASE)
_UNSIGNED = re.compile(r"(?!(?:insert|type)\s+\w|require\b(?!\())[a-z]")
_SESSION_QUERY = re.compile(r"^\s*(?:\?|\.whatif\s)", re.MULTILINE | re.IGNORECASE)


class Writer:
    """Gathers the values of one program. With `inline` they become literals, for a file."""

    def __init__(self, wider: Wider | None = None, *, inline: bool = False) -> None:
        self.params: dict[str, Value | list[Value]] = {}
        self.uses = Uses()
        self.wider = wider or {}
        self._inline = inline

    def value(self, value: object, name: str | None = None) -> str:
        return literal(encode(value)) if self._inline else self._parameter(encode(value), name)

    def items(self, items: object, name: str | None = None) -> str:
        """The list after an `in`."""
        values = encode_items(items)
        return f"({', '.join(map(literal, values))})" if self._inline else self._parameter(values, name)

    def _parameter(self, value: Value | list[Value], name: str | None) -> str:
        number = len(self.params)
        while name is None or name in self.params:
            name, number = f"_{number}", number + 1
        self.params[name] = value
        return f"${name}"

    def given(self, text: str, params: Mapping[str, object]) -> dict[str, str]:
        """Takes in the parameters of a user's text, and gives what stands for each."""
        lists = set(_LIST_PARAMETER.findall(code_of(text))) if _LIST_PARAMETER.search(text) else set()
        return {
            name: (self.items if name in lists else self.value)(each, name) for name, each in params.items()
        }

    def raw(self, text: str, params: Mapping[str, object]) -> str:
        """Takes in a user's text, and renames those of its parameters whose names are taken."""
        text = textwrap.dedent(text).strip()
        places = list(_PARAMETER.finditer(code_of(text)))
        if unmatched := {place[1] for place in places} ^ params.keys():
            name = min(unmatched)
            fault = "was given but is not used" if name in params else "is used but was not given"
            raise CompileError(f"Parameter ${name} {fault}")
        written = self.given(text, params)
        parts, end = [], 0
        for place in places:
            parts += [text[end : place.start()], written[place[1]]]
            end = place.end()
        return "".join(parts) + text[end:]


def code_of(program: str) -> str:
    """The program with spaces for its strings and comments, so that all else keeps its place."""
    parts, end = [], 0
    for start, past in _strings_and_comments(program):
        parts += [program[end:start], re.sub(r"[^\n]", " ", program[start:past])]
        end = past
    return "".join(parts) + program[end:]


def _strings_and_comments(program: str) -> Iterator[tuple[int, int]]:
    end, depth = 0, 0
    while found := _OPAQUE.search(program, end):
        code = program[end : found.start()]
        depth = max(0, depth + _opened(code))
        if depth > 0 and found[0].lstrip().startswith("%"):  # In brackets it is the operator.
            end = program.index("%", found.start()) + 1
            continue
        end = _end_of_comment(program, found.start()) if found[0] == "/*" else found.end()
        yield found.start(), end


def _end_of_comment(program: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(program, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return len(program)


def one_line(statement: str) -> str:
    """The statement with no comment and no break, for text that is not trusted.

    However the server reads the result, it holds nothing that could start another statement, or end a comment
    that the text before it left open.
    """
    parts, end = [], 0
    for start, past in _strings_and_comments(statement):
        string = _CONTROL.sub(lambda each: f"\\u{ord(each[0]):04x}", statement[start:past])
        parts += [_CONTROL.sub(" ", statement[end:start]), string if string.startswith('"') else " "]
        end = past
    return ("".join(parts) + _CONTROL.sub(" ", statement[end:])).replace("*/", "*\\u002f").strip()


def parameter_names(program: str) -> set[str]:
    return set(_PARAMETER.findall(code_of(program)))


def with_limit(program: str, count: int) -> str:
    """Limits the query that ends the program, unless it has a limit of its own."""
    # The last line may end in a comment, and an indented one continues it.
    return program if has_limit(program) else f"{textwrap.dedent(program).strip()}\n  , limit({count})"


def statements_of(program: str) -> list[str]:
    """Each on one line, with no comments. An indent, an open bracket, a comma or an arrow joins lines."""
    parts, end = [], 0
    for start, past in _strings_and_comments(program):
        # A block comment joins the lines that it spans, and takes no place in an indent.
        parts += [program[end:start], program[start:past] if program[start] == '"' else "\0"]
        end = past
    code = ("".join(parts) + program[end:]).removeprefix("\ufeff")
    lines = [
        (len(line) - len(line.lstrip()), text)
        for line in re.split(r"[\r\n]", code)
        if (text := line.replace("\0", " ").strip())
    ]
    statements: list[list[str]] = []
    margin, depth = min((indent for indent, _ in lines), default=0), 0
    for indent, text in lines:
        if not statements or not (depth or indent > margin or statements[-1][-1].endswith((",", "<-"))):
            statements.append([])
        statements[-1].append(text)
        depth = max(0, depth + _opened(_STRING.sub("", text)))
    return [" ".join(statement) for statement in statements]


def _opened(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def split_at_commas(code: str, *, and_at_or: bool = False) -> list[str]:
    """Those that stand outside all brackets."""
    parts, depth = [""], 0
    for piece in re.split(r"(,|\sor\s)" if and_at_or else "(,)", code):
        depth += _opened(piece)
        if depth <= 0 and piece.strip() in (",", "or"):
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def closing_bracket(code: str, start: int) -> int:
    """The place of the one that closes the bracket at `start`, or the end."""
    depth = 0
    for bracket in re.finditer(r"[][(){}]", code[start:]):
        depth += _opened(bracket[0])
        if depth == 0:
            return start + bracket.start()
    return len(code)


def check_signed(changes: str) -> None:
    """A transaction would take a fact or a rule with no sign as session data, store nothing, and succeed."""
    for number, statement in enumerate(statements_of(changes), 1):
        if _UNSIGNED.match(statement):
            name = re.split(r"\W", statement)[0]
            raise CompileError(
                f"Statement {number}, for '{name}', has no sign, so it would not be stored. "
                "Write + before it to add it, or - to delete it."
            )


def session_effect(program: str) -> bool | None:
    """True if it leaves a fact or a rule in its session, and False if it clears them all."""
    if not re.search(r"^\s*(?:[a-z/]|\.session)", program, re.MULTILINE | re.IGNORECASE):
        return None
    statements = statements_of(program)
    if any(statement.lower().split() == [".session", "clear"] for statement in statements):
        return False
    return True if len(statements) == 1 and _UNSIGNED.match(statements[0]) else None


def reads_session(program: str) -> bool:
    return bool(_SESSION_QUERY.search(code_of(program)))


def may_write(program: str) -> bool:
    """In doubt, it may."""
    code = code_of(program)
    return bool(_WRITE.search(code)) and not _TRIAL.search(code)


def switches_graph(program: str) -> bool:
    return bool(_SWITCH.search(code_of(program)))


def has_limit(program: str) -> bool:
    return bool(re.search(r"\blimit\s*\(", code_of(program)))


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its mark, with any ends of lines."""
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CompileError(f"{path}, line {line}: this is not {error.encoding} text") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
