"""A job's spec, from a file and from flags."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import yaml
from typer import BadParameter, Option

from gpu_core.catalog import DEFAULT_MODEL, MODELS
from gpu_core.job.spec import TrainingSpec
from graphkiln.cli.flags import assignments
from graphkiln.workflow.named_files import NamedFile
from graphkiln.workflow.order import is_id
from graphkiln.workflow.steps import Steps

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'""")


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
            f"--features, als for users and items, two_tower for both, or {DEFAULT_MODEL}.",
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
        list[str] | None,
        Option(
            help="A file or dataset of the nodes' or items' features, or a job. In a typed graph, "
            "TYPE=FILE for each type that has some."
        ),
    ] = None
    init_from: Annotated[
        str | None,
        Option(
            metavar="JOB",
            help="A job's id, @alias or name to start from. Without --url, a folder.",
        ),
    ] = None
    freeze: Annotated[
        bool | None, Option(help="With --init-from: train only the new nodes' vectors.")
    ] = None
    tune: Annotated[
        bool, Option("--tune", help="Search for better settings first. See --set tune.trials=N.")
    ] = False
    index: Annotated[
        bool | None, Option(help="Also write an approximate index, for far quicker queries.")
    ] = None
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
    after: Annotated[
        str | None,
        Option(
            metavar="DATE|SPAN",
            help="Score recommendations on the events from this date on, or of the last 30d.",
        ),
    ] = None
    output: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Write only this artifact, such as embeddings.parquet."),
    ] = None
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=VALUE", help="Any field, such as params.window=5."),
    ] = None

    def values(self, steps: Steps, recommends: Callable[[], bool] = bool) -> dict[str, Any]:
        """`steps` find the job that `--init-from` names. `recommends` is asked if no model is."""
        spec = self._from_file()
        fields = {
            **{name: name for name in ("model", "preset", "dim", "epochs", "seed", "name")},
            **{name: f"resources.{name}" for name in ("device", "memory_limit")},
            **{
                name: f"evaluate.{name}" for name in ("labels", "valid", "test", "holdout", "after")
            },
            "test_labels": "evaluate.test_labels",
            "features": "features",
            "output": "outputs",
            "deterministic": "deterministic",
            "index": "index",
            "init_from": "init_from.job",
            "freeze": "init_from.freeze",
        }
        for flag, field in fields.items():
            if (value := getattr(self, flag)) is not None:
                _put(spec, field, value)
        if self.tune and spec.get("tune") is None:
            spec["tune"] = {}
        for field, text in assignments(self.settings, "--set").items():
            _put(spec, field, parse_field(field, text, "--set"))
        if self.freeze is not None and "job" not in (spec["init_from"] or {}):
            raise BadParameter("add --init-from JOB, whose vectors it keeps", param_hint="--freeze")
        match spec.get("init_from"):
            case {"job": str(earlier)} if steps.is_unborn(earlier):
                del spec["init_from"]
            case {"job": str(earlier)} if not is_id(earlier):
                spec["init_from"]["job"] = steps.find_job(earlier).id
        match spec.get("features"):
            case str(features) | [str(features)]:
                spec["features"] = steps.source(features)
        if "model" not in spec:
            spec["model"] = steps.default_model(spec, recommends)
        return spec

    def _from_file(self) -> dict[str, Any]:
        if self.spec is None:
            return {}
        spec = _parse_yaml(self.spec.read_bytes(), [TrainingSpec], "--spec") or {}
        if not isinstance(spec, dict):
            raise BadParameter("it should hold fields, such as `dim: 64`", param_hint="--spec")
        evaluate = spec.get("evaluate")
        places = [(evaluate, field) for field in evaluate] if isinstance(evaluate, dict) else []
        for section, field in [(spec, "features"), *places]:
            if field in section:
                section[field] = _beside(self.spec, section[field])
        return spec


def _beside(spec: Path, value: Any) -> Any:
    """A field's value, with the paths of those of its files that lie beside the spec's own."""
    if isinstance(value, list):
        return [_beside(spec, each) for each in value]
    if not isinstance(value, str):
        return value
    for file in (value, NamedFile.of(value).file):
        if (spec.parent / file).exists():
            return value.removesuffix(file) + str(spec.parent / file)
    return value


class _SpecLoader(yaml.SafeLoader):
    """JSON has no dates, so `name: 2026-01-31` stays text."""


_SpecLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_field(field: str, text: str, flag: str) -> Any:
    """The value of the spec's `field`, which is dotted. It is YAML, unless the field takes text."""
    types: list[Any] = [TrainingSpec]
    for name in field.split("."):
        types = _field_types(types, name)
    if str in types and not _QUOTED.fullmatch(text):
        if not text:
            return None if NoneType in types else ""
        if not (text.startswith("[") and _item_types(types)):
            return text
    return _parse_yaml(text, types, flag)


def _parse_yaml(text: str | bytes, types: list[Any], flag: str) -> Any:
    try:
        if (node := yaml.compose(text, _SpecLoader)) is None:
            return None
        _keep_text(node, types)
        return _SpecLoader("").construct_document(node)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadParameter(f"it is not YAML: {error}", param_hint=flag) from None


def _keep_text(node: yaml.Node, types: list[Any]) -> None:
    """Where text is expected, `007` is no number and `yes` no boolean."""
    if isinstance(node, yaml.ScalarNode):
        if str in types and not (NoneType in types and node.tag == "tag:yaml.org,2002:null"):
            node.tag = "tag:yaml.org,2002:str"
    elif isinstance(node, yaml.SequenceNode) and (item_types := _item_types(types)):
        for item in node.value:
            _keep_text(item, item_types)
    elif isinstance(node, yaml.MappingNode) and types:
        for key, value in node.value:
            _keep_text(value, _field_types(types, str(key.value)))


def _field_types(types: list[Any], name: str) -> list[Any]:
    """What the field may be in any of these sections. For `params`, those are all models'."""
    fields = (getattr(section, "model_fields", {}).get(name) for section in types)
    return [each for field in fields if field for each in _alternatives(field.annotation)]


def _item_types(types: list[Any]) -> list[Any]:
    lists = (each for each in types if get_origin(each) is list)
    return [item for each in lists for item in _alternatives(get_args(each)[0])]


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for member in get_args(annotation) for each in _alternatives(member)]
    return [annotation]


def _put(spec: dict[str, Any], field: str, value: object) -> None:
    # The keys of a search's space have dots of their own.
    *sections, last = field.split(".", 2 if field.startswith("tune.space.") else -1)
    for section in sections:
        if not isinstance(spec.get(section), dict):
            spec[section] = {}
        spec = spec[section]
    spec[last] = value
