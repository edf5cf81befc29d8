"""Turn an upload into a dataset."""

import time
from pathlib import Path
from tempfile import NamedTemporaryFile

from gpu_core.data.appended_file import StoredBase
from gpu_core.data.checksums import write_checksums
from gpu_core.data.context import BuildContext, OnProgress
from gpu_core.data.datasets import array_bytes, load_dataset, save_dataset
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from gpu_core.data.uploads import UploadedFile, read_upload
from gpu_core.spec.counts import ParseStage
from jobstore.storage.base import Allowance
from jobstore.storage.layout import UPLOAD_FILE, upload_folder
from worker.attempt.channel import Channel, Message
from worker.attempt.files import AttemptFiles

PROGRESS_SECONDS = 0.5  # each report is a write to the database, and a small file needs none


def stand_by(purpose: str, channel: Channel) -> None:
    channel.send("ready")
    with NamedTemporaryFile(suffix=".csv") as file:  # reading it loads the readers' kernels
        Path(file.name).write_text("source,target\na,b\nb,c\n")
        read_dataset(Path(file.name), "graph")


def run(order: Message, channel: Channel) -> Message:
    files = AttemptFiles(order)
    allowance = Allowance(**order["allowance"])
    context = BuildContext(order["memory"], files.folder, _reporter(channel))
    with files.producing_result():
        file = UploadedFile(
            files.fetch(upload_folder(order["work_id"])) / UPLOAD_FILE,
            order["kind"],
            order["name"],
            ReadLimits.model_validate(order["limits"]),
            allowance.check_parsed,
        )
        options, stored = ReadOptions.model_validate(order["options"]), None
        if base := order.get("base"):
            dataset = load_dataset(files.fetch_verified(base["folder"]))
            stored = StoredBase(dataset, base["reading"], base["options"])
        reading, summary = read_upload(file, options, stored, context)
        context.on_progress("save", 0)
        allowance.check_parsed(array_bytes(reading.dataset))
        save_dataset(reading.dataset, files.output)
        stored_bytes = sum(path.stat().st_size for path in files.output.iterdir())
        write_checksums(files.output)
    return {
        "counts": reading.dataset.counts,
        "stored_bytes": stored_bytes,
        "warnings": reading.warnings,
        "reading": summary,
    }


def _reporter(channel: Channel) -> OnProgress:
    began = reported_at = time.monotonic()
    reported_stage = None

    def report(stage: ParseStage, fraction: float) -> None:
        nonlocal reported_at, reported_stage
        since = reported_at if stage == reported_stage else began
        if time.monotonic() - since >= PROGRESS_SECONDS:
            reported_at, reported_stage = time.monotonic(), stage
            channel.send("progress", progress={"stage": stage, "fraction": round(fraction, 4)})

    return report
