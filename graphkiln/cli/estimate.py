"""`graphkiln estimate`: the memory that a job would need."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from gpu_core.catalog import task_of
from gpu_core.data.readers.options import ReadOptions
from gpu_core.spec.fields import readable
from graphkiln.cli.flag_groups import with_flag_groups
from graphkiln.cli.flags import (
    DEFAULT_URL,
    AsJson,
    FeatureOptions,
    KindFlag,
    ServiceFlags,
    assignments,
)
from graphkiln.cli.spec_flags import SpecFlags
from graphkiln.client.body import Body
from graphkiln.workflow.order import (
    GUESSED_GRAPH,
    check_file_or_id,
    check_kind,
    check_spec,
    implied_kind,
    is_for_recommending,
    is_graph_to_lay_out,
    is_id,
    uploads_of,
)
from graphkiln.workflow.terminal import complain, print_json, print_table, say
from jobstore.resources import Estimate


@with_flag_groups
def estimate(
    flags: SpecFlags,
    service: ServiceFlags,
    options: ReadOptions,
    data: Annotated[str | None, Argument(help="A file, or the id of a dataset or job.")] = None,
    dataset: Annotated[str | None, Option(help="The same as the argument.")] = None,
    nodes: Annotated[
        int | None, Option(help="With --edges or --features, in place of data.")
    ] = None,
    edges: Annotated[int | None, Option(help="Distinct edges or triples.")] = None,
    features: Annotated[
        int | None,
        Option(help="Numbers in each vector or each node's features. A file: --set features=FILE."),
    ] = None,
    relations: Annotated[int, Option(help="Relations of a knowledge graph.")] = 0,
    users: Annotated[int, Option(help="Users of interactions, whose items are --nodes.")] = 0,
    weighted: Annotated[bool, Option(help="The counted edges differ in weight.")] = False,
    kind: KindFlag = None,
    feature_option: FeatureOptions = None,
    as_json: AsJson = False,
) -> None:
    """Show a job's memory plan without running it. Without --url, for this machine."""
    given = [data, dataset, flags.init_from, *(((data or dataset) and flags.features) or ())]
    if not service.url and any(each and is_id(each) and not Path(each).exists() for each in given):
        service = replace(service, url=DEFAULT_URL)
    with service.steps(flags.device) as steps, ExitStack() as uploads:
        spec = flags.values(steps, lambda: is_for_recommending(data or dataset, kind, options))
        if features and task_of(check_spec(spec).model).takes_features:
            spec["features"] = "ds_counted"  # any id will do beside `counts`
        checked = check_spec(spec)
        model = checked.model
        read_as = ReadOptions.model_validate(assignments(feature_option, "--feature-option"))
        of_features = uploads_of(checked.features, "vectors", read_as)
        reference = data or dataset or (spec.get("dataset") if nodes is None else None)
        spec.pop("dataset", None)
        if (nodes is None, edges is None and features is None) != (reference is not None,) * 2:
            raise BadParameter("give a file, an id, or both --nodes and --edges (or --features)")
        body = check_file_or_id(reference) if reference else None
        kind = kind or implied_kind(model, options, False)
        if kind is None and is_graph_to_lay_out(model, body, options):
            complain(GUESSED_GRAPH)
            kind = "graph"
        kind = check_kind(model, kind)

        def upload(body: Body | str, kind: str, options: ReadOptions) -> str:
            if isinstance(body, str):
                return body
            uploaded = steps.upload(body, kind, options).id
            uploads.callback(steps.discard, uploaded)
            return uploaded

        if body:
            reference = upload(body, kind, options)
        if of_features and reference:
            ids = [upload(*each) for each in of_features]
            spec["features"] = ids if len(ids) > 1 else ids[0]
        if reference:
            spec["dataset"] = reference
        else:
            shape = {"directed": bool(options.directed), "weighted": weighted}
            sizes = {"edges": edges or 0, "features": features or 0, "relations": relations}
            spec["counts"] = {"nodes": nodes, "users": users, **sizes, **shape}
        answer = steps.estimate(spec)
    if as_json:
        print_json(answer)
    else:
        _print_estimate(answer)


def _print_estimate(answer: Estimate) -> None:
    say(f"{answer.spec['model']}, dim {answer.spec['dim'] or 'left to tune'}, on {answer.device}")
    buffers = sorted(answer.buffers.items(), key=lambda buffer: -buffer[1])
    print_table(
        ("fits", "yes" if answer.fits else "no"),
        [
            ("partitions", answer.partitions),
            ("device memory", readable(answer.device_bytes)),
            *((f"  {name}", readable(count)) for name, count in buffers),
            ("process overhead", readable(answer.overhead_bytes)),
            ("host memory", readable(answer.host_bytes)),
        ],
    )
    for warning in answer.warnings:
        say(f"Warning: {warning}")
    if answer.refusal:
        say(f"It would be refused: {answer.refusal.detail}")
