"""Where uploads, parsed datasets, checkpoints and artifacts live."""

from jobstore.storage.base import Location, Storage
from jobstore.storage.bucket import BucketStorage
from jobstore.storage.folder import FolderStorage


def open_storage(location: Location) -> Storage:
    if location.url.startswith("s3://"):
        return BucketStorage(location)
    return FolderStorage(location)
