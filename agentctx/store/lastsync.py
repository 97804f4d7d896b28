"""The record of the last sync, which is read without loading git."""

import datetime
import json
from contextlib import suppress

import attrs

from agentctx._core import files
from agentctx._core.secrets import scrub
from agentctx.ledger.places import Places

_NAME = "last-sync.json"


@attrs.frozen
class LastSync:
    """When a sync last ran. `code` is that of its error, or None if it succeeded."""

    time: datetime.datetime
    code: str | None
    message: str


def read(places: Places) -> LastSync | None:
    try:
        stored = json.loads(files.read(places.own / _NAME) or b"")
        time = datetime.datetime.fromisoformat(stored["time"]).astimezone(datetime.UTC)
        return LastSync(time, stored["code"], stored["message"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def record(places: Places, code: str | None, message: str) -> None:
    time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    stored = json.dumps({"time": time, "code": code, "message": scrub(message)[0][:2000]})
    with suppress(OSError):  # The outcome of the sync matters more than its record.
        files.replace(places.own / _NAME, stored.encode(), durable=False)
