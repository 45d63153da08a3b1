"""A team's budget, and how its members sign in."""

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import refusable
from api.graphql.fields import described
from api.graphql.types.done import Done, DoneResult
from api.graphql.types.teams import Team, TeamResult


@strawberry.input(description="A team's credits for each month.")
class SetAllowanceInput:
    team_token: ID = described("The team.")
    credits: int = described("0 for none. A rise is granted at once, and a cut from next month.")


@strawberry.input(description="When to warn a team's admins.")
class SetCreditWarningInput:
    team_token: ID = described("The team.")
    warn_below: int = described("A balance. 0 for never.")


@strawberry.input(description="What a team asks of its members.")
class SetSingleSignOnInput:
    team_token: ID = described("The team.")
    required: bool = described("Other sessions, and the tokens that they made, stop reaching it.")
    domain: str | None = described(
        "The caller's organisation's, as the provider vouches. Its people join as editors.",
        default=None,
    )


@strawberry.type
class TeamPolicyMutations:
    @refusable("For operators. It renews on the 1st, UTC, and what is left then expires.")
    async def set_allowance(self, info: Info, input: SetAllowanceInput) -> DoneResult:
        await info.context.services.budget.set_allowance(
            info.context.caller, input.team_token, input.credits
        )
        return Done()

    @refusable("For owners and admins.")
    async def set_credit_warning(self, info: Info, input: SetCreditWarningInput) -> DoneResult:
        await info.context.services.budget.set_warning(
            info.context.caller, input.team_token, input.warn_below
        )
        return Done()

    @refusable("For owners.")
    async def set_single_sign_on(self, info: Info, input: SetSingleSignOnInput) -> TeamResult:
        row = await info.context.services.single_sign_on.set_for_team(
            info.context.caller, input.team_token, input.domain, required=input.required
        )
        return Team(row=row)
