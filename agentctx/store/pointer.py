"""The pointer: the file that names the user's store and its clone."""

import json
from pathlib import Path
from typing import Any

from agentctx._core import files, paths, text
from agentctx.errors import Damaged, InvalidInput


def location() -> Path:
    return paths.config_home() / "config.json"


def read() -> dict[str, Any]:
    """Its keys; none if there is no pointer. Raises Damaged."""
    path = location()
    with files.storage_errors("read the pointer"):
        data = files.read(path)
    if data is None:
        return {}
    try:
        pointer = json.loads(text.decode(data, str(path)))
    except (InvalidInput, ValueError, RecursionError) as error:
        raise Damaged(f"The pointer {path} is not valid JSON: {error}.", "Correct or delete it.") from None
    if not isinstance(pointer, dict):
        raise Damaged(f"The pointer {path} is not a JSON object.", "Correct or delete it.")
    return {key.lower(): value for key, value in pointer.items()}


def clone() -> Path | None:
    pointer = read()
    if not pointer.get("repo") and not pointer.get("clone"):
        return None
    named = pointer.get("clone")
    return paths.absolute(named) if isinstance(named, str) and named else paths.data_home() / "repo"
