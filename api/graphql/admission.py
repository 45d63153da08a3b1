"""Parses, validates and measures a GraphQL request before any field runs.

Cheap checks come first, and the request is refused as soon as it exceeds any limit.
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

# The cost of the `__schema` field. Other query fields declare their own cost, or cost 1 point.
SCHEMA_POINTS = 20_000
MUTATION_POINTS = 1000
UNPAGED_ITEMS = 10  # A list with no page size is assumed to have this many items.
META_FIELDS = {"__schema": SchemaMetaFieldDef, "__type": TypeMetaFieldDef}

REASONS = {
    "max_query_fields": Reason.TOO_MANY_FIELDS,
    "max_query_aliases": Reason.TOO_MANY_ALIASES,
    "max_query_points": Reason.QUERY_TOO_COSTLY,
    "max_paid_searches": Reason.TOO_MANY_PAID_SEARCHES,
}

LONGEST_CACHED_QUERY = 4000  # Longer queries are not cached, since they may contain a book's text.
DEEPEST_BRACKETS = 50  # The parser recurses, so depth is checked before parsing.
OPENING_BRACKETS = (TokenKind.BRACE_L, TokenKind.BRACKET_L)
CLOSING_BRACKETS = (TokenKind.BRACE_R, TokenKind.BRACKET_R)


def _cost(field: GraphQLField | None) -> int:
    """Return the points that resolving a field once adds to a query's cost."""
    if field is SchemaMetaFieldDef:
        return SCHEMA_POINTS
    declared = field.extensions.get("strawberry-definition") if field else None
    return (declared and declared.metadata.get("cost")) or 1


class QueryMeter:
    """Checks a valid operation's size and cost. A fragment counts each time that it is used."""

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
        # Introspection fields are exempt from the depth limit: standard introspection queries are
        # deep, and a separate validation rule limits them.
        if not parent_name.startswith("__"):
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
        """Estimate how many items a field will return."""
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


@dataclass(frozen=True)
class GraphQLRequest:
    query: str
    variables: Mapping[str, Any]
    operation_name: str | None


@dataclass(frozen=True)
class Admitted:
    """A parsed request that has passed every check."""

    document: DocumentNode
    operation: OperationDefinitionNode


class Admission:
    """Decides whether a request may run, and caches the documents that were valid."""

    def __init__(self, limits: Limits) -> None:
        self._schema, self._limits = schema._schema, limits
        self._cached_document = functools.lru_cache(maxsize=256)(self._valid_document)

    def admit(self, request: GraphQLRequest) -> Admitted:
        """Parse and check a request. Raise GraphQLError if invalid, or Refusal if over a limit."""
        read = (
            self._cached_document
            if len(request.query) <= LONGEST_CACHED_QUERY
            else self._valid_document
        )
        document = read(request.query)
        operation = get_operation_ast(document, request.operation_name)
        if operation is None:
            raise GraphQLError("`operationName` must name one of the query's operations.")
        QueryMeter(self._schema, document, request.variables, self._limits).check(operation)
        return Admitted(document, operation)

    def _valid_document(self, query: str) -> DocumentNode:
        self._limits.check("max_query_characters", len(query), Reason.OPERATION_TOO_LONG)
        self._check_tokens(query)
        document = parse(query)
        visit(document, SelectionCounter(self._limits))
        if errors := validate(self._schema, document, max_errors=1):
            raise errors[0]
        return document

    def _check_tokens(self, query: str) -> None:
        lexer, count, depth = Lexer(Source(query)), 0, 0
        while (kind := lexer.advance().kind) is not TokenKind.EOF:
            count += 1
            depth += (kind in OPENING_BRACKETS) - (kind in CLOSING_BRACKETS)
            self._limits.check("max_query_tokens", count, Reason.TOO_MANY_QUERY_TOKENS)
            if depth > max(DEEPEST_BRACKETS, self._limits.max_query_levels):
                self._limits.check("max_query_levels", depth, Reason.QUERY_TOO_DEEP)


class SelectionCounter(Visitor):
    """Limits the number of fields, and of repeats of one field, in a query.

    It runs before validation, which compares fields pairwise and so takes quadratic time.
    """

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
