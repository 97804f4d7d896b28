"""What users may rely on. `PYTHONPATH=tests python -m compatibility` rewrites the snapshot."""

from pathlib import Path

from compatibility import commands, names

SNAPSHOT = Path(__file__).with_name("snapshot.txt")
SAMPLES = Path(__file__).with_name("samples")  # Never rewritten: a new format gets a new sample.


def promises():
    return names.promises() | commands.promises()
