from pathlib import Path

import pytest

from jobstore.access.keys import create_key, list_keys, revoke_key
from jobstore.errors import KeyNameError, NotFoundError


def test_a_secret_is_not_stored(settings):
    secret = create_key(settings, "ada", max_queued_jobs=3)
    files = Path(settings.storage_url).parent.glob("graphkiln.db*")
    stored = b"".join(path.read_bytes() for path in files)
    assert b"ada" in stored
    assert secret.removeprefix("gk_").encode() not in stored


def test_a_name_has_one_key_at_a_time(settings):
    create_key(settings, "ada")
    with pytest.raises(KeyNameError, match="exists"):
        create_key(settings, "ada")
    revoke_key(settings, list_keys(settings)[0].id)
    with pytest.raises(NotFoundError):
        revoke_key(settings, "ada")
    create_key(settings, "ada")
    assert [key.revoked for key in list_keys(settings)] == [True, False]
