"""A run's card, as programs see it."""

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from agentctx.logs import values
from agentctx.logs.values import Json


@frozen
class PullRequest:
    """Where a run's work was offered."""

    number: int | None = None
    url: str | None = None

    def to_json(self) -> Json:
        """The object that is stored."""
        return values.present({"number": self.number, "url": self.url})


@frozen
class Card:
    """What a run was for and how it ended. Times are ISO 8601 text; `cost` is in US dollars, None if unknown.

    `caller` is the writing program's own data. `extra` has, under its stored name, every key that this
    version does not know and every value that does not fit its field, so writing a card back loses nothing.
    """

    id: str
    started_at: str
    status: str
    ended_at: str | None = field(default=None, kw_only=True)
    intent: str | None = field(default=None, kw_only=True)
    driver: str | None = field(default=None, kw_only=True)
    model: str | None = field(default=None, kw_only=True)
    branch: str | None = field(default=None, kw_only=True)
    pr: PullRequest | None = field(default=None, kw_only=True)
    ticket: str | None = field(default=None, kw_only=True)
    cost: float | None = field(default=None, kw_only=True)
    caller: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False, repr=False)
    extra: Mapping[str, Any] = field(factory=dict, kw_only=True, hash=False)

    def to_json(self) -> Json:
        """The object that is stored, `caller` included, with absent fields left out."""
        pr = self.pr.to_json() if isinstance(self.pr, PullRequest) else self.pr
        if self.pr and self.pr == _pull_request(self.extra.get("pr")):
            pr = self.extra["pr"]
        known = {
            "id": self.id,
            "startedAt": self.started_at,
            "endedAt": self.ended_at,
            "status": self.status,
            "intent": self.intent,
            "driver": self.driver,
            "model": self.model,
            "branch": self.branch,
            "pr": pr,
            "ticket": self.ticket,
            "cost": self.cost,
        }
        card = values.present(known)
        card |= {key: value for key, value in self.extra.items() if key not in card}
        return card | values.present({"caller": self.caller})


def card_of(card: Json) -> Card:
    """The record of any card that parses."""
    texts = {key: values.text(card.get(key)) for key in ("intent", "driver", "model", "branch", "ticket")}
    fields: Json = {
        **texts,
        "ended_at": values.text(card.get("endedAt")),
        "pr": _pull_request(card.get("pr")),
        "cost": values.amount(card.get("cost")),
        "caller": card["caller"] if isinstance(card.get("caller"), dict) else None,
    }
    required = card["id"], card["startedAt"], card["status"]
    held = Card(*required, **fields).to_json()
    extra = {key: value for key, value in card.items() if key not in held or held[key] != value}
    return Card(*required, **fields, extra=extra)


def _pull_request(value: object) -> PullRequest | None:
    if not isinstance(value, dict):
        return None
    pr = PullRequest(values.whole(value.get("number")), values.text(value.get("url")))
    return None if pr == PullRequest() else pr
