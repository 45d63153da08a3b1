import os
from pathlib import Path


def make_data_dir(folder: Path) -> Path:
    """What is inside closes itself. For root, the user that Postgres runs as must pass through."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(exist_ok=True)
        missing.chmod(0o711 if os.geteuid() == 0 else 0o700)
    return folder
