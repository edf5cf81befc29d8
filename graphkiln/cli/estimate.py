"""`graphkiln estimate`: the memory that a job would need."""

from contextlib import ExitStack
from typing import Annotated

from typer import Argument, BadParameter, Option

from gpu_core.catalog import task_of
from gpu_core.data.readers.options import ReadOptions
from graphkiln.cli.flag_groups import with_flag_groups
from graphkiln.cli.flags import AsJson, FeatureOptions, KindFlag, ServiceFlags, assignments
from graphkiln.cli.output import print_json, print_table
from graphkiln.cli.private import private_client
from graphkiln.cli.spec_flags import SpecFlags
from graphkiln.client.body import Body
from graphkiln.client.resources import Estimate
from graphkiln.workflow.order import (
    GUESSED_GRAPH,
    check_file_or_id,
    check_kind,
    check_spec,
    is_graph_to_lay_out,
)
from graphkiln.workflow.steps import Steps
from graphkiln.workflow.terminal import complain, say, size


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
    spec = flags.values(service)
    if features and task_of(check_spec(spec).model).takes_features:
        spec["features"] = "ds_counted"  # any id will do beside `counts`
    checked = check_spec(spec)
    model = checked.model
    features_body = check_file_or_id(checked.features) if checked.features else None
    reference = data or dataset or (spec.get("dataset") if nodes is None else None)
    spec.pop("dataset", None)
    if (nodes is None, edges is None and features is None) != (reference is not None,) * 2:
        raise BadParameter("give a file, an id, or both --nodes and --edges (or --features)")
    body = check_file_or_id(reference) if reference else None
    if kind is None and is_graph_to_lay_out(model, body, options):
        complain(GUESSED_GRAPH)
        kind = "graph"
    kind = check_kind(model, kind)
    needs_service = service.url or (reference and not body) or spec.get("init_from")
    needs_service = needs_service or (reference and checked.features and not features_body)
    with service.client() if needs_service else private_client() as client, ExitStack() as uploads:

        def upload(body: Body, kind: str, options: ReadOptions) -> str:
            uploaded = Steps(client).upload(body, kind, options).id
            uploads.callback(client.delete_dataset, uploaded)
            return uploaded

        if body:
            reference = upload(body, kind, options)
        if features_body and reference:
            given = ReadOptions.model_validate(assignments(feature_option, "--feature-option"))
            spec["features"] = upload(features_body, "vectors", given)
        if reference:
            spec["dataset"] = reference
        else:
            shape = {"directed": bool(options.directed), "weighted": weighted}
            sizes = {"edges": edges or 0, "features": features or 0, "relations": relations}
            spec["counts"] = {"nodes": nodes, "users": users, **sizes, **shape}
        answer = client.estimate(spec)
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
            ("device memory", size(answer.device_bytes)),
            *((f"  {name}", size(count)) for name, count in buffers),
            ("process overhead", size(answer.overhead_bytes)),
            ("host memory", size(answer.host_bytes)),
        ],
    )
    if answer.refusal:
        say(f"It would be refused: {answer.refusal.detail}")
