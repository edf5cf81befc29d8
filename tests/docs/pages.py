"""Reads the manual's pages, and follows their examples as a user would."""

import io
import json
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from pathlib import Path
from string import Template

import pytest

from graphkiln.cli import main

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"

# These need Docker, a bucket or a shell of their own, or they never end. Other tests run them.
_OTHER_PROGRAMS = {"docker", "export", "make", "pip"}
_ELSEWHERE = re.compile(r"graphkiln (serve|api|worker|keys|aliases rollback)|s3://|@shop")
_HOSTS = re.compile(r"http://(gpu-host|127\.0\.0\.1):8000")
_PLACEHOLDER = re.compile(r"\b(?:ds|job)_[a-z]+\b(?=\")")
_NEEDS_SERVICE = re.compile(r"^graphkiln (datasets|jobs|aliases)|\b(ds|job)_\w+")


def all_blocks(page):
    """The language and the code of each of a page's blocks."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (DOCS / page).read_text())


def blocks(page, language):
    return [code for each, code in all_blocks(page) if each == language]


def commands(script):
    """Each command of a shell block, as one text even if it has several lines."""
    pending = ""
    for line in script.replace("\\\n", "").splitlines():
        pending += line
        if pending.count("'") % 2 == 0 or "#" in line:
            if command := re.sub(r"(^|\s+)# .*", "", pending):
                yield command
            pending = ""


def assert_has_fields(answer, shown, path="answer"):
    """Values may differ, but every shown field exists, and is null only if it is shown so."""
    assert (answer is None) == (shown is None), f"{path} is {answer!r}"
    if isinstance(shown, dict):
        for name, value in shown.items():
            assert name in answer, f"{path} lacks {name}"
            assert_has_fields(answer[name], value, f"{path}.{name}")
    elif isinstance(shown, list):
        assert bool(answer) == bool(shown), f"{path} is {answer!r}"
        for real, value in zip(answer, shown, strict=False):
            assert_has_fields(real, value, f"{path}[]")


class Reader:
    """Follows examples in the current folder.

    `stand_in` gives the id for a name that a page takes for granted, such as `$JOB` or `ds_edges`.
    """

    def __init__(self, service, stand_in=None):
        self._service, self._stand_in = service, stand_in
        self._url = str(service.base_url).rstrip("/")
        self._variables = {"URL": self._url}
        self.printed = []
        """The output of each command that has run."""

    def follow(self, page, names):
        """`names` is the namespace of the page's Python."""
        answer = None
        for language, code in all_blocks(page):
            code, request, answer = _HOSTS.sub(self._url, code), answer, None
            if language == "sh":
                for command in commands(code):
                    answer = self._shell(command)
            elif language == "python" and not re.search("faiss|pykeen", code):  # see test_recipes
                exec(code.replace(', key="..."', "").replace(", ...]", "] * 5"), names)
            elif language == "json" and request:
                assert_has_fields(json.loads(request), json.loads(code))
            elif language == "json" and "model" in json.loads(code):
                self._submit(json.loads(self._with_ids(code)))

    def _with_ids(self, text):
        return _PLACEHOLDER.sub(lambda name: self._stand_in(name[0]), text)

    def _submit(self, spec):
        job = self._service.finished(self._service.submit(**spec))
        assert job["status"] == "succeeded", (spec, job["error"])

    def _shell(self, command):
        """Runs one command. For an HTTP request, it returns the answer."""
        if assignment := re.fullmatch(r"(\w+)=\$\((.*?)( \| jq -r \.id)?\)", command):
            name, inner, takes_id = assignment.groups()
            output = self._shell(inner) or self.printed[-1]
            self._variables[name] = json.loads(output)["id"] if takes_id else output.strip()
            return None
        program = command.split()[0]
        if "=" in program or program in _OTHER_PROGRAMS:
            return None
        if _ELSEWHERE.search(command):
            if program == "graphkiln":  # which still finds a flag that no longer exists
                self._graphkiln([*shlex.split(command), "--help"])
            return None
        words = shlex.split(self._expanded(command))
        if program == "graphkiln":
            return self._graphkiln(words)
        assert program == "curl", command
        done = subprocess.run([*words, "--fail-with-body"], capture_output=True, text=True)
        assert done.returncode == 0, (command, done.stdout)
        return done.stdout

    def _expanded(self, command):
        template = Template(self._with_ids(command))
        for name in set(template.get_identifiers()) - set(self._variables):
            self._variables[name] = self._stand_in(name)
        return template.substitute(self._variables)

    def _graphkiln(self, words):
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as output:
            if _NEEDS_SERVICE.search(" ".join(words)):
                patch.setenv("GRAPHKILN_URL", self._url)
            with pytest.raises(SystemExit) as stopped:
                main(words[1:])
        assert stopped.value.code == 0, words
        self.printed.append(output.getvalue())
