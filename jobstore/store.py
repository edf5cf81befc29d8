"""One process's connections to the installation."""

from jobstore.broker import Broker
from jobstore.database.connection import CONNECTIONS, Database
from jobstore.settings import Settings
from jobstore.storage import open_storage
from jobstore.storage.base import Location


class Store:
    def __init__(self, settings: Settings, connections: int = CONNECTIONS) -> None:
        self.settings = settings
        self.database = Database(settings, connections)
        self.broker = Broker(settings)
        self.location = _location(settings)
        self.storage = open_storage(self.location)

    def close(self) -> None:
        self.broker.close()
        self.database.close()


def _location(settings: Settings) -> Location:
    secret = settings.s3_secret_key
    s3_config = {
        "endpoint": settings.s3_endpoint,
        "region": settings.s3_region,
        "access_key_id": settings.s3_access_key,
        "secret_access_key": secret.get_secret_value() if secret else None,
    }
    given = {name: value for name, value in s3_config.items() if value}
    return Location(settings.storage_url, settings.scratch_dir, given)
