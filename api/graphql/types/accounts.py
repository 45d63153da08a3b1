"""Signing in, access tokens, password resets, email verification, and closing an account."""

from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Done, DoneResult, Removed, RemovedResult, UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    Node,
    column,
    connection,
    described,
    field_of,
    page_request,
    resolved,
)
from api.graphql.types.users import User
from api.links import site
from models import accounts
from services.accounts import sessions
from services.accounts.tokens import NewToken, TokenScope


@strawberry.type(
    description="A credential for calling the API as a user. Its secret is not stored."
)
class AccessToken(Node):
    row: strawberry.Private[accounts.AccessToken]

    token: ID = column("id", "Starts with at_. It names the access token, and is not its secret.")
    name: str = column("name", "What it is for.")
    full_access: bool = column(
        "full_access",
        "False for a scoped token, which reads no confidential file and manages nothing.",
    )
    read_only: bool = column(
        "read_only", "Whether it is barred from making changes. It can still run paid searches."
    )
    book_tokens: list[ID] | None = column(
        "book_ids", "The only books that it sees, if it is limited."
    )
    client_id: ID | None = column(
        "client_id", "The OAuth client's id, if an assistant connected by OAuth."
    )
    created_at: datetime = column("created_at", "When it was made.")
    expires_at: datetime | None = column("expires_at", "When it stops working, if it does.")
    last_used_at: datetime | None = column(
        "last_used_at", "When it was last used, to the minute. Null if never."
    )


@strawberry.type(description="An access token, with its secret.")
class NewAccessToken:
    row: strawberry.Private[NewToken]

    secret: str = column("secret", "Shown once. Send it as `Authorization: Bearer <secret>`.")

    @resolved("The access token's details.")
    def access_token(self) -> AccessToken:
        return AccessToken(row=self.row.token)


@strawberry.type(description="A successful sign-in. Its access token has full access for 30 days.")
class Session:
    row: strawberry.Private[sessions.Session]

    secret: str = column(
        "access.secret", "Shown once. Send it as `Authorization: Bearer <secret>`."
    )
    expires_at: datetime = column("access.token.expires_at", "When to sign in again.")

    @resolved("Who it is.")
    def user(self) -> User:
        return User(row=self.row.user)


NewAccessTokenResult = Annotated[
    NewAccessToken | UserError,
    strawberry.union("NewAccessTokenResult", description="An access token, or why not."),
]
SessionResult = Annotated[
    Session | UserError, strawberry.union("SessionResult", description="A session, or why not.")
]
UserResult = Annotated[
    User | UserError, strawberry.union("UserResult", description="A user, or why not.")
]


@strawberry.input(description="An account's credentials.")
class SignInInput:
    email: str = described("In any letter case.")
    password: str = described("Its password.")


@strawberry.input(description="A new account.")
class SignUpInput:
    email: str = described("In any letter case. It is not verified.")
    password: str = described("At least 8 characters.")


@strawberry.input(description="A new account for the addressee of an invitation.")
class JoinWithInvitationInput:
    secret: str = described("The invitation's secret.")
    password: str = described("At least 8 characters.")


@strawberry.input(description="A change of password.")
class ChangePasswordInput:
    current_password: str | None = described(
        "Required unless the account has no password yet.", default=None
    )
    new_password: str = described("At least 8 characters.")


@strawberry.input(description="A new access token.")
class CreateAccessTokenInput:
    name: str = described("What it is for.")
    book_tokens: list[ID] | None = described(
        "Limits the token to these books. It cannot see any others.", default=None
    )
    read_only: bool = described(
        "It may search, and is charged; its writes are FORBIDDEN.", default=False
    )
    full_access: bool = described(
        "Without it a token is scoped: it reads no confidential file and manages nothing.",
        default=False,
    )
    expires_at: datetime | None = described(
        "When it stops working. By default, never.", default=None
    )


@strawberry.input(description="One of the caller's access tokens.")
class RevokeAccessTokenInput:
    token: ID = described("Its `token`, not its secret.")


@strawberry.input(description="The caller's name.")
class SetDisplayNameInput:
    display_name: str | None = described("Up to 100 characters. Null removes it.", default=None)


