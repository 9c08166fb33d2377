"""All that the client raises. Branch on the class and on `code`, never on the text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from entaildb._results import Result, Row


class EntailWarning(UserWarning):
    """A likely mistake that the server found in a program."""


@dataclass(frozen=True)
class ParseFailure:
    line: int
    column: int
    statement_index: int
    message: str


@dataclass(frozen=True)
class StatementFailure:
    index: int
    code: str
    message: str


class EntailError(Exception):
    """`code` is the server's, if it gave one. `program` is the text that was sent, without its values."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.program: str | None = None


class CompileError(EntailError, ValueError):
    """The call cannot be put into a request. Nothing was applied."""


class DecodeError(EntailError):
    """A row of the answer does not fit the class that it was to be read into."""


class MigrationError(EntailError):
    """The migrations cannot be written or run as they stand."""


class ConnectionFailedError(EntailError):
    """No server could be reached, or the client is closed. Nothing was sent.

    `code` is `unavailable` if a server was there, and turned the connection away for now.
    """


class AuthenticationError(EntailError):
    """The login was refused: for its credential, or for its graph (`not_found`, `access_denied`)."""


class ConnectionLostError(EntailError):
    """The socket closed before the reply came. `code` is that of the server's notice, if it sent one.

    With the code `session_lost`, it closed earlier, and took session facts or rules that a query may need.
    """

    may_have_committed = False


class ProtocolError(EntailError):
    """The server's frames are broken, so the socket was dropped."""

    may_have_committed = False


class QueryError(EntailError):
    """The request failed. In a large write, `row` is the row at fault, counted from 1 in its relation."""

    validation_errors: Sequence[ParseFailure] = ()
    row: int | None = None


class StatementFailedError(QueryError):
    """Statements of a longer program failed. `code` is that of the first."""

    errors: Sequence[StatementFailure]
    result: Result[Row]


class DeadlineExceededError(QueryError):
    """The time ran out, and nothing was applied."""


class CancelledError(QueryError):
    """The server stopped the request, and nothing was applied."""


class PreconditionFailedError(QueryError):
    """A guard or `expect_revision` did not hold, and nothing was applied."""


class OutcomeUnknownError(QueryError):
    """The write may have been applied. Read before you try again."""


class RateLimitedError(QueryError):
    """The request was refused twice for the connection's rate."""


class TruncatedError(QueryError):
    """The server's `max_result_rows` cut the answer. A program's writes stand: see `result.revision`."""

    result: Result[Row]
