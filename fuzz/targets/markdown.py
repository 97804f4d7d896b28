"""Memory's Markdown: a value put into any file reads back, and leaves the other values as they were."""

from datetime import datetime

from agentctx.memory import entries, identityfile, keyed, parts, playbooks, preftable, summary
from agentctx.memory.markdown import escape, unescape

_NOW = datetime(2026, 1, 5, 9, 30)

# A byte that picks the kind of file, a value, a NUL, and the file.
SEEDS = [
    b"0a|b\0# Journal\n\n## 09:00 - Handover\n- **Next**: x\n  y\n```\n## 10:00 - z\n```\n",
    b"1a|b\0# UI\n\n| Preference | Value | Captured |\n|---|---|---|\n| theme | dark | 2026-01-01 |\n",
    b"2a|b\0# Identity\n## Who\n- **Name**: A\n  B\n## Current Focus\nx\n## Never Do\n- y\n",
    b"3a|b\0# Release\n\n1. one\n   more\n2. two\n\n## Gotchas\n- three\n",
    b"4a|b\0# Week\n\n## Notable Sessions\n- 2026-01-05 09:00 - Handover | **Next**: x | y\n",
]
WORDS = ["\n```\n", "<!--", "-->", "<br>", "&#10;", "\\|", "|---|", "\n## ", "\n- ", "\n  ", "**", "\u2028"]


def check(data: bytes) -> None:
    value, _, text = data[1:].decode(errors="replace").partition("\0")
    assert unescape(escape(value)) == value
    assert len(escape(value).splitlines()) <= 1
    kinds = (_journal, _preferences, _identity, _playbook, _summary)
    # Files reach the parsers with their line ends made uniform.
    kinds[(data or b"0")[0] % 48 % len(kinds)](text.replace("\r", "\n"), value if value.strip() else "x")


def _journal(text: str, value: str) -> None:
    before = entries.parse(_NOW.date(), text)
    added = entries.appended(text, _NOW, entries.DECISION, {"Decision": value})
    after = entries.parse(_NOW.date(), added)
    assert after[: len(before)] == before
    assert after[-1].fields == {"Decision": value}
    entries.merge("", text, added)
    summary.handovers(summary.build("2026-W02", after))


def _preferences(text: str, value: str) -> None:
    before = _values(preftable.parse(text))
    item = keyed.Line("", 0, key="theme", label="theme", value=value, when="2026-01-05")
    assert _values(preftable.parse(preftable.put(text, item))) == before | {"theme": value}
    assert _values(preftable.parse(preftable.mend(text))) == before
    list(preftable.faults(text))
    preftable.with_secrets_redacted(text)


def _identity(text: str, value: str) -> None:
    item = keyed.Line("", 0, key="name", label="Name", value=value)
    assert _values(identityfile.parse(identityfile.put(text, item)))["name"] == value


def _playbook(text: str, value: str) -> None:
    revised = playbooks._revised(text, None, [value, "last"], None)
    assert playbooks._parse("name", revised).steps == (value, "last")


def _summary(text: str, value: str) -> None:
    summary.handovers(summary.merge("", text, value))
    assert (parts.join("a.md", parts.split("a.md", text).get) or "") == text


def _values(lines: list[keyed.Line]) -> dict[str, str]:
    return {key: line.value for key, line in keyed.items(lines).items()}
