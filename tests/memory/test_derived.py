"""The manifest, verify and search: what is derived from the files."""

import json
import os
from datetime import date

import pytest

import agentctx

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
HEAD = "| Preference | Value | Captured |\n|---|---|---|\n"


@pytest.fixture
def memory(tmp_path):
    return agentctx.open_memory(tmp_path)


def write(memory, path, text):
    (memory.path / path).parent.mkdir(exist_ok=True)
    (memory.path / path).write_text(text)


def index(memory):
    return json.loads((memory.path / "manifest.json").read_text())


def contents(memory):
    return {path: path.read_bytes() for path in memory.path.rglob("*") if path.is_file()}


def test_the_manifest_is_right_after_each_write(memory):
    today = date.today().isoformat()
    memory.identity.set("primary languages", "Python, Go")
    assert index(memory)["identity"] == {"name": None, "primary_lang": "Python", "updated": today}
    memory.identity.set_active_project("shop", "Ship")
    assert index(memory)["active_project"] == {"name": "shop", "goal": "Ship", "updated": today}
    memory.prefs.set("ui", "theme", "dark")
    assert index(memory)["preferences"] == {"ui": {"file": "prefs/ui.md", "updated": today}}
    assert index(memory)["recent_journal"] == f"journal/{today}.md"
    memory.vault.set("weather", "hunter2")
    assert index(memory)["secrets"] == {
        "weather": {"file": "vault/weather.enc", "stored": today, "status": "active"}
    }
    memory.vault.remove("weather")
    assert index(memory)["secrets"] == {}
    assert memory.verify() == []


def test_the_manifest_names_no_journal_that_was_archived(memory):
    write(memory, "journal/2020-01-01.md", "# Journal: 2020-01-01\n")
    memory.identity.add_never_do("Guess")
    assert index(memory)["recent_journal"] == "journal/2020-01-01.md"
    memory.archive()
    assert index(memory)["recent_journal"] is None


def test_a_stale_manifest_keeps_its_unknown_keys_and_its_own_names_for_files(memory):
    write(memory, "playbooks/release.md", "# Release\n")
    os.utime(memory.path / "playbooks/release.md", (1e9, 1e9))
    entry = {"file": "playbooks/release.md", "updated": "2001-01-01T10:00:00Z", "uses": 3}
    old = {"theme": [1], "identity": {"pet": "cat"}, "playbooks": {"ship": entry, "gone": {}}, "secrets": 7}
    write(memory, "manifest.json", json.dumps(old))
    memory.identity.set("name", "Sam")
    new = index(memory)
    assert (new["theme"], new["identity"]["pet"], new["playbooks"]) == ([1], "cat", {"ship": entry})


def test_a_broken_manifest_is_rebuilt_and_kept_aside(memory, home):
    write(memory, "manifest.json", '{"mine": ')
    memory.identity.set("name", "Sam")
    assert index(memory)["identity"]["name"] == "Sam"
    assert [path.read_text() for path in home.rglob("manifest.damaged.json")] == ['{"mine": ']


def test_verify_finds_each_fault_without_a_change_and_repairs_them_all(memory):
    write(
        memory,
        "prefs/tooling.md",
        HEAD + "| pager | a | b | 2026-01-01 |\n\nAlso:\n| API key | q8Zr2LmX0vTb41Ns |\n",
    )
    write(memory, "playbooks/long.md", "# Long\n" + "1. step\n" * 250 + f"Use {TOKEN}\n")
    write(memory, "vault/weather.enc", "SERVICE: weather\nKEY: hunter2\n")
    write(memory, "journal/2020-01-01.md", "# Journal: 2020-01-01\n")
    write(memory, "archive/week-2019-W02.md", "# Week 2019-W02\n")
    write(memory, "manifest.json", json.dumps({"note": TOKEN}))
    before = contents(memory)
    found = memory.verify()
    assert contents(memory) == before and TOKEN not in repr(found)
    assert sorted(finding.code for finding in found) == sorted(
        ["manifest-stale", "journal-missing", "vault-plain", "too-long"]
        + ["archive-due"] * 2
        + ["secret", "table"] * 3
    )
    assert [finding.repaired for finding in memory.verify(repair=True)] == [True] * len(found)
    assert memory.verify() == []
    assert memory.prefs.get("tooling", "pager").value == "a | b"
    assert memory.vault.reveal("weather") == "hunter2"
    assert not any(
        word in data for data in contents(memory).values() for word in (b"ghp_", b"q8Zr2", b"hunter2")
    )


