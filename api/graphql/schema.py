"""The schema. `python -m api.graphql.schema > schema.graphql` exports it, with no database."""

import strawberry
from graphql import GraphQLError
from strawberry.extensions import ParserCache, ValidationCache
from strawberry.types import ExecutionContext

from api.graphql.books import BookQueries
from api.graphql.commits import BookMutations
from api.graphql.credits import CreditMutations
from api.graphql.errors import PresentErrors
from api.graphql.invitations import InvitationMutations
from api.graphql.literal_search import LiteralSearchQueries
from api.graphql.semantic_search import SemanticSearchQueries
from api.graphql.teams import TeamMutations, TeamQueries
from api.graphql.users import UserQueries


@strawberry.type(description="Reading and searching.")
class Query(SemanticSearchQueries, LiteralSearchQueries, BookQueries, TeamQueries, UserQueries):
    pass


@strawberry.type(description="Each mutation is one transaction.")
class Mutation(BookMutations, CreditMutations, InvitationMutations, TeamMutations):
    pass


class Schema(strawberry.Schema):
    def process_errors(
        self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None
    ) -> None:
        """Strawberry would log the request's text. PresentErrors logs what is ours to mend."""


schema = Schema(Query, Mutation, extensions=[PresentErrors, ParserCache, ValidationCache])

if __name__ == "__main__":
    print(schema)
