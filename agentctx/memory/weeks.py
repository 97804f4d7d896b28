"""Where each day's journal and each week's summary lives, and when it is old. Pure."""

import re
from datetime import date, timedelta

from agentctx.memory import parts

ARCHIVE_AFTER_DAYS = 7
SHELVE_AFTER_DAYS = 30


def journal_path(day: date) -> str:
    return f"journal/{day}.md"


def day_of(path: str) -> date | None:
    """The day whose journal this is, or is a part of."""
    folder, _, name = parts.whole_name(path).partition("/")
    return day_named(name.removesuffix(".md")) if folder == "journal" else None


def day_named(stem: str) -> date | None:
    try:
        return date.fromisoformat(stem) if re.fullmatch(r"\d{4}-\d\d-\d\d", stem) else None
    except ValueError:
        return None


def week_of(day: date) -> str:
    year, week, _ = day.isocalendar()
    return f"{year:04}-W{week:02}"


def week_named(stem: str) -> str | None:
    found = re.fullmatch(r"(?i)week-(\d{4})-W(\d\d?)", stem)
    try:
        return week_of(date.fromisocalendar(int(found[1]), int(found[2]), 1)) if found else None
    except ValueError:
        return None


def monday_of(week: str) -> date:
    return date.fromisocalendar(int(week[:4]), int(week[-2:]), 1)


def first_week_within(days: int, today: date) -> str:
    """Every day of an earlier week is more than `days` old. Weeks sort as text."""
    return week_of(today - timedelta(days))


def summary_folder(week: str, today: date) -> str:
    return f"archive/{week[:4]}" if week < first_week_within(SHELVE_AFTER_DAYS, today) else "archive"
