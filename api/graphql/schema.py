"""The schema. `python -m api.graphql.schema > schema.graphql` exports it, with no database."""

from collections.abc import Iterator

import strawberry
from graphql import GraphQLError
from strawberry.extensions import SchemaExtension
from strawberry.types import ExecutionContext

from api.graphql.errors import rewrite_error
from api.graphql.execution import Executor
from api.graphql.types.accounts import (
    AccountMutations,
    AccountQueries,
    RecoveryMutations,
    RecoveryQueries,
)
from api.graphql.types.answers import AnswerMutations, AnswerQueries, GapMutations
from api.graphql.types.book_mutations import (
    BookAdministrationMutations,
    BookMutations,
    EditingMutations,
)
from api.graphql.types.books import BookQueries, CitationQueries
from api.graphql.types.comments import CommentMutations
from api.graphql.types.credits import CreditMutations, PriceQueries
from api.graphql.types.drafts import DraftMutations
from api.graphql.types.groups import GroupMutations
from api.graphql.types.importing import ImportMutations
from api.graphql.types.invitations import InvitationMutations
from api.graphql.types.knowledge import KnowledgeMutations
from api.graphql.types.literal_search import LiteralSearchQueries
from api.graphql.types.names import NameMutations
from api.graphql.types.nodes import NodeQueries
from api.graphql.types.replacing import ReplacingMutations, StringEditMutations
from api.graphql.types.semantic_search import EchoQueries, SemanticSearchQueries
from api.graphql.types.subscriptions import Subscription
from api.graphql.types.synopses import SynopsisMutations
from api.graphql.types.teams import TeamMutations, TeamPolicyMutations, TeamQueries
from api.graphql.types.users import UserQueries


@strawberry.type(description="Reading and searching.")
class Query(
    RecoveryQueries,
    NodeQueries,
    PriceQueries,
    AnswerQueries,
    EchoQueries,
    SemanticSearchQueries,
    LiteralSearchQueries,
    CitationQueries,
    BookQueries,
    TeamQueries,
    AccountQueries,
    UserQueries,
):
    pass


@strawberry.type(description="Each mutation happens whole or not at all.")
class Mutation(
    RecoveryMutations,
    GroupMutations,
    GapMutations,
    AnswerMutations,
    TeamPolicyMutations,
    KnowledgeMutations,
    CommentMutations,
    SynopsisMutations,
    NameMutations,
    DraftMutations,
    ImportMutations,
    ReplacingMutations,
    EditingMutations,
    StringEditMutations,
    BookAdministrationMutations,
    BookMutations,
    CreditMutations,
    InvitationMutations,
    TeamMutations,
    AccountMutations,
):
    pass


class AlreadyAdmitted(SchemaExtension):
    """Gives Strawberry the document that `Admission` has already parsed and validated."""

    def on_operation(self) -> Iterator[None]:
        self.execution_context.graphql_document = self.execution_context.context.document
        self.execution_context.validation_rules = ()
        yield


class Schema(strawberry.Schema):
    def process_errors(
        self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None
    ) -> None:
        """Rewrite errors for the caller. Strawberry's own method would log the request's text."""
        for error in errors:
            rewrite_error(error)


schema = Schema(
    Query,
    Mutation,
    Subscription,
    extensions=[AlreadyAdmitted],
    execution_context_class=Executor,
)

if __name__ == "__main__":
    print(schema)
