"""Where execution differs from Strawberry's: paid fields run last, and text takes a short cut."""

from inspect import isawaitable
from typing import Any

from graphql import GraphQLList, GraphQLNonNull, GraphQLString
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

PAID_FIELD = "semanticSearch"


class Executor(StrawberryGraphQLCoreExecutionContext):
    def complete_value(
        self, kind: Any, fields: Any, info: Any, path: Any, value: Any, *more: Any
    ) -> Any:
        """Text, or a list of it, is complete as it is. Most of a search's answer is that."""
        nullable = _nullable(kind)
        if type(value) is str and nullable is GraphQLString:
            return value
        if (
            type(value) is list
            and isinstance(nullable, GraphQLList)
            and _nullable(nullable.of_type) is GraphQLString
            and all(type(item) is str for item in value)
        ):
            return value
        return super().complete_value(kind, fields, info, path, value, *more)

    def execute_fields(self, kind: Any, source: Any, path: Any, fields: Any, *more: Any) -> Any:
        """A failure beside a paid field can null `data`, and the answer that was paid for."""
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


def _nullable(kind: Any) -> Any:
    return kind.of_type if isinstance(kind, GraphQLNonNull) else kind


def _is_paid(selections: Any) -> bool:
    return bool(selections[0].node.name.value == PAID_FIELD)
