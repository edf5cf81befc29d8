import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from graphkiln import Client
from graphkiln.cli import main
from graphkiln.cli.demo import write_friendships
from tests.service.support import CLUSTERS

FOR_EVER = ("--epochs", "1e9", "--dim", "8")


@pytest.fixture
def url(service):
    return str(service.base_url)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_friendships(tmp_path / "friends.csv")

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


def test_run_uploads_evaluation_files_and_lets_flags_override_the_spec(cli, url, tmp_path):
    (tmp_path / "edges.csv").write_bytes("Kö;b;2\nb;c;1\nc;d;0\n".encode("cp1252"))
    (specs := tmp_path / "specs").mkdir()
    (specs / "labels.csv").write_text("who,what\nb,x\nc,y\nd,x\n")
    (specs / "job.yaml").write_text(
        "model: LINE\nname: 2026-01-31\ndim: 64\nevaluate: {labels: labels.csv}\n"
    )
    flags = "--dim 8 --set optimizer.lr=0.01 --encoding cp1252 --directed --eval-option header=true"
    printed = cli(
        "run", "edges.csv", "--url", url, "--spec", specs / "job.yaml", *flags.split()
    ).out

    assert "4 nodes, 2 edges, directed, total weight 3" in printed
    assert "delimiter semicolon" in printed
    assert "warning: Left out edges of weight 0 (line 3)" in printed
    assert "3 nodes, 3 labels" in printed
    assert json.loads((tmp_path / "embeddings/ids.json").read_bytes()) == ["Kö", "b", "c", "d"]
    assert np.load(tmp_path / "embeddings/embeddings.npy").shape == (4, 8)
    spec = json.loads((tmp_path / "embeddings/manifest.json").read_bytes())["spec"]
    assert (spec["model"], spec["name"], spec["optimizer"]["lr"]) == ("line", "2026-01-31", 0.01)


def test_run_reads_a_test_graph_as_it_read_the_dataset(cli, url, tmp_path):
    (tmp_path / "later.csv").write_text("source,target\na,c\nb,nobody\n")
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\nc,d\n")
    options = ("--directed", "--bipartite")
    uploaded = cli("datasets", "upload", "edges.csv", *options, "--json", "--url", url).out
    flags = ("--dim", 8, "--epochs", 10, "--test", "later.csv", "--url", url)
    printed = cli("run", json.loads(uploaded)["id"], *flags).out
    assert "4 nodes, 2 edges, directed" in printed
    assert "unknown_edges: 1" in printed
    assert "hits_at_10: 0.5" in printed


def test_a_file_is_appended_again_only_with_allow_repeat(cli, url):
    upload = ("datasets", "upload", "friends.csv", "--url", url, "--json")
    base = json.loads(cli(*upload).out)
    assert "--allow-repeat" in cli(*upload, "--base", base["id"], status=1).err
    again = json.loads(cli(*upload, "--base", base["id"], "--allow-repeat").out)
    assert again["total_weight"] == 2 * base["total_weight"]


