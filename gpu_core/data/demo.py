"""The made-up graph of the demo: members of clubs, most of whose friends are in their own."""

import random
from itertools import combinations

CLUBS = ("chess", "choir", "cycling", "drama", "garden", "hiking", "pottery", "rowing")
_CLUB_OF = {f"{club}-{member:02}": club for club in CLUBS for member in range(40)}


def friendships() -> str:
    """The edges, as CSV."""
    chance = random.Random(1).random
    return "source,target\n" + "".join(
        f"{one},{other}\n"
        for one, other in combinations(_CLUB_OF, 2)
        if chance() < (0.25 if _CLUB_OF[one] == _CLUB_OF[other] else 0.005)
    )


def memberships() -> str:
    """The labels, as CSV."""
    return "node,label\n" + "".join(f"{person},{club}\n" for person, club in _CLUB_OF.items())
