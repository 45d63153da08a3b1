"""Installs PostgreSQL and pgvector from conda-forge, into the cache."""

import logging
import os
import shutil
from pathlib import Path

from filelock import AsyncFileLock

from pasaje.errors import CommandError
from pasaje.settings import Settings

MAJOR_VERSION = "18"
PACKAGES = [f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8,<1"]

log = logging.getLogger(__name__)


async def install(settings: Settings) -> Path:
    """The folder with the programs. Uses the network only the first time."""
    prefix = settings.cache_dir / f"postgres-{MAJOR_VERSION}"
    finished = prefix / "installed"
    if not finished.exists():
        umask = os.umask(0o022)  # They may have to run as another user.
        try:
            settings.cache_dir.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(prefix.with_suffix(".lock")):
                if not finished.exists():
                    await _download(settings, prefix)
                    finished.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


async def _download(settings: Settings, prefix: Path) -> None:
    import rattler

    log.info("Downloading PostgreSQL %s and pgvector (45 MB, once)", MAJOR_VERSION)
    downloads = settings.cache_dir / "conda"
    shutil.rmtree(prefix, ignore_errors=True)  # Left by an installation that was cut short.
    try:
        packages = await rattler.solve(
            [settings.conda_channel],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads, show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, cache_dir=downloads / "packages")
    except Exception as error:  # Its errors share no base class.
        raise CommandError(
            f"Could not download PostgreSQL from {settings.conda_channel}: {str(error).strip()}\n"
            "Check the network and the disk and run this again, set PASAJE_CONDA_CHANNEL to a "
            "mirror, or set PASAJE_DATABASE_URL to a PostgreSQL server with pgvector."
        ) from error
