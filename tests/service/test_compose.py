"""docker-compose.yml, checked without a Docker engine."""

import json
import shutil
import subprocess

import pytest

from jobstore.settings import Settings
from tests.service.compose import ROOT, SERVICES, LocalCompose, run_a_job


@pytest.fixture
def compose_config(tmp_path):
    """The services as Compose sees them, in a copy with a `.env` of its own."""
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "docker", tmp_path / "docker")
    for command in (["docker-compose"], ["docker", "compose"]):
        version = [*command, "version"]
        if shutil.which(command[0]) and not subprocess.run(version, capture_output=True).returncode:
            break
    else:
        pytest.skip("Docker Compose is not installed")

    def config(*files, **variables):
        (tmp_path / ".env").write_text("".join(f"{name}={variables[name]}\n" for name in variables))
        arguments = [*command, *(f"--file={file}" for file in files), "config", "--format=json"]
        return json.loads(subprocess.check_output(arguments, cwd=tmp_path))["services"]

    return config


def test_compose_accepts_the_file_with_and_without_a_gpu(compose_config):
    services = compose_config("docker-compose.yml")
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert all("healthcheck" in service for service in services.values() if "restart" in service)
    (device,) = services["worker"]["deploy"]["resources"]["reservations"]["devices"]
    assert (device["driver"], services["worker"]["build"]["args"]) == (
        "nvidia",
        {"EXTRA": "cuda12"},
    )

    worker = compose_config("docker-compose.yml", "docker/cpu.yml")["worker"]
    assert "deploy" not in worker
    assert worker["environment"]["GRAPHKILN_DEVICES"] == "cpu"


def test_a_worker_of_a_cluster_needs_an_address_and_servers_that_all_hosts_reach(compose_config):
    files = "docker-compose.yml", "docker/cluster.yml"
    names = ("CLUSTER_ADDRESS", "DATABASE_URL", "BROKER_URL", "STORAGE_URL")
    given = {f"GRAPHKILN_{name}": f"own-{name}" for name in names}
    worker = compose_config(*files, **given)["worker"]
    assert (worker["network_mode"], worker["build"]["args"]) == (
        "host",
        {"EXTRA": "cuda13,cluster"},
    )
    assert given.items() <= worker["environment"].items() and "depends_on" not in worker
    for missing in given:
        with pytest.raises(subprocess.CalledProcessError):
            compose_config(*files, **given | {missing: ""})


@pytest.mark.parametrize("variant", [(), ("docker/cpu.yml",)])
def test_every_setting_in_the_env_file_reaches_every_process(compose_config, variant):
    given = {f"GRAPHKILN_{name.upper()}": f"own-{name}" for name in Settings.model_fields}
    services = compose_config("docker-compose.yml", *variant, **given)
    for name in ("first-key", "api", "worker"):
        assert services[name]["environment"] == given


def test_the_generated_password_is_not_used_for_another_database(compose_config):
    def password_file(**variables):
        api = compose_config("docker-compose.yml", **variables)["api"]
        return api["environment"].get("GRAPHKILN_DATABASE_PASSWORD_FILE")

    assert password_file() == SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]
    assert password_file(GRAPHKILN_DATABASE_URL="postgresql://ada:secret@db/kiln") is None


@pytest.mark.slow
def test_the_files_own_commands_and_variables_run_a_job(tmp_path, redis, stack, compiled_kernels):
    run_a_job(LocalCompose(tmp_path), redis, stack)
