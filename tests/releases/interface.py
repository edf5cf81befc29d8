"""What programs can rely on in the checked-out code, section by section."""

import dis
import inspect
import re
from pathlib import Path
from typing import get_type_hints

import typer
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel, TypeAdapter

import graphkiln
from graphkiln.cli import app
from jobstore.settings import Settings
from tests.releases.shapes import group, shape

_PACKAGES = ("api", "gpu_core", "graphkiln", "jobstore", "worker")
_ERROR_CODE = re.compile(r'(?:\bcode(?:: \w+)? = |"code": |Error\(\s*\d+,\s*)"(\w+)"')


def routes(calls):
    document = calls.read("/openapi.json")
    definitions = document["components"]["schemas"]

    def contents(part, required=False):
        return {
            media: shape(content.get("schema", {}), definitions, required)
            for media, content in part.get("content", {}).items()
        }

    def route(operation):
        given = {
            f"{each['in']} {each['name']}": shape(each["schema"], definitions, each["required"])
            for each in operation.get("parameters", ())
            if each["in"] != "path"
        }
        body = operation.get("requestBody", {})
        answers = {status: contents(each) for status, each in operation["responses"].items()}
        return {"takes": group(given | contents(body, body.get("required"))), "returns": answers}

    return {
        f"{method.upper()} {path}": route(operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def models(calls):
    return {
        model["name"]: {
            "dataset_kinds": model["dataset_kinds"],
            "presets": model["presets"],
            "params": shape({"type": "object", "properties": model["params"]}),
        }
        for model in calls.read("/v1/models")["items"]
    }


def prometheus(calls):
    """Each metric's labels."""
    return {
        f"{family.name} {family.type}": sorted({n for each in family.samples for n in each.labels})
        for family in text_string_to_metric_families(calls.get("/metrics").text)
    }


def error_codes(_):
    """From the source, since some take a full disk or a crash. `answers.json` provokes the rest."""
    root = Path(graphkiln.__file__).parents[1]
    sources = (
        path.read_text("utf-8") for name in _PACKAGES for path in (root / name).rglob("*.py")
    )
    return sorted({code for source in sources for code in _ERROR_CODE.findall(source)})


def settings(_):
    prefix, delimiter = (Settings.model_config[f"env_{k}"] for k in ("prefix", "nested_delimiter"))

    def variables(start, fields):
        for name, field in fields.items():
            if "fields" in field:
                yield from variables(f"{start}{name}{delimiter}", field["fields"])
            else:
                yield f"{start}{name}".upper(), field

    return group(dict(variables(prefix, shape(Settings.model_json_schema())["fields"])))


def commands(_):
    def walk(words, command):
        yield words, _flags(command)
        for name, each in getattr(command, "commands", {}).items():
            yield from walk(f"{words} {name}", each)

    return dict(walk("graphkiln", typer.main.get_command(app)))


def _flags(command):
    types = get_type_hints(command.callback) if command.callback else {}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    flags = {}
    for each in command.params:
        limits = getattr(each, "type", each)  # where they are depends on Typer's version
        facts = {
            "minimum": getattr(limits, "min", None),
            "maximum": getattr(limits, "max", None),
            "default": str(each.default) if isinstance(each.default, Path) else each.default,
        }
        flag = shape(TypeAdapter(types[each.name]).json_schema() | facts, required=each.required)
        flag["type"] = "|".join(name for name in flag["type"].split("|") if name != "null")
        flag |= {"variable": each.envvar} if each.envvar else {}
        if each in arguments:
            flags[f"argument {arguments.index(each) + 1}"] = flag
        else:
            flags |= dict.fromkeys([*each.opts, *each.secondary_opts], flag)
    return group(flags)


def python(_):
    public = {name: getattr(graphkiln, name) for name in graphkiln.__all__}
    return {
        name: _class(value, public) if inspect.isclass(value) else _member(value)
        for name, value in public.items()
    }


def _class(cls, public):
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] in _PACKAGES]
    known = {name: value for name, value in public.items() if inspect.isclass(value)}
    known |= {"Exception": Exception, "BaseModel": BaseModel}
    members = {}
    for base in reversed(ours):
        for name, value in vars(base).items():
            if name == "__init__" or not name.startswith(("_", "model_")):
                members[name] = _member(getattr(base, name))
            elif name.startswith("__") and inspect.isfunction(value):
                members[name] = {}  # Python calls these, so their arguments' names are free
    if "__init__" in members:
        steps = dis.get_instructions(cls.__init__)
        stored = [step.argval for step in steps if step.opname == "STORE_ATTR"]
        members |= {name: {} for name in stored if not name.startswith("_")}
    bases = [name for name, base in known.items() if base is not cls and issubclass(cls, base)]
    described = {"bases": bases, "members": members}
    if issubclass(cls, BaseModel):
        described["returns"] = shape(cls.model_json_schema())
    if issubclass(cls, Exception):
        described["code"] = [cls.code]
    return described


def _member(value):
    if not callable(value):
        return {}
    arguments = {}
    given = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    for position, each in enumerate(given):
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
        argument = arguments[stars or each.name] = {"type": "any"}
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            argument["position"] = position
        if each.default is each.empty:
            argument |= {} if stars else {"required": True}
        elif not callable(each.default):
            argument["default"] = repr(each.default)
    return {"takes": group(arguments)}


SECTIONS = {
    section.__name__: section
    for section in (routes, models, prometheus, error_codes, settings, commands, python)
}
"""Each takes a client of a running service."""
