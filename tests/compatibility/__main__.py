from compatibility import SNAPSHOT, promises

SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promises())), encoding="utf-8")