def test_a_job_step_by_step(cli, url, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHKILN_URL", url)
    name = "[red]\x1b[2J"
    dataset = json.loads(cli("datasets", "upload", "friends.csv", "--name", name, "--json").out)[
        "id"
    ]
    assert "[red]\\x1b[2J" in cli("datasets", "list").out
    assert json.loads(cli("datasets", "show", dataset).out)["name"] == name
    assert json.loads(cli("estimate", dataset, "--dim", 8, "--json").out)["fits"]

    submit = ("jobs", "submit", dataset, "--dim", 8, "--idempotency-key", "once")
    job = cli(*submit).out.strip()
    assert cli(*submit).out.strip() == job
    assert "Trained deepwalk, dim 8" in cli("jobs", "watch", job).out
    assert json.loads(cli("jobs", "events", job).out.splitlines()[-1])["event"] == "status"
    assert re.search(f"{job} +succeeded", cli("jobs", "list", "--dataset", dataset).out)
    assert job in cli("jobs", "list", "--search", job[-9:], "--finished").out
    assert job not in cli("jobs", "list", "--unfinished").out
    assert "embeddings.parquet" in cli("jobs", "artifacts", job).out
    assert len(cli("jobs", "rows", job, "context.parquet", "--limit", "3").out.splitlines()) == 4
    cli("jobs", "download", job, "ids.json", "--out", "some")
    assert [path.name for path in (tmp_path / "some").iterdir()] == ["ids.json"]

    cli("jobs", "delete", job)
    cli("datasets", "delete", dataset)
    assert job in cli("jobs", "show", job, status=1).err


def test_jobs_are_listed_with_a_metric_and_compared(cli, url, monkeypatch):
    monkeypatch.setenv("GRAPHKILN_URL", url)
    dataset = json.loads(cli("datasets", "upload", "friends.csv", "--json").out)["id"]
    submit = ("jobs", "submit", dataset, "--epochs", 10, "--dim")
    jobs = [cli(*submit, *flags).out.strip() for flags in ((8,), (4, "--holdout", 0.1))]
    for job in jobs:
        cli("jobs", "watch", job)
    compared = json.loads(cli("jobs", "compare", *jobs, "--json").out)
    assert compared["jobs"] == jobs
    assert compared["settings"] == {"dim": [8, 4], "evaluate.holdout": [None, 0.1]}
    missing, auc = compared["metrics"]["auc"]
    assert missing is None
    assert re.search(f"{jobs[1]} .* auc {auc:.4f}", cli("jobs", "list").out)
    assert re.search(r"\ndim +8 +4\n(.*\n)*auc +- +0\.", cli("jobs", "compare", *jobs).out)
    assert "the same" in cli("jobs", "compare", jobs[0], jobs[0]).out
    assert "two jobs" in cli("jobs", "compare", jobs[0], status=2).err


def test_a_recommender_is_listed_with_its_recall(cli, url):
    rows = (f"u{user},i{(user + step) % 12}\n" for user in range(12) for step in range(5))
    Path("sales.csv").write_text("user,item\n" + "".join(rows))
    ran = cli("run", "sales.csv", "--holdout", 0.2, "--url", url)
    job = re.search(r"job_\w+", ran.out)[0]
    assert re.search(rf"{job} .* recall_at_20 \d", cli("jobs", "list", "--url", url).out)


def test_a_folder_answers_as_its_job_does(cli, url):
    job = re.search(r"job_\w+", cli("run", "friends.csv", "--url", url, "--dim", 8).out)[0]
    ask = ("chess-00", "chess-1x", "choir-00", "-k", 3, "--exclude-linked", "--prefix", "ch")
    remote = cli("neighbors", job, *ask, "--url", url, status=1)
    assert cli("neighbors", "embeddings", *ask, "--known", "friends.csv", status=1) == remote
    assert len(remote.out.splitlines()) == 7
    assert "no node 'chess-1x'. Close matches: 'chess-" in remote.err
    assert cli("neighbors", "embeddings", *ask, status=1) == remote

    edge = ("--head", "chess-00", "--tail", "chess-01", "--json")
    remote = cli("score", job, *edge, "--url", url)
    assert cli("score", "embeddings", *edge) == remote
    links = ("--head", "chess-00", "--no-filter-known", "--prefix", "chess", "--candidate")
    links += ("chess-01", "--candidate", "choir-00")
    remote = cli("predict", job, *links, "--url", url)
    assert cli("predict", "embeddings", *links) == remote
    assert re.fullmatch(r"HEAD.*KNOWN\nchess-00 +- +chess-01 +\S+ +(yes|no)\n", remote.out)
    triple = ("--head", "chess-00", "--relation", "knows")
    assert "no relations" in cli("predict", "embeddings", *triple, status=1).err


def test_a_folder_without_its_links_asks_for_its_file(cli, url):
    outputs = "outputs=[embeddings.parquet, context.parquet]"
    printed = cli("run", "friends.csv", "--url", url, "--dim", 8, "--set", outputs).out
    job = re.search(r"job_\w+", printed)[0]
    for command, *ask in (
        ("neighbors", "chess-00", "--exclude-linked"),
        ("predict", "--head", "chess-00"),
        ("score", "--head", "chess-00", "--tail", "chess-01"),
    ):
        assert "--known" in cli(command, "embeddings", *ask, status=1).err
        remote = cli(command, job, *ask, "--url", url)
        assert cli(command, "embeddings", *ask, "--known", "friends.csv") == remote


def test_queries_refuse_a_node_without_edges(cli, url, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,weight\na,b,1\nb,sink,1\na,alone,0\n")
    printed = cli("run", "edges.csv", "--directed", "--url", url, "--dim", 8, "--epochs", 10).out
    job = re.search(r"job_\w+", printed)[0]
    for source in ((job, "--url", url), ("embeddings",)):
        for answer in (
            cli("neighbors", *source, "sink", "alone", status=1),
            cli("score", *source, "--head", "a", "--tail", "sink", "--tail", "alone", status=1),
        ):
            assert answer.err.count("The node 'alone' was never trained") == 1
            assert ("sink" in answer.out, "alone" in answer.out) == (True, False)


def test_an_array_and_its_labels_become_a_picture(cli, url, tmp_path):
    np.save("images.npy", CLUSTERS)
    np.save("labels.npy", np.arange(200) % 5)
    printed = cli("run", "images.npy", "-m", "largevis", "--labels", "labels.npy", "--url", url).out
    assert "200 vectors of 6 numbers" in printed
    assert float(re.search(r"knn_accuracy: (\S+)", printed)[1]) > 0.95
    assert (tmp_path / "embeddings/layout.png").read_bytes()[1:4] == b"PNG"
    counted = ("estimate", "-m", "largevis", "--nodes", 10**6, "--features", 128, "--url", url)
    assert "largevis, dim 2" in cli(*counted).out


def test_a_bare_edge_list_is_laid_out_as_a_graph_unless_the_kind_is_given(cli, url, tmp_path):
    (tmp_path / "edges.tsv").write_text("1\t2\n1\t3\n2\t3\n3\t4\n4\t1\n")
    arguments = ("edges.tsv", "--model", "largevis", "--epochs", 5, "--url", url)
    assert "looks like a graph" in cli("run", *arguments).out
    assert json.loads((tmp_path / "embeddings/ids.json").read_bytes()) == list("1234")
    assert "looks like a graph" in cli("estimate", *arguments).err
    assert "5 vectors of 2 numbers" in cli("run", *arguments, "--kind", "vectors").out


@pytest.mark.slow
def test_words_are_trained_continued_and_laid_out(cli, url, tmp_path):
    def run(*arguments):
        return re.search(r"job_\w+", cli("run", *arguments, "--url", url).out)[0]

    (tmp_path / "old.txt").write_text("a b c\nc d\n" * 5)
    (tmp_path / "new.txt").write_text("a b c\nc d e\n" * 5)
    first = run(
        "old.txt", "--kind", "text", "-m", "line", "--dim", 8, "--deterministic", "-o", "old"
    )
    second = run("new.txt", "--kind", "text", "--init-from", first, "--freeze", "--out", "new")
    assert json.loads((tmp_path / "old/manifest.json").read_bytes())["spec"]["deterministic"]
    assert json.loads((tmp_path / "new/manifest.json").read_bytes())["spec"]["model"] == "line"
    assert np.array_equal(np.load("new/embeddings.npy")[:4], np.load("old/embeddings.npy"))
    known = ("--exclude-linked", "--known", "new.txt", "--known-option", "kind=text", "--json")
    assert {it["id"] for it in json.loads(cli("neighbors", "new", "a", *known).out)} == {"d", "e"}
    run(second, "--model", "largevis", "--dim", 3, "--epochs", 5)
    assert np.load("embeddings/embeddings.npy").shape == (5, 3)

    missing = cli("run", "new.txt", "--init-from", "job_0", "--url", url, status=1)
    assert ("no job 'job_0'" in missing.err, missing.out) == (True, "")
    assert "--url" in cli("run", "new.txt", "--init-from", first, status=1).err
    assert "--init-from" in cli("run", "new.txt", "--freeze", status=2).err
    assert "largevis" in cli("run", "new.txt", "--kind", "vectors", status=1).err


def test_results_are_written_only_if_every_requirement_holds(cli, url, tmp_path):
    run = ("run", "friends.csv", "--url", url, "--dim", 8, "--epochs", 10, "--holdout", 0.1)
    run += ("--idempotency-key", "gate", "--require", "auc > 0", "--require")
    assert "which is not >= 1.5" in cli(*run, "auc>=1.5", status=1).err
    assert "no metric f1. It has auc" in cli(*run, "f1>=0", status=1).err
    assert "quotes" in cli(*run, "auc", status=2).err
    assert not (tmp_path / "embeddings").exists()
    cli(*run, "auc<=1", "--out", (tmp_path / "kept").as_uri())
    assert (tmp_path / "kept/manifest.json").exists()


def test_a_promoted_run_can_be_repeated_and_never_undoes_a_move_of_its_alias(
    cli, url, service, tmp_path, monkeypatch
):
    monkeypatch.setenv("GRAPHKILN_URL", url)
    (tmp_path / "more.csv").write_text("a,b\nb,c\n")
    flags = ("--base", "@club", "--init-from", "@club", "--dim", 8, "--epochs", 1)
    assert "no alias 'club'" in cli("run", "friends.csv", *flags, "--promote", "clb", status=1).err
    assert "--promote" in cli("run", "friends.csv", "--keep", 2, status=2).err
    flags += ("--promote", "club", "--keep", 1, "--idempotency-key")
    cli("run", "friends.csv", *flags, "one")
    first = service.job("@club")["id"]
    assert "already" in cli("run", "friends.csv", *flags, "one", "--out", "again").out
    node = json.loads((tmp_path / "again/ids.json").read_bytes())[0]
    assert node in cli("neighbors", "@club", node).out
    assert first in cli("aliases", "list").out

    wait = Client.wait_for_job

    def deleting_the_alias(client, *arguments):
        client.delete_alias("club")
        return wait(client, *arguments)

    monkeypatch.setattr(Client, "wait_for_job", deleting_the_alias)
    assert f"moved from {first}" in cli("run", "more.csv", *flags, "two", status=1).err
    cli("aliases", "set", "club", first)
    assert json.loads(cli("aliases", "show", "@club").out)["history"] == [first]
    cli("aliases", "delete", "club")


def test_a_folder_holds_one_job_and_the_lists_made_from_it(cli, url, tmp_path):
    def run(*arguments, status=0):
        return cli("run", *arguments, "--url", url, status=status)

    def listed():
        checksums = json.loads((out / "manifest.json").read_bytes())["checksums"]
        assert {file.name for file in out.iterdir()} == {*checksums, "manifest.json"}
        return set(checksums)

    out, train = tmp_path / "embeddings", ("edges.csv", "--dim", 8, "--epochs", 1)
    (tmp_path / "edges.csv").write_text("source,target\n1,2\n2,3\n3,4\n")
    printed = run(*train, "--topk", 3, "--topk-option", "candidates=[1,2]").out
    assert set(pd.read_parquet(out / "topk.parquet").target) == {"1", "2"}
    first, files = re.search(r"job_\w+", printed)[0], listed()
    run(first, "--model", "topk", "--set", "params.prefix=3")
    assert set(pd.read_parquet(out / "topk.parquet").target) == {"3"}
    assert listed() == files
    run(*train, "--output", "embeddings.parquet")
    assert listed() == {"embeddings.parquet"}
    refused = run(first, "--model", "topk", status=1)
    assert ("another folder" in refused.err, refused.out) == (True, "")


def test_estimate_from_counts(cli, url):
    printed = cli(
        "estimate", "--url", url, "--nodes", 10**6, "--edges", 10**7, "--memory-limit", "512MiB"
    ).out
    assert int(re.search(r"partitions +(\d+)", printed)[1]) > 1


def test_failures_of_the_file_and_of_the_job_fail_the_command(cli, url, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\nc\n")
    assert "bad.csv: Cannot read line 2" in cli("run", "bad.csv", "--url", url, status=1).err
    diverging = ("--dim", 8, "--set", "optimizer.lr=1000000")
    assert "failed" in cli("run", "friends.csv", "--url", url, *diverging, status=1).err
    assert not (tmp_path / "embeddings").exists()


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        ("run missing.csv", "no file missing.csv"),
        ("run friends.csv --labels missing.csv", "no file missing.csv"),
        ("run friends.csv --dim 1", "dim:"),
        ("run friends.csv --set params.windw=3", "params.windw: There is no such field"),
        ("run friends.csv --encoding klingon", "encoding:"),
        ("run friends.csv --spec missing.yaml", "missing.yaml"),
        ("run friends.csv --out friends.csv/vectors", "friends.csv/vectors"),
        ("run friends.csv --out nonsense://lake/out", "nonsense://lake/out is not a URL"),
        ("worker", "GRAPHKILN_DATABASE_URL"),
    ],
)
def test_mistakes_are_found_before_a_file_is_read(cli, monkeypatch, arguments, mentions):
    monkeypatch.delattr("graphkiln.workflow.local.read_upload")
    assert mentions in cli(*arguments.split(), status=1).err


def test_no_service_at_the_url(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "graphkiln serve" in cli("jobs", "list", "--url", address, status=1).err


def test_keys(cli):
    secret = cli("keys", "create", "ann", "--max-stored-bytes", "2GiB").out.strip()
    listed = cli("keys", "list").out
    assert re.search("ann +active +- +2.0 GiB", listed) and secret not in listed
    cli("keys", "revoke", "ann")
    assert "revoked" in cli("keys", "list").out


def test_the_demo_finds_members_of_the_same_club(cli):
    lines = cli("demo").out.partition("cosine:\n")[2].splitlines()
    clubs = [re.findall(r"(\w+)-\d\d", line) for line in lines]
    assert len(clubs) == 5
    assert all(len(each) == 5 and len(set(each)) == 1 for each in clubs)


def interrupted_run(*arguments):
    command = [sys.executable, "-m", "graphkiln", "run", "friends.csv", *FOR_EVER, *arguments]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # ignored under `&`
    ) as process:
        try:
            job = next(line for line in process.stdout if "Submitted" in line).split()[1]
            process.send_signal(signal.SIGINT)
            _, complaints = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130, complaints
    return job, complaints


def test_ctrl_c_leaves_a_remote_job_running_and_says_how_to_cancel_it(cli, url):
    job, complaints = interrupted_run("--url", url)
    with Client(url) as client:
        assert not client.job(job).finished
        cli(*re.search("graphkiln (jobs cancel .*)", complaints)[1].split())
        assert client.wait_for_job(job).status == "cancelled"


def test_ctrl_c_cancels_a_job_without_a_service(cli, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    assert "cancelled" in interrupted_run()[1]
    assert not list(scratch.iterdir())


def test_starting_up_imports_nothing_heavy():
    code = "import sys, graphkiln.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"celery", "fastapi", "numba", "numpy", "pyarrow", "sqlalchemy"}.isdisjoint(loaded)
