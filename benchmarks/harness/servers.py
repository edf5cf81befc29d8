"""Private Redis, PostgreSQL and S3 servers."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx
import psycopg
from psycopg import sql

from benchmarks.harness.programs import HOST, MissingProgramError, Program, free_port, is_listening


def find_program(name: str, package: str, *other_places: Path) -> Path:
    path = os.pathsep.join([os.environ["PATH"], *map(str, other_places)])
    if found := shutil.which(name, path=path):
        return Path(found)
    raise MissingProgramError(f"{name} is not on PATH; it comes with {package}")


class Redis(Program):
    """Keeps nothing on disk, so a restart wipes it. `tls` is a file with a certificate and key."""

    def __init__(self, folder: Path, tls: Path | None = None) -> None:
        program, self.port = find_program("redis-server", "Debian's redis-server"), free_port()
        self.url = f"{'rediss' if tls else 'redis'}://{HOST}:{self.port}/0"
        options = ["--bind", HOST, "--port", "0" if tls else str(self.port), "--save", ""]
        if tls:
            options += ["--tls-port", str(self.port), "--tls-auth-clients", "no"]
            options += ["--tls-cert-file", str(tls), "--tls-key-file", str(tls)]
        super().__init__([program, *options], folder / "redis.log", lambda: is_listening(self.port))


class Postgres(Program):
    stop_signal = signal.SIGQUIT  # as in a crash: the next start recovers from the log

    def __init__(self, password: str | None = None) -> None:
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb = find_program("initdb", "Debian's postgresql", *debian)
        self.port = free_port()
        self._password = password or secrets.token_hex(8)
        # It refuses to run as root, and another user cannot enter root's temporary folders.
        user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="graphkiln-postgres-"))
        if user:
            shutil.chown(self._folder, user)
        (self._folder / "password").write_text(self._password)
        create = ["-D", "data", "-U", "graphkiln", "-A", "scram-sha-256", "--pwfile=password"]
        subprocess.run(
            [initdb, *create, "-E", "UTF8", "--no-sync"],
            cwd=self._folder,
            user=user,
            check=True,
            capture_output=True,
        )
        serve = ["-D", "data", "-h", HOST, "-p", str(self.port), "-k", ""]
        command = [str(initdb.with_name("postgres")), *serve]
        super().__init__(command, self._folder / "postgres.log", self._answers, user=user)

    def create_database(self, name: str | None = None) -> str:
        name = name or f"db_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self._url(name)

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def _url(self, database: str) -> str:
        return f"postgresql://graphkiln:{self._password}@{HOST}:{self.port}/{database}"

    def _answers(self) -> bool:
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


class SeaweedS3(Program):
    """SeaweedFS with one bucket. `settings` are the service's for it, and `variables` a user's."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        program = find_program("weed", "SeaweedFS")
        access_key, secret_key = secrets.token_hex(8), secrets.token_hex(16)
        credentials = [{"accessKey": access_key, "secretKey": secret_key}]
        identity = {"name": "graphkiln", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        self._ports = {
            f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")
        }
        options = {
            **self._ports,
            "dir": folder,
            "ip": HOST,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 16,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.settings = {
            "storage_url": "s3://graphkiln/installation",
            "s3_endpoint": f"http://{HOST}:{self._ports['s3.port']}",
            "s3_access_key": access_key,
            "s3_secret_key": secret_key,
        }
        self.variables = {
            "AWS_ENDPOINT_URL": self.settings["s3_endpoint"],
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        command = [str(program), "server", *(f"-{name}={value}" for name, value in options.items())]
        super().__init__(command, folder / "weed.log", self._has_bucket)

    def create_bucket(self, name: str) -> bool:
        """A bucket is a folder of the filer, and storing a file there shows that volumes are up."""
        first_file = f"http://{HOST}:{self._ports['filer.port']}/buckets/{name}/first"
        return httpx.put(first_file, content=b"first", timeout=60, trust_env=False).is_success

    def _has_bucket(self) -> bool:
        return is_listening(self._ports["s3.port"]) and self.create_bucket("graphkiln")
