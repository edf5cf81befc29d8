"""The commands that query a job, or a folder of its results."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from typer import Argument, BadParameter, Option

from gpu_core.data.readers.options import ReadOptions
from gpu_core.results.schemas import (
    Candidate,
    Link,
    NeighborOptions,
    NewNode,
    Query,
    UserQuery,
)
from gpu_core.spec.errors import InputError
from gpu_core.spec.fields import explain
from graphkiln.cli.flag_groups import with_flag_groups
from graphkiln.cli.flags import AsJson, Limit, ServiceFlags, assignments
from graphkiln.cli.target_flags import Exact, Prefix, TargetFlags
from graphkiln.client.buckets import is_url
from graphkiln.workflow.order import check_file_or_id
from graphkiln.workflow.terminal import complain, print_json, print_table

JobOrFolder = Annotated[
    str, Argument(metavar="RESULTS", help="A folder that `run` filled, a job's id, or @alias.")
]
Count = Annotated[int, Option("-k", "--k", help="How many to list for each.")]
Known = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="For a folder without its links: the training file."),
]
KnownOptions = Annotated[
    list[str] | None,
    Option(metavar="OPTION=VALUE", help="How that file was read, such as kind=text."),
]


_END_OF_CALENDAR = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_MARKS = {True: "yes", False: "no", None: None}


class Neighbor(Candidate):
    of: str


@with_flag_groups
def neighbors(
    source: JobOrFolder,
    ids: Annotated[list[str], Argument(help="The nodes to start from.")],
    service: ServiceFlags,
    k: Count = 10,
    exclude_linked: Annotated[
        bool, Option("--exclude-linked", help="Leave out nodes that are linked to it already.")
    ] = False,
    prefix: Prefix = "",
    exact: Exact = False,
    known: Known = None,
    known_option: KnownOptions = None,
    as_json: AsJson = False,
) -> None:
    """List the nodes whose vectors are nearest."""
    options: dict[str, Any] = {
        "k": k,
        "exclude_linked": exclude_linked,
        "prefix": prefix,
        "exact": exact,
    }
    NeighborOptions(**options)  # a mistake is named before anything is sent
    answers = _ask(source, service, "neighbor_lists", ids, options, known, known_option)
    found = [Neighbor(of=each.query.id, **dict(it)) for each in answers for it in each.items]
    if as_json:
        print_json(found)
    elif found:
        print_table(("NODE", "NEIGHBOR", "SCORE"), ((n.of, n.id, f"{n.score:.4f}") for n in found))
    _fail_on([each.error.detail for each in answers if each.error])


@with_flag_groups
def predict(
    source: JobOrFolder,
    service: ServiceFlags,
    targets: TargetFlags,
    relation: Annotated[str | None, Option(help="For triples.")] = None,
    head: Annotated[list[str] | None, Option(help="Predict its tails. May be repeated.")] = None,
    tail: Annotated[list[str] | None, Option(help="Predict its heads. May be repeated.")] = None,
    k: Count = 10,
    filter_known: Annotated[bool, Option(help="Leave out the links it was trained on.")] = True,
    any_type: Annotated[
        bool, Option("--any-type", help="Also list types that the relation never links.")
    ] = False,
    known: Known = None,
    known_option: KnownOptions = None,
    as_json: AsJson = False,
) -> None:
    """List the likeliest links from a node, or complete triples."""
    queries = [Query(head=name, relation=relation) for name in head or ()]
    queries += [Query(tail=name, relation=relation) for name in tail or ()]
    if not queries:
        raise BadParameter("give the end of the link that you know", param_hint="--head or --tail")
    options = {"k": k, "filter_known": filter_known, "any_type": any_type, **targets.options()}
    answers = _ask(source, service, "predict", queries, options, known, known_option)
    if filter_known and any(it.known is None for each in answers for it in each.items):
        complain("Known triples are among these. To leave them out, add --known FILE.")
    rows = [
        (query.head or it.id, relation, query.tail or it.id, f"{it.score:.4f}", _MARKS[it.known])
        for query, each in zip(queries, answers, strict=True)
        for it in each.items
    ]
    if as_json:
        print_json(answers)
    elif rows:
        headings = ("HEAD", "RELATION", "TAIL", "SCORE") + ("KNOWN",) * (not filter_known)
        print_table(headings, (row[: len(headings)] for row in rows))
    _fail_on([each.error.detail for each in answers if each.error])


@with_flag_groups
def recommend(
    source: JobOrFolder,
    service: ServiceFlags,
    targets: TargetFlags,
    user: Annotated[list[str] | None, Option(help="A user. May be repeated.")] = None,
    item: Annotated[
        list[str] | None, Option(help="One of their latest items, oldest first. May be repeated.")
    ] = None,
    k: Count = 10,
    exclude_seen: Annotated[bool, Option(help="Leave out the user's own items.")] = True,
    known: Known = None,
    known_option: KnownOptions = None,
    as_json: AsJson = False,
) -> None:
    """List the items that a user is likeliest to want."""
    if not (user or item):
        raise BadParameter(
            "name a user, their latest items, or both", param_hint="--user or --item"
        )
    queries = [UserQuery(user=name, items=item or None) for name in user or (None,)]
    options = {"k": k, "exclude_seen": exclude_seen, **targets.options()}
    answers = _ask(source, service, "recommend", queries, options, known, known_option)
    for name in (each.query.user for each in answers if each.fallback):
        who = "this user" if name is None else f"the user {name!r}"
        complain(f"The job knows no history of {who}, who gets the popular items.")
    rows = [
        (each.query.user, it.id, f"{it.score:.4f}", _MARKS[it.known])
        for each in answers
        for it in each.items
    ]
    if as_json:
        print_json(answers)
    elif rows:
        headings = ("USER", "ITEM", "SCORE") + ("SEEN",) * (not exclude_seen)
        print_table(headings, (row[: len(headings)] for row in rows))


@with_flag_groups
def history(
    source: JobOrFolder,
    user: Annotated[str, Option(help="Whose items to list.")],
    service: ServiceFlags,
    limit: Limit = 100,
    repeats: Annotated[
        bool, Option("--repeats", help="List each event, in place of each item once.")
    ] = False,
    known: Known = None,
    known_option: KnownOptions = None,
    as_json: AsJson = False,
) -> None:
    """List a user's items in the dataset, the latest first."""
    options = {"limit": limit, "repeats": repeats}
    items = _call(source, service, "history", user, options, known, known_option)
    if as_json:
        print_json(items)
    else:
        rows = ((it.id, f"{it.weight:g}", _moment(it.time)) for it in items)
        print_table(("ITEM", "WEIGHT", "TIME (UTC)"), rows)


