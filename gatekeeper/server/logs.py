"""One JSON object on each line of stderr, with no token and no password."""

import json
import logging
import re
from datetime import UTC, datetime

from gatekeeper.common.passwords import mask_passwords
from gatekeeper.ledger.tokens import PREFIX

_TOKEN = re.compile(rf"{PREFIX}[0-9a-f]{{16,}}|\beyJ[\w-]+\.[\w-]+\.[\w-]*")
_logger = logging.getLogger("gatekeeper.server")


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


def start_logging() -> None:
    """Send the server's log, with the libraries' messages and warnings, to stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps({key: _clean(value) for key, value in line.items() if value is not None})


def _clean(value: object) -> object:
    return _TOKEN.sub("***", mask_passwords(value)) if isinstance(value, str) else value
