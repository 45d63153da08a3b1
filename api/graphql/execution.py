"""Customizes Strawberry's execution.

Fields that cost credits run last, and simple values skip serialization.
"""

from inspect import isawaitable
from typing import Any

from graphql import GRAPHQL_MAX_INT, GraphQLInt, GraphQLList, GraphQLNonNull, GraphQLString
from strawberry.resolvers import is_default_resolver
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

PAID_FIELDS = "semanticSearch", "answer"  # These fields of Query cost credits.


class Executor(StrawberryGraphQLCoreExecutionContext):
    def execute_field(self, kind: Any, source: Any, selections: Any, *more: Any) -> Any:
        """Resolve a field, skipping serialization for a plain string, int or list attribute.

        This is for speed: most of the fields in a search response are such attributes.
        """
        field = kind.fields.get(selections[0].node.name.value)
        if field and is_default_resolver(field.resolve):
            value = field.resolve(source)
            if _is_complete(field.type, value):
                return value
        return super().execute_field(kind, source, selections, *more)

    def execute_fields(self, kind: Any, source: Any, path: Any, fields: Any, *more: Any) -> Any:
        """Run the fields that cost credits after all the others.

        Otherwise another field's failure could set `data` to null and lose a result that was paid
        for.
        """
        execute = super().execute_fields
        paid = {} if path else {key: one for key, one in fields.items() if _is_paid(one)}
        if not 0 < len(paid) < len(fields):
            return execute(kind, source, path, fields, *more)

        async def in_two_steps() -> dict[str, Any]:
            data = {}
            for part in ({key: fields[key] for key in fields if key not in paid}, paid):
                result = execute(kind, source, path, part, *more)
                data.update(await result if isawaitable(result) else result)
            return {key: data[key] for key in fields}

        return in_two_steps()


def _is_complete(kind: Any, value: Any) -> bool:
    """Return whether `value` needs no serialization.

    That is true of a string, an integer in GraphQL's range, or a list of either.
    """
    kind = _nullable(kind)
    if type(value) is list and isinstance(kind, GraphQLList):
        kinds, item = set(map(type, value)), _nullable(kind.of_type)
        if item is GraphQLInt:
            return kinds <= {int} and max(map(abs, value), default=0) <= GRAPHQL_MAX_INT
        return item is GraphQLString and kinds <= {str}
    if type(value) is int:
        return kind is GraphQLInt and abs(value) <= GRAPHQL_MAX_INT
    return type(value) is str and kind is GraphQLString


def _nullable(kind: Any) -> Any:
    return kind.of_type if isinstance(kind, GraphQLNonNull) else kind


def _is_paid(selections: Any) -> bool:
    return bool(selections[0].node.name.value in PAID_FIELDS)
