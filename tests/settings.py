"""The product's settings, in a scratch folder and whatever the developer's environment says."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("BITSIFT_") or name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[name]
# Every commit waits for the disk, so scratch files stay in memory where there is room.
_MEMORY = "/dev/shm"
if (
    "TMPDIR" not in os.environ
    and os.access(_MEMORY, os.W_OK)
    and shutil.disk_usage(_MEMORY).free > 4 << 30
):
    tempfile.tempdir = os.environ["TMPDIR"] = _MEMORY
_scratch = tempfile.mkdtemp(prefix="bitsift-test-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ |= {"BITSIFT_DATA": _scratch, "BITSIFT_TIME_ZONE": "UTC", "OPENBLAS_NUM_THREADS": "1"}
if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = url

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

if not url:
    # A file, not memory: threads and WAL snapshots must behave as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/test.sqlite3"}
WHITENOISE_AUTOREFRESH = True  # Or each test client would list every static file.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
