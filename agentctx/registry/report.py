"""The registry as Markdown. It is rendered from rows, and never read back."""

import re
from collections.abc import Iterable, Mapping


def render(sections: Mapping[str, Iterable[str]]) -> str:
    blocks = ["# Registry"]
    for heading, items in sections.items():
        blocks += [f"## {heading}", "\n".join(f"- {_as_text(item)}" for item in items) or "None."]
    return "\n\n".join(blocks) + "\n"


def _as_text(item: str) -> str:
    return re.sub(r"[\\`*_<>\[\]#|&]", r"\\\g<0>", " ".join(item.split()))
