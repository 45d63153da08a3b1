"""Logs to stderr, in short lines for a terminal and in JSON for anything else."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

from api.request_id import request_id


class TextFormatter(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        """Format an exception chain as its types, SQLSTATEs and stack frames.

        The exceptions' messages are left out, since they may quote a book or a secret.
        """
        lines: list[str] = []
        error, seen = exc_info[1], set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            facts = filter(None, (getattr(error, name, None) for name in ("sqlstate", "errno")))
            lines.append(" ".join([type(error).__qualname__, *map(str, facts)]) + "\n")
            lines += traceback.format_tb(error.__traceback__)
            grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
            error = grouped or error.__cause__ or error.__context__
        return "".join(lines).rstrip()


class JsonFormatter(TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def start_logging(log_format: str | None) -> None:
    as_json = (log_format or ("text" if sys.stderr.isatty() else "json")) == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter() if as_json else TextFormatter("%(asctime)s %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("pasaje", "services", *["api"] * as_json):
        logging.getLogger(package).setLevel(logging.INFO)
    # The MCP library's log quotes the messages that it rejects.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
