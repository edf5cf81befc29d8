"""`graphkiln run`: from a file to vectors."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpu_core.data.readers.options import ReadOptions
from graphkiln.cli.flag_groups import with_flag_groups
from graphkiln.cli.flags import FeatureOptions, KindFlag, Out, ServiceFlags, assignments
from graphkiln.cli.private import private_client
from graphkiln.cli.spec_flags import SpecFlags
from graphkiln.workflow.order import Order
from graphkiln.workflow.steps import Steps


@with_flag_groups
def run(
    file: Annotated[str, Argument(help="The data, or with --url the id of a dataset or job.")],
    flags: SpecFlags,
    service: ServiceFlags,
    options: ReadOptions,
    out: Out = Path("embeddings"),
    kind: KindFlag = None,
    eval_option: Annotated[
        list[str] | None,
        Option(metavar="OPTION=VALUE", help="How to read evaluation files, such as header=true."),
    ] = None,
    feature_option: FeatureOptions = None,
) -> None:
    """Upload a file, train, and download the vectors. Needs no running service."""
    evaluation_options = assignments(eval_option, "--eval-option")
    spec = flags.values(service if service.url else None)
    of_features = assignments(feature_option, "--feature-option")
    run_order(Order(file, spec, options, out, kind, evaluation_options, of_features), service)


def run_order(order: Order, service: ServiceFlags) -> None:
    with service.client() if service.url else private_client() as client:
        Steps(client, is_private=not service.url).run(order)
