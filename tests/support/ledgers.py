"""Ledgers as other tools and people write them."""

import json

TOKEN = "ghp_" + "aB3dE5gH7j" * 3 + "kL9mN1"


def note(note_id, title, **fields):
    usual = {"kind": "lesson", "scope": "general", "title": title, "body": "", "why": ""}
    return {"id": note_id, **usual, "author": "person", "date": "2026-01-02", **fields}


def ledger(*notes):
    return {"name": "shared-agent-knowledge", "version": 1, "notes": list(notes)}


def edit(folder, change):
    """Rewrites ledger.json as `jq` would, after `change(notes)`."""
    path = folder / "ledger.json"
    content = json.loads(path.read_bytes())
    change(content["notes"])
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def titles(store):
    return [found.title for found in store.ledger]


def files_holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
