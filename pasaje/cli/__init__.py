"""The command line. Commands import what they need as they run, so that each starts quickly."""

import asyncio
import atexit
import errno
import gc
import io
import os
import sys

import typer

from pasaje.cli import books, operator, search, servers
from pasaje.errors import CommandError
from pasaje.logs import start_logging
from pasaje.terminal import printable
from services.errors import Refusal

app = typer.Typer(
    help="Literal and semantic search over versioned books.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (servers, operator, books, search):
    app.add_typer(module.commands)


def main() -> None:
    # Idle BLAS threads would spin on the cores that the model and PostgreSQL need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage-collecting the libraries' objects at exit takes up to a second.
    atexit.register(gc.freeze)
    start_logging("text")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The terminal's encoding may lack some of a book's characters.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="pasaje")
    except (CommandError, Refusal) as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit("Error: A disk is full. Make room, and run this again.")
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.strerror}: {error.filename}. Check the path and its permissions.")
    except ValueError as error:
        if "proxy URL" not in str(error):
            raise
        sys.exit("Error: A *_PROXY variable must start with http://, https:// or socks5://.")
    except asyncio.CancelledError:
        sys.exit("Interrupted.")
