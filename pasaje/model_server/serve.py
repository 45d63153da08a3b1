"""`pasaje model-server`."""

import logging
import os
import socket
import sys

from pasaje.errors import CommandError
from pasaje.http import local_url, serving
from pasaje.lifetime import forever, in_thread
from pasaje.model_server.app import create_app
from pasaje.model_server.encoder import Encoder
from pasaje.model_server.weights import download
from pasaje.settings import Settings

log = logging.getLogger(__name__)


async def serve_model(settings: Settings, listener: socket.socket, *, is_child: bool) -> None:
    folder = await in_thread(download, settings.cache_dir)
    try:
        encoder = Encoder(folder, int8=True)
    except (ValueError, LookupError) as error:
        raise CommandError(
            f"The model's files are damaged ({error}). Delete {folder} to download them again."
        ) from None
    async with serving(create_app(encoder, settings.cache_dir), listener):
        if is_child:
            await in_thread(os.read, sys.stdin.fileno(), 1)  # Returns once the parent is gone.
        else:
            log.info("Serving embeddings at %s/v1", local_url(listener))
            await forever()
