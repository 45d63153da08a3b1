"""The context that resolvers receive: the caller, the services, and batched loading."""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

import strawberry
from graphql import DocumentNode
from starlette.requests import HTTPConnection, Request
from strawberry.dataloader import DataLoader

from api.authentication import require_signed_in
from api.language import preferred_language
from models.identities import Caller
from services.deadline import Deadline
from services.reasons import Reason
from services.registry import Services

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")


@dataclass
class Context:
    services: Services
    connection: HTTPConnection
    address: str
    signed_in: Caller | None
    document: DocumentNode | None = None
    characters_answered: int = 0
    _loaders: dict[Hashable, DataLoader[Any, Any]] = field(default_factory=dict)

    @property
    def caller(self) -> Caller:
        return require_signed_in(self.signed_in)

    @property
    def language(self) -> str:
        return preferred_language(self.connection.headers.get("accept-language", ""))

    async def _hung_up(self) -> bool:
        """Say whether the HTTP client has disconnected."""
        return isinstance(self.connection, Request) and await self.connection.is_disconnected()

    @cached_property
    def deadline(self) -> Deadline:
        """Return the deadline that all of the request's fields share."""
        return Deadline(self.services.limits, self._hung_up)

    def count_text(self, text: str) -> str:
        """Add the length of `text` to the response's size, enforce the limit, and return `text`.

        The query's cost cannot cover this, since it is computed before any text is loaded.
        """
        self.characters_answered += len(text)
        self.services.limits.check(
            "max_answer_characters", self.characters_answered, Reason.ANSWER_TOO_LARGE
        )
        return text

    async def load(
        self,
        fetch: Callable[Concatenate[Caller, list[Key], Arguments], Awaitable[Mapping[Key, Value]]],
        key: Key,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value | None:
        """Load the value for `key`. Loads that differ only in `key` share one `fetch` call."""

        async def fetch_all(keys: list[Key]) -> list[Value | None]:
            found = await fetch(self.caller, list(dict.fromkeys(keys)), *args, **kwargs)
            return [found.get(key) for key in keys]

        call = (fetch, args, *kwargs.items())
        if call not in self._loaders:
            # Do not cache, since a field resolved after a mutation must see the mutation's changes.
            self._loaders[call] = DataLoader(fetch_all, cache=False)
        value: Value | None = await self._loaders[call].load(key)
        return value


Info: TypeAlias = strawberry.Info[Context, None]
