"""What a user waits for: each feature through each interface, stage by stage, beside its floor.

python -m benchmarks --device cuda                      all cases, small and large
python -m benchmarks events graph --through http        only these
python -m benchmarks --scales 0.1 1                     what grows faster than its data
python -m benchmarks large --set model=cleora --profile
"""

import argparse
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.command import changed
from benchmarks.harness.bucket import SlowBucket
from benchmarks.harness.installation import Graphkiln
from benchmarks.report import Row, report
from benchmarks.stages.cases import cases
from benchmarks.stages.floors import Floors
from benchmarks.stages.interfaces import INTERFACES, Run
from graphkiln import Client

_WARM_UP_SCALE = 0.0003
_SHOWN_METRICS = ("auc", "mrr", "recall_at_20", "micro_f1")


def measure(options: argparse.Namespace, inputs: Path, scratch: Path) -> Iterator[Row]:
    """A tiny run comes before each case, so that no stage includes compiling."""
    floors, earlier = Floors(options.device, scratch), dict[tuple[str, ...], tuple[float, float]]()
    with ExitStack() as stack:
        bucket = stack.enter_context(SlowBucket(inputs).serving())

        @cache
        def service() -> Client:
            server = Graphkiln("serve", scratch / "log", {}, ["--data-dir", str(scratch / "data")])
            return stack.enter_context(Client(stack.enter_context(server).url))

        def prepared(name: str, scale: float) -> Run:
            case, folder = cases(scale)[name].without(options.without), inputs / f"scale-{scale:g}"
            paths = {role: file.written_to(folder) for role, file in case.files.items()}
            spec = changed(case.spec, [f"resources.device={options.device}", *options.set])
            shutil.rmtree(out := scratch / "out", ignore_errors=True)
            is_profiled = options.profile and scale != _WARM_UP_SCALE
            return Run(case, spec, paths, out, floors, bucket, service, is_profiled)

        if "http" in options.through:
            service()  # its standbys start meanwhile
        for name in options.cases:
            for scale in options.scales:
                prepared(name, scale)
            if options.through:
                list(INTERFACES["python"](prepared(name, _WARM_UP_SCALE)))
            for scale, interface in product(options.scales, options.through):
                time.sleep(options.pause * (interface == "http"))
                for stage in INTERFACES[interface](prepared(name, scale)):
                    row: dict[str, object] = {"case": name, "scale": scale, "through": interface}
                    row |= {"stage": stage.name, "s": stage.seconds}
                    if stage.floor:
                        row |= {"floor s": stage.floor, "ratio": stage.seconds / stage.floor}
                    if before := earlier.get(key := (name, interface, stage.name)):
                        row["growth"] = stage.seconds / before[1] / (scale / before[0])
                    earlier[key] = scale, stage.seconds
                    yield row | {
                        it: stage.metrics[it] for it in _SHOWN_METRICS if it in stage.metrics
                    }


def main() -> None:
    names = list(cases(1))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=names, help=f"any of: {' '.join(names)}")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cpu")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.001, 1])
    parser.add_argument(
        "--through",
        choices=INTERFACES,
        nargs="*",
        default=list(INTERFACES),
        help="with none, the inputs are only written",
    )
    steps = ("queries", "download", "topk", "embeddings.txt", "append")
    parser.add_argument("--without", choices=steps, nargs="+", default=[])
    parser.add_argument("--set", action="append", default=[], metavar="FIELD=VALUE")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the generated files")
    parser.add_argument("--pause", type=float, default=3, help="seconds that a service first rests")
    parser.add_argument("--profile", action="store_true", help="of the calls from Python")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"there is no case {unknown.pop()}")
    with TemporaryDirectory() as name:
        inputs = (options.inputs or Path(name, "inputs")).resolve()
        report(measure(options, inputs, Path(name)), options.json)


if __name__ == "__main__":
    main()
