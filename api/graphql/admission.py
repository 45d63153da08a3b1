"""Measures an operation before it runs, and stops at the first limit that it passes.

Parses and checks a request whole, before any field runs. Cheap checks come first.
"""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLField,
    GraphQLNamedType,
    GraphQLSchema,
    InlineFragmentNode,
    Lexer,
    OperationDefinitionNode,
    SchemaMetaFieldDef,
    SelectionNode,
    SelectionSetNode,
    Source,
    TokenKind,
    TypeMetaFieldDef,
    Visitor,
    get_named_type,
    get_nullable_type,
    get_operation_ast,
    is_list_type,
    parse,
    validate,
    value_from_ast_untyped,
    visit,
)

from api.graphql.execution import PAID_FIELDS
from api.graphql.schema import schema
from services.limits import Limits
from services.paging import PageRequest
from services.reasons import Reason

SCHEMA_POINTS = 20_000  # For `__schema`. Other fields declare a cost, or take 1.
MUTATION_POINTS = 1000
UNPAGED_ITEMS = 10  # What a list with no page size is taken to hold.
META_FIELDS = {"__schema": SchemaMetaFieldDef, "__type": TypeMetaFieldDef}

REASONS = {
    "max_query_fields": Reason.TOO_MANY_FIELDS,
    "max_query_aliases": Reason.TOO_MANY_ALIASES,
    "max_query_points": Reason.QUERY_TOO_COSTLY,
    "max_paid_searches": Reason.TOO_MANY_PAID_SEARCHES,
}


def _cost(field: GraphQLField | None) -> int:
    """Return the points that a field takes each time it is resolved."""
    if field is SchemaMetaFieldDef:
        return SCHEMA_POINTS
    declared = field.extensions.get("strawberry-definition") if field else None
    return (declared and declared.metadata.get("cost")) or 1


class Meter:
    """Expects a valid document. Fragments count each time that they are used."""

    def __init__(
        self,
        schema: GraphQLSchema,
        document: DocumentNode,
        variables: Mapping[str, Any],
        limits: Limits,
    ) -> None:
        self._schema, self._variables, self._limits = schema, dict(variables), limits
        self._totals = Counter[str]()
        self._fragments = {
            definition.name.value: definition
            for definition in document.definitions
            if isinstance(definition, FragmentDefinitionNode)
        }

    def check(self, operation: OperationDefinitionNode) -> None:
        for variable in operation.variable_definitions or ():
            if variable.default_value:
                default = value_from_ast_untyped(variable.default_value)
                self._variables.setdefault(variable.variable.name.value, default)
        root = self._schema.get_root_type(operation.operation)
        self._walk(operation.selection_set, root, times=1, level=1)

    def _walk(
        self, selections: SelectionSetNode, parent: GraphQLNamedType | None, times: int, level: int
    ) -> None:
        for selection in selections.selections:
            self._add("max_query_fields", 1)
            if isinstance(selection, FieldNode):
                self._field(selection, parent, times, level)
            elif isinstance(selection, FragmentSpreadNode):
                self._fragment(self._fragments[selection.name.value], parent, times, level)
            elif isinstance(selection, InlineFragmentNode):
                self._fragment(selection, parent, times, level)

    def _fragment(
        self,
        fragment: FragmentDefinitionNode | InlineFragmentNode,
        parent: GraphQLNamedType | None,
        times: int,
        level: int,
    ) -> None:
        if fragment.type_condition:
            parent = self._schema.get_type(fragment.type_condition.name.value)
        self._walk(fragment.selection_set, parent, times, level)

    def _field(
        self, node: FieldNode, parent: GraphQLNamedType | None, times: int, level: int
    ) -> None:
        name = node.name.value
        parent_name = parent.name if parent else ""
        if not parent_name.startswith(
            "__"
        ):  # Tools' introspection runs deep, and has its own rule.
            self._limits.check("max_query_levels", level, Reason.QUERY_TOO_DEEP)
        self._add("max_query_aliases", node.alias is not None)
        self._add("max_paid_searches", level == 1 and name in (*PAID_FIELDS, "checkQuestion"))
        field = META_FIELDS.get(name) or getattr(parent, "fields", {}).get(name)
        points = MUTATION_POINTS if parent is self._schema.mutation_type else _cost(field)
        self._add("max_query_points", times * points)
        if field and node.selection_set:
            each = 1 if parent_name.endswith("Connection") else self._items(node, field)
            self._walk(node.selection_set, get_named_type(field.type), times * each, level + 1)

    def _items(self, node: FieldNode, field: GraphQLField) -> int:
        if "first" in field.args:
            given = {argument.name.value: argument.value for argument in node.arguments or ()}
            first = (
                value_from_ast_untyped(given["first"], self._variables)
                if "first" in given
                else None
            )
            if isinstance(first, float) and first.is_integer():  # JSON may write 5 as 5.0.
                first = int(first)
            return PageRequest(first if isinstance(first, int) else None).size(self._limits)
        if "from" in field.args:
            return self._limits.max_page_items
        return UNPAGED_ITEMS if is_list_type(get_nullable_type(field.type)) else 1

    def _add(self, limit: str, amount: int) -> None:
        self._totals[limit] += amount
        self._limits.check(limit, self._totals[limit], REASONS[limit])


