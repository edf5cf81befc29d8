"""A job's spec, from a file and from flags."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import yaml
from typer import BadParameter, Option

from gpu_core.catalog import MODELS
from graphkiln.cli.flags import ServiceFlags, assignments
from graphkiln.workflow.order import DEFAULT_MODEL, default_model, find_job, is_id


@dataclass(frozen=True)
class SpecFlags:
    spec: Annotated[
        Path | None, Option(dir_okay=False, help="A job spec in YAML or JSON. Flags override it.")
    ] = None
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            help=f"{', '.join(MODELS)}. Left out, that of --init-from, sgc with "
            f"--features, or {DEFAULT_MODEL}.",
        ),
    ] = None
    preset: Annotated[str | None, Option(help="fast, default or best.")] = None
    dim: Annotated[int | None, Option(help="Numbers in each vector.")] = None
    epochs: Annotated[float | None, Option(help="Length of training.")] = None
    seed: Annotated[int | None, Option(help="Seed of the random numbers.")] = None
    deterministic: Annotated[
        bool | None, Option(help="The same spec gives identical bytes. It takes longer.")
    ] = None
    features: Annotated[
        str | None,
        Option(help="For sgc and fastrp: a file or dataset of the nodes' features, or a job."),
    ] = None
    init_from: Annotated[
        str | None,
        Option(metavar="JOB", help="Start from the job with this id or name."),
    ] = None
    freeze: Annotated[
        bool | None, Option(help="With --init-from: train only the new nodes' vectors.")
    ] = None
    tune: Annotated[
        bool, Option("--tune", help="Search for better settings first. See --set tune.trials=N.")
    ] = False
    name: Annotated[str | None, Option(help="A name for the job.")] = None
    device: Annotated[str | None, Option(help="auto, cuda or cpu.")] = None
    memory_limit: Annotated[str | None, Option(help="On each device, such as 8GiB.")] = None
    valid: Annotated[
        str | None,
        Option(help="A file or dataset of edges or triples to validate on. Triples stop early."),
    ] = None
    test: Annotated[str | None, Option(help="A file or dataset of links to rank.")] = None
    labels: Annotated[
        str | None, Option(help="A file or dataset of labels, to score and to colour by.")
    ] = None
    test_labels: Annotated[
        str | None, Option(help="Labels to score on, after learning from all of --labels.")
    ] = None
    holdout: Annotated[
        float | None, Option(help="Share of the edges to score link prediction on.")
    ] = None
    output: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Write only this artifact, such as embeddings.parquet."),
    ] = None
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=VALUE", help="Any field, such as params.window=5."),
    ] = None

    def values(self, service: ServiceFlags | None = None) -> dict[str, Any]:
        """`service` has the job that `--init-from` names."""
        spec = self._from_file()
        fields = {
            **{name: name for name in ("model", "preset", "dim", "epochs", "seed", "name")},
            **{name: f"resources.{name}" for name in ("device", "memory_limit")},
            **{name: f"evaluate.{name}" for name in ("labels", "valid", "test", "holdout")},
            "test_labels": "evaluate.test_labels",
            "features": "features",
            "output": "outputs",
            "deterministic": "deterministic",
            "init_from": "init_from.job",
            "freeze": "init_from.freeze",
        }
        for flag, field in fields.items():
            if (value := getattr(self, flag)) is not None:
                _put(spec, field, value)
        if self.tune and spec.get("tune") is None:
            spec["tune"] = {}
        for field, text in assignments(self.settings, "--set").items():
            _put(spec, field, _parse_yaml(text, "--set"))
        if self.freeze is not None and "job" not in (spec["init_from"] or {}):
            raise BadParameter("add --init-from JOB, whose vectors it keeps", param_hint="--freeze")
        if service and self.init_from and not is_id(self.init_from):
            with service.client() as client:
                spec["init_from"]["job"] = find_job(client, self.init_from, "succeeded").id
        if "model" not in spec:
            with service.client() if service else nullcontext() as asked:
                spec["model"] = default_model(spec, asked)
        return spec

    def _from_file(self) -> dict[str, Any]:
        if self.spec is None:
            return {}
        spec = _parse_yaml(self.spec.read_bytes(), "--spec") or {}
        if not isinstance(spec, dict):
            raise BadParameter("it should hold fields, such as `dim: 64`", param_hint="--spec")
        evaluate = spec.get("evaluate")
        places = [(evaluate, field) for field in evaluate] if isinstance(evaluate, dict) else []
        for section, field in [(spec, "features"), *places]:
            if isinstance(file := section.get(field), str) and (self.spec.parent / file).exists():
                section[field] = str(self.spec.parent / file)
        return spec


class _SpecLoader(yaml.SafeLoader):
    """JSON has no dates, so `name: 2026-01-31` stays text."""


_SpecLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _parse_yaml(text: str | bytes, flag: str) -> Any:
    try:
        return yaml.load(text, _SpecLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadParameter(f"it is not YAML: {error}", param_hint=flag) from None


def _put(spec: dict[str, Any], field: str, value: object) -> None:
    # The keys of a search's space have dots of their own.
    *sections, last = field.split(".", 2 if field.startswith("tune.space.") else -1)
    for section in sections:
        if not isinstance(spec.get(section), dict):
            spec[section] = {}
        spec = spec[section]
    spec[last] = value