def _moment(seconds: float | None) -> object:
    """A time may be any number, and so beyond the calendar."""
    if seconds is None or not 0 <= seconds < _END_OF_CALENDAR:
        return seconds
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


@with_flag_groups
def score(
    source: JobOrFolder,
    head: Annotated[str, Option(help="Where the links start.")],
    tail: Annotated[list[str], Option(help="Where one ends. May be repeated.")],
    service: ServiceFlags,
    relation: Annotated[str | None, Option(help="For triples.")] = None,
    known: Known = None,
    known_option: KnownOptions = None,
    as_json: AsJson = False,
) -> None:
    """Score given edges or triples. Higher is likelier."""
    links = [Link(head=head, relation=relation, tail=name) for name in tail]
    answers = _ask(source, service, "score", links, {}, known, known_option)
    rows = [(head, relation, it.link.tail, f"{it.score:.4f}") for it in answers if not it.error]
    if as_json:
        print_json(answers)
    elif rows:
        print_table(("HEAD", "RELATION", "TAIL", "SCORE"), rows)
    _fail_on([each.error.detail for each in answers if each.error])


@with_flag_groups
def embed(
    source: JobOrFolder,
    service: ServiceFlags,
    nodes: Annotated[
        Path | None,
        Argument(help='A line for each: {"id": "x", "neighbors": ["a"], "features": [0.5, 1]}'),
    ] = None,
    id_: Annotated[str, Option("--id", help="In place of a file: one node's id.")] = "new",
    neighbor: Annotated[list[str] | None, Option(help="Its neighbour. May be repeated.")] = None,
    feature: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Its feature. May be repeated.")
    ] = None,
    k: Annotated[int | None, Option("-k", "--k", help="Also list so many nearest ids.")] = None,
    prefix: Prefix = "",
    exact: Exact = False,
    as_json: AsJson = False,
) -> None:
    """Give vectors to nodes or items that the job never saw. Prints a line of JSON for each."""
    if bool(nodes) == bool(neighbor or feature):
        raise BadParameter("give either a file of nodes, or --neighbor and --feature for one")
    if nodes:
        lines = enumerate(nodes.read_text("utf-8-sig", "replace").split("\n"), 1)
        asked = [_new_node(number, line) for number, line in lines if line.strip()]
    else:
        features = assignments(feature, "--feature") or None
        asked = [
            NewNode.model_validate({"id": id_, "neighbors": neighbor or [], "features": features})
        ]
    answers = _ask(
        source, service, "embed_nodes", asked, {"k": k, "prefix": prefix, "exact": exact}
    )
    if as_json:
        print_json(answers)
    else:
        for each in answers:
            if not each.error:
                print(each.model_dump_json(exclude={"warning"}, exclude_none=True))
    _fail_on([f"{each.id}: {each.error.detail}" for each in answers if each.error])


def _new_node(number: int, line: str) -> NewNode:
    try:
        return NewNode.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join([f"Line {number}", *map(str, first["loc"][:1])])
        raise InputError(f"{place}: {explain(first)}. Give one JSON object on each line.") from None


def _ask(source: str, service: ServiceFlags, *question: Any) -> list[Any]:
    """`_call` for a batch of queries. Prints their warnings."""
    answers = _call(source, service, *question)
    for warning in filter(None, dict.fromkeys(each.warning for each in answers)):
        complain(f"Warning: {warning}")
    return answers


def _call(
    source: str,
    service: ServiceFlags,
    method: str,
    asked: object,
    options: dict[str, Any],
    known: Path | None = None,
    known_options: list[str] | None = None,
) -> list[Any]:
    """The answers from a method that `Embeddings` and `Client` both have."""
    if Path(source).is_dir() or is_url(source):
        from graphkiln.in_memory.embeddings import Embeddings  # which needs Arrow
        from graphkiln.workflow.saved import load_model

        model = load_model(source, known, assignments(known_options, "--known-option"))
        return getattr(Embeddings(model), method)(asked, **options)
    if not source.startswith(("job_", "@")):
        raise InputError(f"{source} is neither a folder of results nor the id of a job.")
    with service.remote_steps() as steps, ExitStack() as stack:
        if isinstance(table := options.get("candidates"), dict):
            if body := check_file_or_id(dataset := table["dataset"]):  # kept only for this query
                dataset = steps.upload(body, "labels", ReadOptions(**table["options"])).id
                stack.callback(steps.discard, dataset)
            options = options | {"candidates": {"dataset": dataset, "labels": table["labels"]}}
        return getattr(steps.client, method)(source, asked, **options)


def _fail_on(problems: Sequence[str]) -> None:
    for problem in dict.fromkeys(problems):
        complain(f"Error: {problem}")
    if problems:
        raise typer.Exit(1)
