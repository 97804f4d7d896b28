"""Checking and scrubbing the text that a caller gives for a journal, a playbook or a summary."""

from agentctx._core.secrets import scrub
from agentctx.errors import InvalidInput, LimitExceeded

MAX_CHARACTERS = 100_000


def cleaned(label: str, value: object, redactions: list[str], *, required: bool = False) -> str:
    """`value` without its secrets, whose rules are added to `redactions`."""
    if not isinstance(value, str):
        raise InvalidInput(f"The {label} must be text, not {type(value).__name__}.", "Give a string.")
    if len(value) > MAX_CHARACTERS:
        raise LimitExceeded(f"The {label} has more than {MAX_CHARACTERS:,} characters.", "Shorten it.")
    if required and not value.strip():
        raise InvalidInput(f"The {label} is empty.", "Give it some text.")
    text, rules = scrub(value)
    redactions += rules
    return text
