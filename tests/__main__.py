"""`make test`: the suite on SQLite and, beside it, what touches the database on PostgreSQL.

The two run at once because each leaves cores idle while it waits for servers.
"""

import os
import subprocess
import sys
import tempfile

from tests import programs

NOTHING_SELECTED = 5


def start(*arguments, output=None, **environment):
    command = [sys.executable, "-m", "pytest", "--dist=worksteal", *arguments, *sys.argv[1:]]
    environment = os.environ | environment
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Each worker would compile every test.
    return subprocess.Popen(command, env=environment, stdout=output, stderr=output)


def main():
    if programs.QUICK or not programs.find("initdb"):
        failed = start("--numprocesses=auto").wait()
        why = "the quick form" if programs.QUICK else "initdb is not installed"
        print(f"{programs.LEFT_OUT}the run on PostgreSQL ({why})")
        return failed or int(not programs.QUICK and bool(os.environ.get("TEST_EVERYTHING")))
    processes = f"--numprocesses={max(1, (os.cpu_count() or 1) // 2)}"
    with programs.postgres_server() as url, tempfile.TemporaryFile("w+") as output:
        with start("--database-only", processes, output=output, TEST_DATABASE_URL=url) as again:
            failed = start("--numprocesses=auto").wait()
            print("\nAgain, on PostgreSQL:", flush=True)
        output.seek(0)
        print(output.read(), end="")
    return failed or (0 if again.returncode == NOTHING_SELECTED else again.returncode)


if __name__ == "__main__":
    sys.exit(main())