@strawberry.type
class AccountQueries:
    @resolved("The caller's access tokens, newest first. Needs full access.")
    async def access_tokens(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[AccessToken]:
        page = await info.context.services.tokens.mine(
            info.context.caller, page_request(info, first, after)
        )
        return connection(page, lambda row: AccessToken(row=row))


@strawberry.type
class AccountMutations:
    @refusable("Throttled. A wrong password and an unknown address get the same answer.")
    async def sign_in(self, info: Info, input: SignInInput) -> SessionResult:
        sessions, address = info.context.services.sessions, info.context.address
        return Session(row=await sessions.sign_in(input.email, input.password, address))

    @refusable("Makes an account. FORBIDDEN unless the operator has opened sign-up.")
    async def sign_up(self, info: Info, input: SignUpInput) -> SessionResult:
        sessions, address = info.context.services.sessions, info.context.address
        return Session(row=await sessions.sign_up(input.email, input.password, address))

    @refusable("Creates an account for an invited person. Existing users call `acceptInvitation`.")
    async def join_with_invitation(
        self, info: Info, input: JoinWithInvitationInput
    ) -> SessionResult:
        sessions, address = info.context.services.sessions, info.context.address
        return Session(row=await sessions.join(input.secret, input.password, address))

    @refusable("Revokes the access token that this request came with.")
    async def sign_out(self, info: Info) -> RemovedResult:
        caller = info.context.caller
        await info.context.services.tokens.revoke(caller, caller.token_id)
        return Removed.of(caller.token_id)

    @refusable("Also ends the account's other sessions.")
    async def change_password(self, info: Info, input: ChangePasswordInput) -> UserResult:
        row = await info.context.services.sessions.change_password(
            info.context.caller, input.current_password, input.new_password
        )
        return User(row=row)

    @refusable("Needs full access.")
    async def set_display_name(self, info: Info, input: SetDisplayNameInput) -> UserResult:
        users = info.context.services.users
        return User(row=await users.rename(info.context.caller, input.display_name))

    @refusable("Needs full access.")
    async def create_access_token(
        self, info: Info, input: CreateAccessTokenInput
    ) -> NewAccessTokenResult:
        scope = TokenScope(input.full_access, input.read_only, input.book_tokens)
        row = await info.context.services.tokens.create(
            info.context.caller, input.name, scope, input.expires_at
        )
        return NewAccessToken(row=row)

    @refusable("It stops working at once. Needs full access.")
    async def revoke_access_token(self, info: Info, input: RevokeAccessTokenInput) -> RemovedResult:
        await info.context.services.tokens.revoke(info.context.caller, input.token)
        return Removed.of(input.token)


@strawberry.type(description="What this server offers beside a password.")
class SignInOptions:
    sends_mail: bool = described(
        "Whether `requestPasswordReset` works, and invitations are mailed."
    )
    open_sign_up: bool = described("Whether `signUp` works.")
    single_sign_on_url: str | None = described(
        "The URL at which a browser starts single sign-on to the console."
    )


@strawberry.input(description="Whose password is forgotten.")
class RequestPasswordResetInput:
    email: str = described("In any letter case.")


@strawberry.input(description="A new password.")
class ResetPasswordInput:
    secret: str = described("The secret at the end of the mailed link.")
    password: str = described("At least 8 characters.")


@strawberry.input(description="What was mailed to the caller.")
class ProveAddressInput:
    secret: str = described("The secret at the end of the mailed link.")


@strawberry.input(description="The language of the caller's mail.")
class SetLanguageInput:
    language: str = described("en, es or zh.")


@strawberry.input(description="An account to disable, or to enable again.")
class SetAccountDisabledInput:
    email: str = described("Its address.")
    disabled: bool = described("True revokes the account's access tokens and blocks new ones.")


@strawberry.input(description="The caller's own account.")
class DeleteAccountInput:
    email: str = described("The account's email address, as confirmation.")


@field_of(User, "Whether their email address has been verified.")
def address_is_proved(root: User) -> bool:
    return root.row.is_proved


@field_of(User, "Whether the account is disabled or deleted.")
def disabled(root: User) -> bool:
    return root.row.is_disabled


@strawberry.type
class RecoveryQueries:
    @resolved("For a sign-in page. It needs no token.")
    def sign_in_options(self, info: Info) -> SignInOptions:
        services = info.context.services
        url = f"{site(services, info.context.connection)}/sso"
        return SignInOptions(
            sends_mail=services.links.sends_mail,
            open_sign_up=services.sessions.open_sign_up,
            single_sign_on_url=url if services.single_sign_on.provider else None,
        )


@strawberry.type
class RecoveryMutations:
    @refusable(
        "Mails a reset link that ends in a secret. The response is the same whether or not the "
        "account exists."
    )
    async def request_password_reset(
        self, info: Info, input: RequestPasswordResetInput
    ) -> DoneResult:
        context = info.context
        await context.services.links.request_reset(input.email, context.address, context.language)
        return Done()

    @refusable(
        "Sets a new password with a mailed secret, which works once. Ends the account's other "
        "sessions and revokes the access tokens that they made."
    )
    async def reset_password(self, info: Info, input: ResetPasswordInput) -> SessionResult:
        links, address = info.context.services.links, info.context.address
        return Session(row=await links.reset(input.secret, input.password, address))

    @refusable("Mails the caller a link, for `proveAddress`.")
    async def request_address_proof(self, info: Info) -> DoneResult:
        context = info.context
        await context.services.links.request_proof(
            context.caller, context.address, context.language
        )
        return Done()

    @refusable(
        "Verifies an email address. Needs full access to the account that the link was sent for."
    )
    async def prove_address(self, info: Info, input: ProveAddressInput) -> UserResult:
        return User(row=await info.context.services.links.prove(info.context.caller, input.secret))

    @refusable("Needs full access.")
    async def set_language(self, info: Info, input: SetLanguageInput) -> DoneResult:
        await info.context.services.users.set_language(info.context.caller, input.language)
        return Done()

    @refusable("For operators.")
    async def set_account_disabled(self, info: Info, input: SetAccountDisabledInput) -> DoneResult:
        closing = info.context.services.account_closure
        await closing.set_disabled(info.context.caller, input.email, disabled=input.disabled)
        return Done()

    @refusable(
        "Deletes the account permanently. Its commits, comments and charges stay, without its "
        "email address or name."
    )
    async def delete_account(self, info: Info, input: DeleteAccountInput) -> RemovedResult:
        await info.context.services.account_closure.delete(info.context.caller, input.email)
        return Removed.of(info.context.caller.user_id)
