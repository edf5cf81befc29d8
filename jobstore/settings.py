"""What an operator can configure. Each field is the variable GRAPHKILN_<FIELD>."""

from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

from pydantic import ByteSize, Field, IPvAnyAddress, SecretStr, field_validator

from gpu_core.job.machine import MachineSettings


class Settings(MachineSettings):
    database_url: str = Field(pattern=r"^(sqlite:///.|postgres)", repr=False)
    database_password_file: Path | None = None
    broker_url: str = Field(pattern=r"^(rediss?://|sqla\+sqlite:///.)", repr=False)
    storage_url: str = Field(pattern=r"^(file://|s3://|/)")
    s3_endpoint: str | None = None
    s3_region: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None

    jobs_per_device: int = Field(4, ge=1)
    parse_slots: int = Field(2, ge=1)
    standby_processes: int = Field(3, ge=0, le=8)

    cluster_address: IPvAnyAddress | None = None
    cluster_timeout_seconds: float = Field(30, ge=1)

    poll_seconds: float = Field(1, gt=0)
    patience_seconds: float = Field(30, ge=0)
    muster_seconds: float = Field(120, ge=0)
    lease_seconds: float = Field(30, ge=1)
    max_attempts: int = Field(5, ge=1)
    attempt_stall_seconds: float = Field(600, ge=1)
    shutdown_seconds: float = Field(60, ge=0)
    job_retention_seconds: float | None = Field(None, gt=0)

    max_upload_bytes: ByteSize = Field(ByteSize(64 * 2**30), gt=0)
    upload_stall_seconds: float = Field(120, gt=0)
    parse_seconds: float = Field(120, gt=0)
    parse_seconds_per_mib: float = Field(10, ge=0)
    max_spec_bytes: ByteSize = Field(ByteSize(64 * 2**10), gt=0)
    max_query_bytes: ByteSize = Field(ByteSize(8 * 2**20), gt=0)
    max_embed_bytes: ByteSize = Field(ByteSize(8 * 2**20), gt=0)
    max_spec_depth: int = Field(16, ge=3, le=100)
    api_processes: int | None = Field(None, ge=1, le=64)
    query_memory: ByteSize = Field(ByteSize(256 * 2**20), gt=0)
    query_wait_seconds: float = Field(90, gt=0)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    @field_validator("cluster_address")
    @classmethod
    def _one_address(cls, address: Any) -> Any:
        if address and (address.is_unspecified or address.is_multicast):
            raise ValueError("Give this host's own address on a private network, such as 10.0.0.5")
        return address

    @classmethod
    def embedded(cls, data_dir: Path, **overrides: Any) -> Self:
        """SQLite and local files under `data_dir`, with no other server."""
        folder = data_dir.expanduser().resolve()
        folder.mkdir(parents=True, exist_ok=True)
        values: dict[str, Any] = {
            "database_url": f"sqlite:///{quote(str(folder))}/graphkiln.db",
            "broker_url": f"sqla+sqlite:///{quote(str(folder))}/broker.db",
            "storage_url": str(folder / "storage"),
            "muster_seconds": 0,  # no other worker is coming
        }
        return cls(**values | overrides)
