"""Reads and validates the settings, which are PASAJE_* environment variables."""

import os
import re
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    SecretStr,
    StringConstraints,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pasaje.errors import CommandError
from services.limits import Limits

BUNDLED_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
# Hosting providers add these parameters to database URLs for other clients, such as Prisma. Pasaje
# removes them.
FOR_OTHER_CLIENTS = (
    "pgbouncer",
    "supa",
    "schema",
    "connection_limit",
    "pool_timeout",
    "uselibpqcompat",
)
# If the setting named by a key is set, the settings in its value must be set too.
NEEDED_BY = {
    "smtp_url": ("mail_from", "public_url"),
    "oidc_issuer": ("oidc_client_id", "oidc_client_secret"),
    "oidc_domains": ("oidc_issuer",),
}


def _folder(for_root: str, for_others: Path) -> Path:
    """Choose a default folder for the current user.

    Root's default is outside root's home, which the user that PostgreSQL runs as cannot enter.
    """
    return Path(for_root) if os.geteuid() == 0 else for_others


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or not url.isprintable()
        or parts.port == 0
    ):
        raise ValueError("it must be an address that starts with http:// or https://")
    return url.rstrip("/")


def _postgres_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme.partition("+")[0] not in ("postgres", "postgresql"):
        raise ValueError("it must look like postgresql://user:password@host/database")
    address, _, query = rest.partition("?")
    kept = [one for one in query.split("&") if one.partition("=")[0] not in FOR_OTHER_CLIENTS]
    return f"postgresql://{address}?{'&'.join(kept)}".removesuffix("?")


def _origins(value: str | list[str]) -> list[str]:
    listed = value.replace(",", " ").split() if isinstance(value, str) else value
    return [origin if origin == "*" else _origin(origin) for origin in listed]


def _origin(text: str) -> str:
    """Normalize an origin as a browser does: in lower case, and without a default port."""
    parts = re.fullmatch(
        r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", text.lower()
    )
    if parts is None or int((parts[3] or ":0")[1:]) > 65535:
        raise ValueError(
            "it must list origins such as https://app.example.org, with commas between"
        )
    scheme, host, port = parts.groups("")
    is_default = (scheme, port) in (("http", ":80"), ("https", ":443"))
    return f"{scheme}://{host}{'' if is_default else port}"


def _domains(value: str | list[str]) -> list[str]:
    listed = value.replace(",", " ").split() if isinstance(value, str) else value
    if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)*", domain) for domain in listed):
        raise ValueError("it must list domains such as example.org, with commas between")
    return [domain.lower() for domain in listed]


def _site(url: str) -> str:
    if urlsplit(url)[2:] != ("", "", ""):
        raise ValueError("it must have no path, as in https://pasaje.example.org")
    return _origin(url)


def _smtp_url(secret: SecretStr) -> SecretStr:
    parts = urlsplit(secret.get_secret_value().strip())
    if parts.scheme not in ("smtp", "smtps") or not parts.hostname or parts.port == 0:
        raise ValueError("it must look like smtp://user:password@host:587, or start with smtps://")
    return SecretStr(parts.geturl())


def _sender(text: str) -> str:
    if "@" not in parseaddr(text)[1] or not text.isprintable():
        raise ValueError("it must look like pasaje@example.org, or Pasaje <pasaje@example.org>")
    return text


def _header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("it has a character that no token has. Copy it again")
    return SecretStr(value)


Bearer = Annotated[SecretStr, AfterValidator(_header_value)]
PostgresUrl = Annotated[str, AfterValidator(_postgres_url)]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Verbatim = Annotated[str, StringConstraints(strip_whitespace=False)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="PASAJE_", env_ignore_empty=True, str_strip_whitespace=True
    )

    data_dir: Folder = _folder("/var/lib/pasaje", platformdirs.user_data_path("pasaje"))
    cache_dir: Folder = _folder("/var/cache/pasaje", platformdirs.user_cache_path("pasaje"))
    conda_channel: str = "conda-forge"
    pandoc: str | None = None
    database_url: PostgresUrl | None = Field(None, repr=False)
    login_url: PostgresUrl | None = Field(None, repr=False)
    pool_url: PostgresUrl | None = Field(None, repr=False)
    pool_size: int = Field(10, ge=5, le=1000)
    pool_wait_seconds: PositiveFloat = 30
    turn_wait_seconds: PositiveFloat = 120

    embedding_url: HttpUrl | None = None
    embedding_model: str = BUNDLED_MODEL
    embedding_api_key: Bearer | None = None
    embedding_query_prefix: Verbatim = ""
    embedding_passage_prefix: Verbatim = ""
    embedding_wait_seconds: PositiveFloat = 5
    rerank_url: HttpUrl | None = None
    rerank_model: str | None = None
    rerank_api_key: Bearer | None = None
    chat_url: HttpUrl | None = None
    chat_model: str | None = None
    chat_api_key: Bearer | None = None
    index_on: Literal["commit", "search"] = "commit"
    search_price: int = Field(2, ge=0, le=1_000_000)
    precise_price: int | None = Field(None, ge=0, le=1_000_000)
    answer_price: int = Field(10, ge=0, le=1_000_000)
    synopsis_price: int = Field(1, ge=0, le=1_000_000)
    public_url: Annotated[HttpUrl, AfterValidator(_site)] | None = None
    smtp_url: Annotated[SecretStr, AfterValidator(_smtp_url)] | None = None
    mail_from: Annotated[str, AfterValidator(_sender)] | None = None
    oidc_issuer: HttpUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_domains: Annotated[list[str], NoDecode, BeforeValidator(_domains)] = []
    fetch_client_documents: bool = True
    open_sign_up: bool = False
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_origins)] = []

    log_format: Literal["text", "json"] | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=1, le=65535)

    url: HttpUrl | None = None
    token: Bearer | None = None


def secret_value(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def read_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        faults = (
            f"PASAJE_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise CommandError(" ".join(faults)) from None
    for name, others in NEEDED_BY.items():
        missing = [f"PASAJE_{one.upper()}" for one in others if not getattr(settings, one)]
        if getattr(settings, name) and missing:
            raise CommandError(f"PASAJE_{name.upper()} also needs {' and '.join(missing)}.")
    return settings
