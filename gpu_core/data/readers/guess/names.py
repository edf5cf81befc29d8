"""What people call their columns."""

import re
from functools import cache
from itertools import permutations, product, zip_longest

from gpu_core.data.readers.options import ROLES

MARK = "[\t;|,]|::"
"""A delimiter, which no column's name has."""

# Within a role, an earlier word wins.
_STARTS = "source src from head subject subj origin start sender parent follower citing"
_ENDS = "target dst dest destination tgt trg to tail object obj end receiver recipient child"
_USERS = "user customer reader author member visitor person actor"
_ITEMS = "item movie film product book isbn song track artist business venue game paper tag"
_WORDS = {
    "user": f"{_USERS} uid reviewer client buyer session playlist",
    "item": f"{_ITEMS} iid asin sku article video anime",
    "source": f"{_STARTS} quelle von",
    "target": f"{_ENDS} followee followed cited ziel nach",
    "weight": "weight weights wt w value count cnt frequency freq score strength rating amount "
    "similarity gewicht poids peso",
    "confidence": "weight weights confidence rating count cnt frequency freq score strength plays "
    "playcount clicks views quantity qty stars overall wt w gewicht poids peso",
    "like": "clicked click liked like purchased bought converted watched label",
    "certainty": "weight confidence conf probability prob score",
    "time": "timestamp datetime time ts unixtime date created epoch",
    "head": f"head subject {_STARTS} h s",
    "relation": "predicate relation pred rel relationship relationtype edgetype interaction "
    "property edge type label r p",
    "tail": f"tail object {_ENDS} t o",
    "node": "node id vertex entity name",
    "label": "label class category group community cluster topic labels modularityclass type "
    "target tag y",
    "id": "id node vertex entity name word token key index",
    "vector": "vector embedding vectors embeddings emb features",
}
_ASIDES = "index idx row rowid key suid id edgeid type label kind note notes comment description"
_TOPICS = {
    "time": "time timestamp ts date datetime year month day created updated at epoch unixtime",
    "span": "start end from to",  # above dates, these are not an edge's ends
    "price": "price cost revenue sales spend discount tax usd eur",
    "record": "invoice order transaction receipt event review row",
    "thing": f"{_USERS} {_ITEMS} node vertex entity name friend gene protein drug disease page "
    "word character account city station airport interactor caller callee buyer seller payer payee "
    "employee manager cause effect e n v",
}
_PAIRS = {
    *((start, end) for start in _WORDS["source"].split() for end in _WORDS["target"].split()),
    *(tuple(pair) for pair in ("12", "01", "ab", "xy", "uv", "ij")),
    ("left", "right"),
}
_LETTERS = {"uv", "uvw", "ij", "ijw", "st", "hrt", "htr", "spo", "sro"}
_PREFIXES = ("", "node", "id", "edge")
_SUFFIXES = (
    ("", "node", "vertex", "entity"),
    ("", "id", "uid", "uuid", "name", "index", "idx", "label"),
)
_LETTER = re.compile(r"[^\W\d_]")
_ID_SPACE = re.compile(r"[^:]*:(START|END)_ID\((.{1,100})\)")  # as Neo4j's importer takes it


def typed(heading: str) -> tuple[str, str | None]:
    """The name and the type in a heading of RecBole's, such as `user_id:token`."""
    match = re.fullmatch(r"(.+):((?:token|float)(?:_seq)?)", heading)
    return (match[1], match[2]) if match else (heading, None)


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", typed(name)[0][:200])
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def compact(name: str) -> str:
    declared = _ID_SPACE.fullmatch(name)
    return "".join(words(declared[1] if declared else name))


def id_spaces(headings: list[str]) -> list[str] | None:
    """The names in `:START_ID(Person)` and `:END_ID(Tag)`, if they differ."""
    spaces = [match[2] for match in map(_ID_SPACE.fullmatch, headings) if match]
    return spaces if len(set(spaces)) == 2 else None


