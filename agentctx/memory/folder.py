"""A memory folder's files: read as people save them, and written durably under one lock."""

import datetime
import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentctx._core import files, lock, log, paths, text
from agentctx._core.deadline import Deadline
from agentctx._core.secrets import scrub
from agentctx._core.textmerge import changed_part
from agentctx.errors import Damaged, Error, InvalidInput, LimitExceeded
from agentctx.memory import parts

MAX_FILE_BYTES = 10_000_000
MAX_NAME_CHARACTERS = 60

_BOM = "\ufeff"


def file_name(label: str, given: str) -> str:
    """The stem of the file for a category, playbook or service."""
    name = "-".join(paths.fold(given).split()) if isinstance(given, str) else ""
    is_plain = len(name) <= MAX_NAME_CHARACTERS and re.fullmatch(r"\w[\w.+-]*", name)
    if not is_plain or ".." in name or parts.whole_name(f"{name}.md") != f"{name}.md" or scrub(given)[1]:
        raise InvalidInput(
            f"That is not a usable {label}.",
            f"Use up to {MAX_NAME_CHARACTERS} letters, digits, spaces and . + - _, and no secret.",
        )
    return name


def normalised(data: bytes, name: str) -> str:
    try:
        return text.decode(data, name).replace("\r\n", "\n").replace("\r", "\n")
    except InvalidInput as error:
        raise Damaged(error.message, error.remedy) from None


def is_memory_file(path: str) -> bool:
    return path.endswith(".md") and not paths.fold(path).startswith("vault/") and paths.is_safe(path)


class Folder:
    """`state` holds the lock and caches. Only a store's memory, `is_ours`, is committed by us."""

    def __init__(self, root: Path, vault: Path, state: Path, *, is_ours: bool) -> None:
        self.root, self.vault, self.state, self.is_ours = root, vault, state, is_ours

    def now(self) -> datetime.datetime:
        return datetime.datetime.now().astimezone()

    def read(self, path: str) -> str | None:
        """The whole file, parts joined, with plain line ends."""

        def part(name: str) -> str | None:
            return None if (data := self.raw(name)) is None else normalised(data, str(self.root / name))

        return parts.join(path, part)

    def raw(self, path: str) -> bytes | None:
        target = paths.under(self.root, path)
        with files.storage_errors(f"read {target}"):
            if target.is_file() and target.stat().st_size > MAX_FILE_BYTES:
                raise LimitExceeded(f"{target} has more than {MAX_FILE_BYTES:,} bytes.", "Shorten it.")
            return files.read(target)

    def names(self, subfolder: str) -> list[str]:
        try:
            found = os.listdir(self.root / subfolder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        whole = {parts.whole_name(name) if ".part" in name else name for name in found}
        return sorted(name[:-3] for name in whole if name.endswith(".md") and name[0] != ".")

    def files(self) -> list[str]:
        found = []
        for folder, subfolders, names in os.walk(self.root):
            subfolders[:] = [name for name in subfolders if name[0] != "."]
            for path in (Path(folder, name) for name in names if name[0] != "."):
                if not path.is_symlink():
                    found.append(path.relative_to(self.root).as_posix())
        return sorted(filter(is_memory_file, found))

    @contextmanager
    def locked(self, deadline: Deadline) -> Iterator["Edit"]:
        with files.storage_errors("write the memory"):
            files.make_folder(self.root, mode=0o700)
            with lock.locked(self.state / "write", deadline):
                edit = Edit(self, deadline)
                edit.finish_interrupted()
                yield edit

    @contextmanager
    def editing(self, message: str, deadline: Deadline, *, commit: bool = True) -> Iterator["Edit"]:
        """Each write in the block is durable by itself; the manifest and the commit only follow."""
        from agentctx.memory import manifest

        with self.locked(deadline) as edit:
            yield edit
            manifest.refresh(self)
            if commit and self.is_ours:
                try:
                    edit.commit(message)
                except Error as error:
                    log.warn(f"The memory is written, and will be committed later. {error}")


class Edit:
    """What may be done under the folder's lock."""

    def __init__(self, folder: Folder, deadline: Deadline) -> None:
        self._folder = folder
        self._deadline = deadline
        self._plan = folder.state / "parts.json"

    def write(self, path: str, content: str) -> tuple[str, ...]:
        """Keeps the file's byte-order mark and line ends, and returns the rules of any secrets removed."""
        old, new = (self._folder.read(path) or "").split("\n"), content.split("\n")
        head, tail = changed_part(old, new)
        changed, rules = scrub("\n".join(new[head : len(new) - tail]))
        if rules:
            content = "\n".join([*new[:head], changed, *new[len(new) - tail :]])
        found = self._folder.raw(path) or b""
        mark = _BOM if found.startswith(_BOM.encode()) else ""
        newline = "\r\n" if 2 * found.count(b"\r\n") > found.count(b"\n") else "\n"
        wanted = {
            name: mark + part.replace("\n", newline) for name, part in parts.split(path, content).items()
        }
        self._apply(dict.fromkeys(self._parts(path)) | wanted)
        return rules

    def remove(self, path: str) -> None:
        self._apply(dict.fromkeys(self._parts(path)))

    def move(self, path: str, new_path: str) -> None:
        moved = {
            parts.part_name(new_path, number): (self._folder.raw(name) or b"").decode(
                errors="surrogateescape"
            )
            for number, name in enumerate(self._parts(path), 1)
        }
        self._apply(moved | dict.fromkeys(self._parts(path)))

    def in_history(self, path: str) -> bool:
        from agentctx.memory import history

        if history.holds(self._folder, self._parts(path)):
            return True
        if self._folder.is_ours:
            self.commit("record journals before they are archived")
        return history.holds(self._folder, self._parts(path))

    def commit(self, message: str) -> None:
        from agentctx.memory import history

        with history.opened(self._folder) as repository:
            history.commit(self._folder, repository, message, self._deadline)

    def finish_interrupted(self) -> None:
        if plan := files.read(self._plan):
            self._put(json.loads(plan))
            self._plan.unlink()

    def _parts(self, path: str) -> list[str]:
        later = (parts.part_name(path, number) for number in itertools.count(2))
        return [path, *itertools.takewhile(lambda name: (self._folder.root / name).exists(), later)]

    def _apply(self, wanted: dict[str, str | None]) -> None:
        changes = {
            name: content for name, content in wanted.items() if self._folder.raw(name) != _bytes(content)
        }
        if len(changes) > 1:  # Lines move between parts, so a kill must not stop this halfway.
            files.replace(self._plan, json.dumps(changes).encode())
            self.finish_interrupted()
        else:
            self._put(changes)

    def _put(self, changes: dict[str, str | None]) -> None:
        for name, content in changes.items():
            target = paths.under(self._folder.root, name)
            if (data := _bytes(content)) is None:
                target.unlink(missing_ok=True)
            else:
                files.replace(target, data, mode=target.stat().st_mode & 0o777 if target.exists() else 0o666)


def _bytes(content: str | None) -> bytes | None:
    try:
        return None if content is None else content.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise InvalidInput("The text is not valid Unicode.", "Give it as UTF-8 text.") from None
