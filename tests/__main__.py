"""`make test`: the suite on SQLite, then what touches the database again on PostgreSQL."""

import os
import subprocess
import sys

from tests import programs


def pytest(*arguments, **environment):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--numprocesses=auto",
        "--dist=worksteal",
        *arguments,
    ]
    return subprocess.run(command, env=os.environ | environment).returncode


def main():
    if failed := pytest(*sys.argv[1:]):
        return failed
    if not programs.find("initdb"):
        print("Left out: PostgreSQL (initdb is not installed)")
        return 1 if os.environ.get("TEST_EVERYTHING") else 0
    print("\nAgain, on PostgreSQL:", flush=True)
    with programs.postgres_server() as url:
        code = pytest("--database-only", *sys.argv[1:], TEST_DATABASE_URL=url)
    nothing_selected = code == 5 and sys.argv[1:]
    return 0 if nothing_selected else code


if __name__ == "__main__":
    sys.exit(main())
