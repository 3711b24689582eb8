"""The product's settings, in a scratch folder and whatever the developer's environment says."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("BITSIFT_") or name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[name]
_scratch = tempfile.mkdtemp(prefix="bitsift-test-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ |= {"BITSIFT_DATA": _scratch, "BITSIFT_TIME_ZONE": "UTC"}
if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = url

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

if not url:
    # A file, not memory: threads and WAL snapshots must behave as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
