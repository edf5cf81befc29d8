"""Turn an upload into a dataset."""

import pyarrow as pa

from gpu_core.data.checksums import write_checksums
from gpu_core.data.datasets import array_bytes, save_dataset
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.read import read_dataset
from jobstore.access.allowance import Allowance
from jobstore.storage.layout import UPLOAD_FILE, upload_folder
from worker.attempt.channel import Channel, Message
from worker.attempt.files import AttemptFiles


def stand_by(purpose: str, channel: Channel) -> None:
    pa.array([])  # Arrow's first array imports pandas, where that is installed
    channel.send("ready")


def run(order: Message, channel: Channel) -> Message:
    files = AttemptFiles(order)
    allowance = Allowance(**order["allowance"])
    with files.producing_result():
        reading = read_dataset(
            files.fetch(upload_folder(order["work_id"])) / UPLOAD_FILE,
            order["kind"],
            order["name"],
            ReadOptions.model_validate(order["options"]),
            ReadLimits.model_validate(order["limits"]),
            allowance.check_parsed,
            files.folder,
        )
        allowance.check_parsed(array_bytes(reading.dataset))
        save_dataset(reading.dataset, files.output)
        stored_bytes = sum(path.stat().st_size for path in files.output.iterdir())
        write_checksums(files.output)
    return {
        "counts": reading.dataset.counts,
        "stored_bytes": stored_bytes,
        "warnings": reading.warnings,
        "reading": {
            "read_as": reading.read_as | {"first_rows": reading.first_rows},
            "weighted": reading.weighted,
            "total_weight": reading.total_weight,
        },
    }