def test_what_needs_judgement_is_reported_and_left(memory):
    write(memory, "prefs/ui.md", HEAD + "| a | 1 | 01/02/2026 |\n| | 2 | 2026-01-01 |\n")
    write(memory, "playbooks/x.part3.md", "lost\n")
    (memory.path / "identity.md").write_bytes(b"caf\xe9")
    left = [finding.code for finding in memory.verify(repair=True) if not finding.repaired]
    assert sorted(left) == ["damaged", "part-missing", "table", "table"]
    assert (memory.path / "identity.md").read_bytes() == b"caf\xe9"


def test_search_covers_everything_but_the_vault(memory):
    memory.identity.set("focus", "walrus migration")
    memory.prefs.set("ui", "mascot", "walrus")
    memory.playbooks.save("feed", ["Feed the walrus"])
    write(memory, "archive/week-2019-W02.md", "# Week 2019-W02\n## Key Decisions\n- Walrus\n")
    write(memory, "vault/zoo.enc", "KEY: walrus\n")
    write(memory, "vault/notes.md", "walrus\n")
    found = {hit.path.partition("/")[0] for hit in memory.search('walrus" OR (')}
    assert found == {"identity.md", "prefs", "journal", "playbooks", "archive"}
    assert len(memory.search("walrus", limit=2)) == 2


def test_search_sees_hand_edits_and_outlives_its_index(memory, home):
    write(memory, "playbooks/a.md", f"# A\notter {TOKEN}\n")
    assert [hit.text for hit in memory.search("otter")] == ["otter [redacted:github-token]"]
    write(memory, "playbooks/a.md", "# A\nbadger\n")
    (memory.path / "playbooks/b.md").write_bytes(b"badger caf\xe9")
    assert not memory.search("otter")
    (cache,) = home.rglob("search-*.sqlite")
    cache.write_bytes(b"junk" * 2000)
    assert [hit.path for hit in memory.search("badger")] == ["playbooks/a.md"]
    (memory.path / "playbooks/a.md").unlink()
    assert not memory.search("badger")


def test_a_memory_that_was_never_used_has_no_findings_and_is_not_made_by_a_repair(store):
    assert store.memory.verify() == store.memory.verify(repair=True) == []
    assert not store.memory.path.exists()


def test_startup_leaves_out_secrets_that_were_typed_in(memory):
    write(memory, "identity.md", f"## Who\n- **Name**: Sam {TOKEN}\n## Never Do\n- Use {TOKEN}\n")
    write(memory, "prefs/ui.md", "| Preference | Value |\n|---|---|\n| API key | h7Kq2xLp9 |\n")
    write(memory, "journal/2020-01-01.md", f"## 09:00 — Handover\n- **Next**: use {TOKEN}\n")
    begun, mark = memory.startup(), "[redacted:github-token]"
    assert (begun.identity.name, begun.identity.never_do) == (f"Sam {mark}", (f"Use {mark}",))
    assert (begun.preferences[0].value, begun.handover.get("Next")) == ("[redacted:api-key]", f"use {mark}")


def test_notes_outside_any_entry_reach_the_summary_and_stay_searchable(memory):
    write(memory, "journal/2020-01-01.md", "# Journal: 2020-01-01\n\n## Morning\nAsk about the walrus.\n")
    write(memory, "journal/2020-01-02.md", "# Journal: 2020-01-02\n\n---\n")
    (path,) = memory.archive().summaries
    notable = (memory.path / path).read_text().partition("## Notable Sessions\n")[2]
    assert notable == "- 2020-01-01 — Notes | ## Morning <br> Ask about the walrus.\n"
    assert path in [hit.path for hit in memory.search("walrus")]


def test_a_blank_entry_cannot_hide_the_last_handover(memory):
    memory.journal.handover("Wrote the form")
    for fields in ({}, {"Project": "shop", "Next": " "}):
        with pytest.raises(agentctx.InvalidInput, match="says nothing"):
            memory.journal.add("Handover", fields)
    assert memory.journal.last_handover().get("Last Action") == "Wrote the form"
