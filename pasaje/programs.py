"""Installs the programs that Pasaje runs, from conda-forge into the cache."""

import asyncio
import logging
import os
import shutil
from asyncio.subprocess import PIPE
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from pasaje.errors import CommandError
from pasaje.settings import Settings, read_settings
from services.errors import Invalid
from services.pandoc import Pandoc
from services.reasons import Reason

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """A set of programs that is installed from conda-forge at its first use."""

    name: str
    folder: str
    packages: tuple[str, ...]
    megabytes: int
    alternative: str
    from_pypi: tuple[str, ...] = ()  # To install these, `packages` must include Python and pip.

    def is_installed(self, settings: Settings) -> bool:
        return (settings.cache_dir / self.folder / "installed").exists()

    def programs(self, settings: Settings) -> Path:
        return settings.cache_dir / self.folder / "bin"

    async def install(self, settings: Settings) -> Path:
        """Download the programs unless they are installed, and return their folder."""
        prefix = settings.cache_dir / self.folder
        if not self.is_installed(settings):
            umask = os.umask(0o022)  # Another user may have to run the programs.
            try:
                settings.cache_dir.mkdir(parents=True, exist_ok=True)
                async with AsyncFileLock(f"{prefix}.lock"):
                    if not self.is_installed(settings):
                        await self._download(settings, prefix)
                        if self.from_pypi:
                            await self._add_from_pypi(prefix)
                        (prefix / "installed").touch()
            finally:
                os.umask(umask)
        return self.programs(settings)

    async def _download(self, settings: Settings, prefix: Path) -> None:
        import rattler

        log.info("Downloading %s (%s MB, once)", self.name, self.megabytes)
        downloads = settings.cache_dir / "conda"
        # An interrupted installation may have left this folder.
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            packages = await rattler.solve(
                [settings.conda_channel],
                self.packages,
                gateway=rattler.Gateway(cache_dir=downloads, show_progress=True),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(packages, prefix, cache_dir=downloads / "packages")
        except Exception as error:  # rattler's errors share no base class.
            raise CommandError(
                f"Could not download {self.name} from {settings.conda_channel}: "
                f"{str(error).strip()}\nCheck the network and the disk and run this again, set "
                f"PASAJE_CONDA_CHANNEL to a mirror, or {self.alternative}."
            ) from error

    async def _add_from_pypi(self, prefix: Path) -> None:
        command = "-I", "-m", "pip", "install", "--quiet", *self.from_pypi
        pip = await asyncio.create_subprocess_exec(prefix / "bin/python", *command, stderr=PIPE)
        _, complaint = await pip.communicate()
        if pip.returncode:
            raise CommandError(
                f"Could not download {self.name} from PyPI: {complaint.decode().strip()}\n"
                f"Check the network and the disk and run this again, or {self.alternative}."
            )


POSTGRES = Download(
    "PostgreSQL and pgvector",
    "postgres-18",
    ("postgresql 18.*", "pgvector >=0.8,<1"),
    45,
    "set PASAJE_DATABASE_URL to a PostgreSQL server with pgvector",
)
PATRONI = Download(
    "Patroni and etcd",
    "patroni-4.1",
    ("etcd >=3.4,<4", "python 3.12.*", "pip"),
    80,
    "use compose.cluster.yaml",
    from_pypi=("patroni[etcd3,psycopg3]==4.1.*",),
)
PANDOC = Download("pandoc", "pandoc-3.12", ("pandoc 3.12.*",), 25, "set PASAJE_PANDOC to your own")


async def find_pandoc(settings: Settings, may_download: bool) -> Pandoc:
    """Find the configured or installed pandoc, downloading it if that is allowed."""
    if settings.pandoc:
        if may_download and not shutil.which(settings.pandoc):
            log.error("PASAJE_PANDOC names no program: %s", settings.pandoc)
            raise Invalid(Reason.NO_PANDOC)
        return Pandoc(shutil.which(settings.pandoc))
    if not may_download and not PANDOC.is_installed(settings):
        return Pandoc(None)
    try:
        return Pandoc(str(await PANDOC.install(settings) / "pandoc"))
    except (CommandError, OSError) as error:
        log.error("%s", error)
        raise Invalid(Reason.NO_PANDOC) from None


if __name__ == "__main__":  # This installs pandoc for a container image, or for offline use.
    print(asyncio.run(PANDOC.install(read_settings())) / "pandoc")
