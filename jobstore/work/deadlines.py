"""Telling a deadline that nobody renewed from one that the clock jumped over."""

import time
from collections.abc import Mapping

from sqlalchemy.orm import Session

from jobstore.database.connection import now

WATCHED_SHARE = 0.75  # of a deadline's term; whoever is alive renews it well before that

Deadline = tuple[float, float]
"""When it falls on the database's clock, and its term: how far ahead it was set."""


class DeadlineWatch:
    """One process's record of how long each deadline has gone without being renewed.

    After a laptop's sleep or a step of the clock, every deadline has passed at once, though its
    holder is about to renew it. So a deadline is missed only if it has also stayed the same for
    most of its term on the monotonic clock, which does not jump.
    """

    def __init__(self, share: float = WATCHED_SHARE) -> None:
        self._share = share
        self._first_seen: dict[str, dict[tuple[str, float], float]] = {}

    def missed(self, session: Session, kind: str, deadlines: Mapping[str, Deadline]) -> list[str]:
        """The ids of the missed ones, given all current deadlines of a kind by their ids."""
        moment, earlier = time.monotonic(), self._first_seen.get(kind, {})
        seen = {(key, at): earlier.get((key, at), moment) for key, (at, _) in deadlines.items()}
        self._first_seen[kind] = seen
        return [
            key
            for key, (at, term) in deadlines.items()
            if at <= now(session) and moment - seen[key, at] >= self._share * term
        ]
