from sqlalchemy import ForeignKey, Index, false, func
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, CreatedAt, Token


class User(Base):
    __tablename__ = "users"

    id: Mapped[Token] = mapped_column(primary_key=True)
    email: Mapped[str]
    is_operator: Mapped[bool] = mapped_column(server_default=false())
    created_at: Mapped[CreatedAt]


Index("users_email_key", func.lower(User.email), unique=True)


class AccessToken(Base):
    __tablename__ = "access_tokens"

    id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), index=True)
    secret_hash: Mapped[bytes] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