LONGEST_TO_KEEP = 4000  # A longer query may have a book's text written into it.
DEEPEST_BRACKETS = 50  # The parser recurses.
OPENING = (TokenKind.BRACE_L, TokenKind.BRACKET_L)
CLOSING = (TokenKind.BRACE_R, TokenKind.BRACKET_R)


@dataclass(frozen=True)
class GraphQLRequest:
    query: str
    variables: Mapping[str, Any]
    operation_name: str | None


@dataclass(frozen=True)
class Admitted:
    document: DocumentNode
    operation: OperationDefinitionNode


class Admission:
    def __init__(self, limits: Limits) -> None:
        self._schema, self._limits = schema._schema, limits
        self._remembered = functools.lru_cache(maxsize=256)(self._valid_document)

    def admit(self, request: GraphQLRequest) -> Admitted:
        """Raises a GraphQLError, or a Refusal that names a limit."""
        read = self._remembered if len(request.query) <= LONGEST_TO_KEEP else self._valid_document
        document = read(request.query)
        operation = get_operation_ast(document, request.operation_name)
        if operation is None:
            raise GraphQLError("`operationName` must name one of the query's operations.")
        Meter(self._schema, document, request.variables, self._limits).check(operation)
        return Admitted(document, operation)

    def _valid_document(self, query: str) -> DocumentNode:
        self._limits.check("max_query_characters", len(query), Reason.OPERATION_TOO_LONG)
        self._check_tokens(query)
        document = parse(query)
        visit(document, SelectionCounter(self._limits))  # Validation compares fields in pairs.
        if errors := validate(self._schema, document, max_errors=1):
            raise errors[0]
        return document

    def _check_tokens(self, query: str) -> None:
        lexer, count, depth = Lexer(Source(query)), 0, 0
        while (kind := lexer.advance().kind) is not TokenKind.EOF:
            count += 1
            depth += (kind in OPENING) - (kind in CLOSING)
            self._limits.check("max_query_tokens", count, Reason.TOO_MANY_QUERY_TOKENS)
            if depth > max(DEEPEST_BRACKETS, self._limits.max_query_levels):
                self._limits.check("max_query_levels", depth, Reason.QUERY_TOO_DEEP)


class SelectionCounter(Visitor):
    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self._limits, self._count = limits, 0
        self._repeats = Counter[str]()

    def enter(self, node: object, *_: object) -> None:
        if isinstance(node, SelectionNode):
            self._count += 1
            self._limits.check("max_query_fields", self._count, Reason.TOO_MANY_FIELDS)
        if isinstance(node, FieldNode) and node.selection_set:
            self._repeats[name := (node.alias or node.name).value] += 1
            self._limits.check(
                "max_query_aliases", self._repeats[name] - 1, Reason.FIELD_REPEATED, selection=name
            )
