"""The tables of users, their credentials, OAuth clients, rate limits and form receipts."""

import enum
import re
from datetime import datetime

from sqlalchemy import (
    ARRAY,
    CheckConstraint,
    Dialect,
    Enum,
    ForeignKey,
    Text,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, CreatedAt, Token, TokenType

DOCUMENT_URL = re.compile(r"https://[\w.~:/?\[\]@!$&'()*+,;=%-]{1,500}", re.ASCII)


class User(Base):
    __tablename__ = "users"

    id: Mapped[Token] = mapped_column(primary_key=True)
    email: Mapped[str] = mapped_column(unique=True)  # The address is stored in lower case.
    name: Mapped[str | None]
    language: Mapped[str | None]  # Mail to the user is written in this language.
    # True after the user has proved that the email address is theirs.
    is_proved: Mapped[bool] = mapped_column(server_default=false())
    is_disabled: Mapped[bool] = mapped_column(server_default=false())
    is_operator: Mapped[bool] = mapped_column(server_default=false())
    created_at: Mapped[CreatedAt]

    @property
    def display_name(self) -> str:
        return self.name or self.email


class Password(Base):
    """A password's hash. It is kept apart from the user's row, which teammates can read."""

    __tablename__ = "passwords"

    user_id: Mapped[Token] = mapped_column(
        ForeignKey(User.id, ondelete="CASCADE"), primary_key=True
    )
    hash: Mapped[str]


class AccountLink(Base):
    """A single-use link that resets a password or confirms an email address."""

    __tablename__ = "account_links"

    secret_hash: Mapped[bytes] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), index=True)
    purpose: Mapped[str]
    was_mailed: Mapped[bool]
    expires_at: Mapped[datetime]


class SignOnIdentity(Base):
    """A user's identity at a single sign-on provider."""

    __tablename__ = "identities"
    __table_args__ = (UniqueConstraint("user_id", "issuer"),)

    issuer: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"))
    # The email domain that the provider confirmed as its organisation's at the last sign-in.
    domain: Mapped[str | None]


class TokenOrigin(enum.Enum):
    SIGN_IN = "SIGN_IN"
    API = "API"
    COMMAND_LINE = "COMMAND_LINE"


class ClientIdType(TokenType):
    """The type of an OAuth client's id: a Pasaje id, or its metadata document's URL."""

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        is_url = value and DOCUMENT_URL.fullmatch(value)
        return value if is_url else super().process_bind_param(value, dialect)


class OAuthClient(Base):
    __tablename__ = "oauth_clients"

    id: Mapped[str] = mapped_column(ClientIdType, primary_key=True)
    registration: Mapped[str]  # The client's metadata as JSON, without the client secret.
    expires_at: Mapped[datetime]
    secret_hash: Mapped[bytes | None]  # Null for a public client.
    # When the client's metadata document must be fetched again.
    fresh_until: Mapped[datetime | None]


class AccessToken(Base):
    """A session, an API token or an OAuth grant's token. Revoking a token deletes its row."""

    __tablename__ = "access_tokens"
    __table_args__ = (
        CheckConstraint(
            "NOT full_access OR (NOT read_only AND book_ids IS NULL)", name="full_or_scoped"
        ),
        CheckConstraint("client_id IS NULL OR NOT full_access", name="clients_are_scoped"),
    )

    id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), index=True)
    secret_hash: Mapped[bytes] = mapped_column(unique=True)
    name: Mapped[str]
    origin: Mapped[TokenOrigin] = mapped_column(Enum(TokenOrigin, name="token_origin"))
    full_access: Mapped[bool]
    read_only: Mapped[bool]
    book_ids: Mapped[list[str] | None] = mapped_column(ARRAY(Text))
    expires_at: Mapped[datetime | None]
    last_used_at: Mapped[datetime | None]
    created_at: Mapped[CreatedAt]
    # An OAuth grant keeps one row here for its whole life. The row's secret expires, and each
    # refresh replaces the secret.
    client_id: Mapped[str | None] = mapped_column(
        ClientIdType, ForeignKey(OAuthClient.id, ondelete="CASCADE"), index=True
    )
    secret_expires_at: Mapped[datetime | None]
    # True if the token stems from single sign-on or from the operator's command line. Teams with
    # `requires_sso` accept only such tokens.
    is_vouched: Mapped[bool] = mapped_column(server_default=false())
    # For a token that stems from single sign-on, the time of the user's last sign-in at the
    # provider. `is_vouched` counts for 30 days from this time.
    confirmed_at: Mapped[datetime | None]


class OAuthGrant(Base):
    """The access that a user has granted an OAuth client.

    The authorization code and the refresh token are stored as hashes.
    """

    __tablename__ = "oauth_grants"

    token_id: Mapped[Token] = mapped_column(
        ForeignKey(AccessToken.id, ondelete="CASCADE"), primary_key=True
    )
    request: Mapped[str]  # What the client asked for, as JSON.
    may_write: Mapped[bool]
    code_hash: Mapped[bytes] = mapped_column(unique=True)
    # The hash of the prefix that all of the grant's refresh tokens share, so that a refresh token
    # is still recognized after it has been used.
    family_hash: Mapped[bytes | None] = mapped_column(unique=True)
    refresh_hash: Mapped[bytes | None]  # Null until the authorization code is exchanged.
    # The current access and refresh secrets are derived from this salt and the previous refresh
    # token, so a repeated refresh can return the same secrets.
    refresh_salt: Mapped[bytes | None]
    refreshed_at: Mapped[datetime | None]


class RateCounter(Base):
    """The attempts made against one rate limit in the current period."""

    __tablename__ = "rate_counters"

    key: Mapped[bytes] = mapped_column(primary_key=True)
    count: Mapped[int]
    ends_at: Mapped[datetime]


class FormReceipt(Base):
    """The stored response to a submitted form, which is replayed if the form is sent again.

    The response is encrypted with a key that only a repeat of the same form can supply.
    """

    __tablename__ = "form_receipts"

    key: Mapped[bytes] = mapped_column(primary_key=True)
    sealed: Mapped[bytes | None]  # The encrypted response. Null until the first request ends.
    created_at: Mapped[CreatedAt]


class MadeWithToken:
    """The columns that record which access token created a row. A trigger fills them in."""

    token_id: Mapped[Token | None]
    through: Mapped[str | None]  # The token's name at the time, or null for a session.
