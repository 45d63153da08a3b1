"""Measures an operation before it runs, and stops at the first limit that it passes."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLNamedType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SchemaMetaFieldDef,
    SelectionSetNode,
    TypeMetaFieldDef,
    get_named_type,
    get_nullable_type,
    is_list_type,
    value_from_ast_untyped,
)

from api.graphql.execution import PAID_FIELDS
from services.limits import Limits
from services.paging import PageRequest
from services.reasons import Reason

# Any other field is 1 point, for each time that it may be resolved.
POINTS = {
    **dict.fromkeys(PAID_FIELDS, 1000),
    "searchContent": 1000,
    "contentMatches": 1000,
    "citation": 1000,
    "similarPassages": 1000,
    "mentionTable": 5000,
    "suggestedNames": 5000,
    "echoes": 20_000,
    "synopsisProgress": 1000,
    "knowledgeGaps": 1000,
    "unjudgedQuestions": 1000,
    "neverFound": 500,
    "scenes": 500,
    "paragraphChanges": 500,
    "rules": 100,
    "memories": 100,
    "skills": 100,
    "diff": 100,
    "usage": 100,
    "scene": 100,
    "counts": 10,
    "content": 10,
    "paragraphs": 10,
    "paragraphCount": 10,
    "outline": 10,
    "highlights": 10,
    "__schema": 20_000,
}
MUTATION_POINTS = 1000
UNPAGED_ITEMS = 10  # What a list with no page size is taken to hold.
META_FIELDS = {"__schema": SchemaMetaFieldDef, "__type": TypeMetaFieldDef}

REASONS = {
    "max_query_fields": Reason.TOO_MANY_FIELDS,
    "max_query_aliases": Reason.TOO_MANY_ALIASES,
    "max_query_points": Reason.QUERY_TOO_COSTLY,
    "max_paid_searches": Reason.TOO_MANY_PAID_SEARCHES,
}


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
        self._add("max_paid_searches", name in (*PAID_FIELDS, "checkQuestion"))
        is_mutation = parent is self._schema.mutation_type
        self._add(
            "max_query_points", times * (MUTATION_POINTS if is_mutation else POINTS.get(name, 1))
        )
        field = META_FIELDS.get(name) or getattr(parent, "fields", {}).get(name)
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
