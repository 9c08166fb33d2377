"""How a vector store's documents lie in a graph."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.documents import Document

from entaildb._filters import check_filter
from entaildb._graph import Graph
from entaildb._load import BATCH_BYTES, size_of
from entaildb._relation import Relation, values_of
from entaildb._results import Hit
from entaildb._rules import Metric
from entaildb._schema import Vector
from entaildb._terms import Comparison, Condition, Variable, as_conditions
from entaildb._transaction import Conditions, Transaction
from entaildb._values import encode
from entaildb.errors import CompileError

_IDS_IN_A_REQUEST = 256
# Longer metadata is kept, but is not what anyone filters by.
_FIELD_CHARACTERS = 1024
_COMPARISONS = {"$eq": "=", "$ne": "!=", "$lt": "<", "$lte": "<=", "$gt": ">", "$gte": ">="}
_ID = Variable("id")


class Stored(Relation):
    id: str
    text: str
    metadata: str
    embedding: Vector

    def document(self) -> Document:
        return Document(id=self.id, page_content=self.text, metadata=json.loads(self.metadata))


class Documents:
    """`name` holds them, and `name_field` the plain values of their metadata, for filters and rules."""

    def __init__(self, name: str, metric: Metric) -> None:
        class Row(Stored, name=name, key="id"):
            pass

        class Field(Relation, name=f"{name}_field"):
            id: str
            name: str
            value: Any

        self._row: type[Stored] = Row
        self._field, self._metric = Field, metric
        self.relations: list[type[Relation]] = [Row, Field]

    async def put(self, graph: Graph, documents: Sequence[Document], vectors: Sequence[Vector]) -> None:
        """A document and its fields are always in one transaction."""
        latest = {
            document.id: self._rows_of(document, vector)
            for document, vector in zip(documents, vectors, strict=True)
        }
        for batch in _batches(list(latest.values())):
            transaction = Transaction().insert(row for row, _ in batch)
            for row, _ in batch:
                transaction.delete(self._field.match(id=row.id))
            await graph.commit(transaction.insert(field for _, fields in batch for field in fields))

    async def delete(self, graph: Graph, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), _IDS_IN_A_REQUEST):
            transaction = Transaction()
            for each in ids[start : start + _IDS_IN_A_REQUEST]:
                transaction.delete(self._row.match(id=each)).delete(self._field.match(id=each))
            await graph.commit(transaction)

    async def get(self, graph: Graph, ids: Sequence[str]) -> list[Document]:
        found: list[Document] = []
        for start in range(0, len(ids), _IDS_IN_A_REQUEST):
            some = enumerate(ids[start : start + _IDS_IN_A_REQUEST])
            snapshot = await graph.read({str(number): self._row.match(id=each) for number, each in some})
            found += [row.document() for result in snapshot.results.values() for row in result]
        return found

    async def search(
        self,
        graph: Graph,
        vector: Vector,
        k: int,
        *,
        filter: Mapping[str, Any] | None = None,
        where: Conditions = (),
    ) -> list[Hit[Stored]]:
        conditions = list(as_conditions(where))
        check_filter([self._row.match(id=_ID)._atom], conditions, switches=False)
        for number, (name, operator, operand) in enumerate(_tests(filter or {})):
            conditions += self._conditions(name, operator, operand, Variable(f"_value{number}"))
        among = self._row.match(id=_ID).where(*conditions)
        return await graph.search(among, vector, k=k, metric=self._metric)

    def _conditions(self, name: str, operator: str, operand: Any, value: Variable) -> list[Condition]:
        found = self._field.match(id=_ID, name=name, value=value)
        if operator == "$in" and isinstance(operand, list | tuple | set) and all(map(_is_field, operand)):
            return [found, value.in_(operand)]
        if operator not in _COMPARISONS or not _is_field(operand):
            raise CompileError(
                f"The filter on {name!r} must be a number, a bool, None or a string of up to "
                f"{_FIELD_CHARACTERS} characters; or one under {', '.join(_COMPARISONS)}; or a list under $in"
            )
        equal = self._field.match(id=_ID, name=name, value=operand)
        if operator == "$eq":
            return [equal]
        if operator == "$ne":  # A list that holds the value fails, whatever else it holds.
            return [self._field.match(id=_ID, name=name), ~equal]
        return [found, Comparison(value, _COMPARISONS[operator], operand)]

    def _rows_of(self, document: Document, vector: Vector) -> tuple[Stored, list[Relation]]:
        try:
            metadata = json.dumps(document.metadata, ensure_ascii=False)
        except (TypeError, ValueError) as error:
            raise CompileError(f"The metadata of the document {document.id!r} is not JSON: {error}") from None
        row = self._row(id=str(document.id), text=document.page_content, metadata=metadata, embedding=vector)
        return row, [
            self._field(id=row.id, name=name, value=value)
            for name, given in json.loads(metadata).items()
            for value in (given if isinstance(given, list) else [given])
            if _is_field(value)
        ]


def _is_field(value: object) -> bool:
    if isinstance(value, list | tuple | Mapping) or (
        isinstance(value, str) and len(value) > _FIELD_CHARACTERS
    ):
        return False
    with contextlib.suppress(CompileError):
        encode(value)
        return True
    return False


def _tests(filter: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    for name, test in filter.items():
        for operator, operand in (test if isinstance(test, Mapping) and test else {"$eq": test}).items():
            yield name, operator, operand


def _batches(
    documents: Sequence[tuple[Stored, list[Relation]]],
) -> Iterator[Sequence[tuple[Stored, list[Relation]]]]:
    start, size = 0, 0
    for end, (row, fields) in enumerate(documents):
        added = sum(size_of(value) for each in (row, *fields) for value in values_of(each))
        if end > start and size + added > 2 * BATCH_BYTES:
            yield documents[start:end]
            start, size = end, 0
        size += added
    if documents:
        yield documents[start:]
