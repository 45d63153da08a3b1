"""What lets the client commands work with no settings: a note that `serve` leaves for them."""

import tempfile
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pasaje.data_folder import make_data_dir
from pasaje.errors import CommandError
from pasaje.settings import Settings

FILE = "local.json"


class LocalAccess(BaseModel):
    url: str = "http://127.0.0.1:8000"
    token: str | None = None


def recall(settings: Settings) -> LocalAccess:
    path = settings.data_dir / FILE
    try:
        return LocalAccess.model_validate_json(path.read_bytes())
    except (FileNotFoundError, PermissionError):
        return LocalAccess()
    except ValidationError:
        raise CommandError(
            f"{path} is damaged. Mend it, or delete it and set PASAJE_TOKEN."
        ) from None


def remember(settings: Settings, **changes: str) -> None:
    """Only its owner can read the file, and it is replaced whole."""
    access = recall(settings).model_copy(update=changes)
    with tempfile.NamedTemporaryFile(
        "w", dir=make_data_dir(settings.data_dir), delete=False
    ) as draft:
        draft.write(access.model_dump_json(indent=2))
    Path(draft.name).replace(settings.data_dir / FILE)