def all_named(role: str, names: dict[int, str]) -> list[int]:
    """The columns whose names say that they have this role, the plainest first."""
    known, ranks = _WORDS[role].split(), _ranks(role)
    ranked = {at: ranks[it] for at, name in names.items() if (it := compact(name)) in ranks}
    found = sorted(ranked, key=ranked.__getitem__)
    if role in ("weight", "confidence", "like", "certainty", "label", "relation", "time"):
        usable = {at: words(it) for at, it in names.items() if says("time", it) == (role == "time")}
        found += [at for it in known for at in usable if it[1:] and it in usable[at]]
    return list(dict.fromkeys(found))


@cache
def _ranks(role: str) -> dict[str, int]:
    """Every compact name of a role. Its bare words rank before those with a prefix or a suffix."""
    known = _WORDS[role].split()
    affixed = [map("".join, product(_PREFIXES, [it], *_SUFFIXES)) for it in known if len(it) > 1]
    groups = [*([word] for word in known), *affixed]
    return {name: rank for rank, group in reversed([*enumerate(groups)]) for name in group}


def named(role: str, names: dict[int, str]) -> int | None:
    return next(iter(all_named(role, names)), None)


def are_rivals(role: str, names: list[str]) -> bool:
    """As `song` and `artist` are. `item` wins, and `song_id` is the same thing as `song_name`."""
    return role not in compact(names[0]) and len({compact(name)[:4] for name in names}) > 1


def paired(names: dict[int, str]) -> tuple[int, int] | None:
    """Two columns named alike, such as `gene_a` and `gene_b`, or `from_city` and `to_city`."""
    usable = [(at, words(name)) for at, name in names.items() if not says("time", name)]
    for (first, one), (second, other) in permutations(usable[:100], 2):
        differing = [pair for pair in zip_longest(one, other) if pair[0] != pair[1]]
        if len(differing) == 1 and differing[0] in _PAIRS and not "".join(one).isdigit():
            return first, second
    return None


def says(topic: str, name: str) -> bool:
    """Some word of the name belongs to this one of the `_TOPICS`."""
    return any(re.sub("(?:id|no)$", "", word) in _TOPICS[topic].split() for word in words(name))


def is_row_index(name: str) -> bool:
    return name in ("", "#") or name.startswith(("Unnamed: ", "__index_level_"))


def is_measure(name: str) -> bool:
    is_weight = any(all_named(role, {0: name}) for role in ("weight", "confidence", "certainty"))
    return is_weight or says("time", name) or says("price", name)


def is_aside(name: str) -> bool:
    """The column describes the row, rather than naming one of its nodes."""
    return compact(name) in _ASIDES.split() or bool(all_named("like", {0: name}))


def is_generic(name: str) -> bool:
    """A name that a program made up, and that says no more than the column's position."""
    return re.fullmatch(r"(?i)(?:_?c|f|v|x|col(?:umn)?[ _]?)?\d{1,2}", name) is not None


def names_every_role(cells: list[str], kind: str) -> bool:
    short = ((at, cell) for at, cell in enumerate(cells[:2000]) if 1 < len(cell) < 40)
    plain = {at: cell for at, cell in short if _LETTER.search(cell) and not re.search(MARK, cell)}
    return len({named(role, plain) for role in ROLES[kind]} - {None}) == len(ROLES[kind])


def sounds_like_names(cells: list[str], kind: str) -> bool:
    """Weaker than `names_every_role`: data can sound like this too."""
    cells = [cell for cell in cells[:100] if cell]
    telling = {"source", "target", "src", "dst", "id", "suid", "node"}
    telling |= {"label", "class"} if kind == "labels" else set()
    plain = (cell for cell in cells if not re.search(MARK, cell))
    if any(words(cell)[-1:] == ["id"] or compact(cell) in telling for cell in plain):
        return True
    known = set(" ".join([*_WORDS.values(), _TOPICS["thing"], _TOPICS["time"]]).split())
    stems = (set(words(cell)) - set("012abxy") if cell[1:] else None for cell in cells)
    return "".join(cells).lower() in _LETTERS or all(stem and stem <= known for stem in stems)
