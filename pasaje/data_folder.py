"""Creates the data folder."""

import os
from pathlib import Path


def make_data_dir(folder: Path) -> Path:
    """Create the folder and its parents, private to the user.

    When Pasaje runs as root, other users may traverse the folders, since PostgreSQL then runs as
    another user. The files and folders inside get their own permissions.
    """
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(exist_ok=True)
        missing.chmod(0o711 if os.geteuid() == 0 else 0o700)
    return folder
