"""Names, addresses and phone numbers of 10 million users: in, searched, edited and out."""

import io
import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks import harness
from tests.site import Site

USERS = 10_000_000
TEXTS = ["name", "email", "phone"]
DOMAINS = 200
_random = np.random.default_rng(0)


def run() -> None:
    print(f"  {harness.versions('duckdb', 'pyarrow')}")
    few, many = _at(USERS // 10), _at(USERS)
    for what in many:
        print(f"  {what}, for ten times the users: {many[what] / few[what]:.1f} times")


def _at(users: int) -> dict[str, float]:
    """Each cost with so many users. The goals are for the most."""
    print(f"  -- {users:,} users in no order")
    goal = harness.goal if users == USERS else _ratio
    table = _generate(users)
    with harness.installation() as site:
        with harness.installation() as plain:
            without, _peak = _import(plain, table.drop_columns(TEXTS))
        seconds, peak = _import(site, table)
        print(f"  import: {without:,.1f} s without the texts, and {seconds:,.1f} s with them")
        goal("import with three text columns, over one without", seconds / without, at_most=3)
        goal("its peak memory, MB", peak / 1e6, at_most=1000)
        costs = {"import": seconds, "import's memory": peak, "stored texts": _sizes(site, table)}
        table = table.sort_by("user_id")
        with duckdb.connect(site.folder / "users.duckdb") as db:
            db.execute("SET enable_progress_bar = false")
            db.register("given", table)
            db.execute("CREATE TABLE users AS SELECT *, lower(email) AS lowered FROM given")
        for tag in ("early", "tenth") if users == USERS else ():
            ours, theirs = harness.inside(site, _exporting, site.folder, tag)
            goal(f"export of `{tag}`, over DuckDB's writing", ours / theirs, at_most=3)
        with site.serving(), duckdb.connect(site.folder / "users.duckdb") as db:
            api = harness.Client(site)
            costs["finding an address"] = _finding(api, table, goal)
            costs["ends(…)"] = _ends(api, db, goal)
            costs["editing one"] = _editing(api, users, goal)  # Last: DuckDB's copy is not edited.
            print(f"  the server's peak: {harness.peak_memory(site.server.pid) / 1e6:,.0f} MB")
    return costs


def _ratio(what: str, value: float, **_goal: float) -> None:
    print(f"  {what}: {value:,.2f}")


def _words(count: int) -> pa.Array:
    """Made-up names of two or three syllables."""
    syllables = ["".join(each) for each in itertools.product("bdfghjklmnprstvwz", "aeiou", "lnrs ")]
    drawn = (_random.choice(syllables, _random.integers(2, 4)) for _ in range(count))
    return pa.array(["".join(each).replace(" ", "").title() for each in drawn])


def _common(values: pa.Array, rows: int) -> pa.Array:
    """The nth value is an nth as common as the first."""
    weights = 1 / np.arange(1, len(values) + 1)
    return values.take(_random.choice(len(values), rows, p=weights / weights.sum()))


def _digits(rows: int, width: int) -> pa.Array:
    return pc.ascii_lpad(pa.array(_random.integers(10**width, size=rows)).cast("utf8"), width, "0")


def _generate(rows: int) -> pa.Table:
    """`early` has the first tenth of the IDs, and `tenth` as many from all over."""
    ids, join = _random.permutation(rows), pc.binary_join_element_wise
    first, last = _common(_words(5000), rows), _common(_words(50_000), rows)
    domains = _common(pa.array([f"@mail{n}.example.com" for n in range(DOMAINS)]), rows)
    cities = pa.array([f"city_{n}" for n in range(50)])
    return pa.table(
        {
            "user_id": ids,
            "early": ids < rows // 10,
            "tenth": _random.permutation(rows) < rows // 10,
            "city": cities.take(_random.integers(50, size=rows)),
            "signup": pa.array(_random.integers(18_000, 20_000, rows, np.int32), pa.date32()),
            "name": join(first, last, " "),
            "email": join(pc.ascii_lower(first), ".", last, _digits(rows, 4), domains, ""),
            "phone": join("+86", _digits(rows, 3), _digits(rows, 4), _digits(rows, 4), " "),
        }
    )


def _import(site: Site, table: pa.Table) -> tuple[float, int]:
    """The whole command's seconds and peak memory."""
    file = site.folder / "users.csv"
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))
    start = time.perf_counter()
    output, peak = harness.run_measured(site, "import", file, "--json")
    seconds, report = time.perf_counter() - start, json.loads(output)
    texts = [name for name, kind in report["columns"].items() if kind == "text"]
    if (report["new_users"], texts) != (len(table), [n for n in TEXTS if n in table.column_names]):
        raise AssertionError(f"The import is not the file's: {report}")
    file.unlink()
    return seconds, peak


def _sizes(site: Site, table: pa.Table) -> int:
    sql = (
        "SELECT SUM(LENGTH(data)) FROM tags_chunk JOIN tags_blob USING (digest)"
        " JOIN tags_target ON id = target WHERE name = ? AND codec = ?"
    )
    total = 0
    with site.database() as database:
        for name in TEXTS:
            text, index = (
                database.execute(sql, [name, codec]).fetchone()[0]
                for codec in ("text", "text-index")
            )
            written = pc.mean(pc.binary_length(table[name])).as_py()
            each = f"{text / len(table):.1f} stored and {index / len(table):.1f} of index"
            print(f"  bytes a {name}: {written:.1f} as written, {each}")
            total += text + index
    return total


def _finding(api: harness.Client, table: pa.Table, goal: Callable[..., None]) -> float:
    """Each call asks for a user whom none has asked for before."""
    rows = table.select(["user_id", "email"]).take(_random.choice(len(table), 900, replace=False))
    users: Iterator[dict] = iter(rows.to_pylist())

    def looked_up(user: dict) -> bool:
        body = {"attribute": "email", "values": [user["email"].upper()]}
        return str(user["user_id"]) in api("POST", "/lookup", body)["ids"][0]

    def fetched(user: dict) -> bool:
        return api("GET", f"/users/{user['user_id']}")["attributes"]["email"] == user["email"]

    def checked(user: dict) -> bool:
        return api("POST", "/check", {"query": "ALL", "ids": [user["user_id"]]})["members"][0]

    contenders = {
        "a user by address": lambda: looked_up(user := next(users)) and fetched(user),
        "a user by ID": lambda: fetched(next(users)),
        "only an address's ID": lambda: looked_up(next(users)),
        "only whether an ID exists": lambda: checked(next(users)),
    }
    by_address, by_id, lookup, check = harness.race(contenders, 201).values()
    goal("finding an address, over finding an ID", lookup / check, at_most=5)
    _ratio("the same, each with the user's record", by_address / by_id)
    return lookup


def _editing(api: harness.Client, users: int, goal: Callable[..., None]) -> float:
    """Each call changes something, for a user outside `early`."""
    drawn = iter((users // 10 + _random.choice(users // 2, 500, replace=False)).tolist())

    def edit() -> bool:
        user = {"id": (id_ := next(drawn)), "attributes": {"email": f"new.{id_}@example.net"}}
        return api("POST", "/users", {"users": [user]})["change"] > 0

    def tag() -> bool:
        return api("POST", "/tags/early/members", {"add": [next(drawn)]})["added"] == 1

    edited, tagged = harness.race({"editing a text": edit, "a tag write": tag}, 101).values()
    goal("editing a text, over a tag write", edited / tagged, at_most=2)
    return edited


def _ends(api: harness.Client, db: duckdb.DuckDBPyConnection, goal: Callable[..., None]) -> float:
    """Each call has an ending that its side has not seen."""

    def asking(count: Callable[[str], int]) -> Callable[[], int]:
        endings = (f"@mail{n}.example.com" for n in range(DOMAINS))
        return lambda: count(next(endings))

    def duck(condition: str) -> Callable[[], int]:
        sql = f"SELECT count(*) FROM {condition}"
        return asking(lambda ending: db.execute(sql.format(ending)).fetchall()[0][0])

    start = time.perf_counter()
    api.count('ends(email, ".org")')
    print(f"  the first ends(…) after a start: {1000 * (time.perf_counter() - start):,.0f} ms")
    db.execute("ATTACH ':memory:' AS m; CREATE TABLE m.users AS SELECT lowered FROM users")
    ours, *theirs = harness.race(
        {
            "Bitsift": asking(lambda ending: api.count(f'ends(email, "{ending}")')),
            "DuckDB, lowering": duck("users WHERE ends_with(lower(email), '{}')"),
            "DuckDB, a lowered column": duck("users WHERE ends_with(lowered, '{}')"),
            "DuckDB, the same with LIKE": duck("users WHERE lowered LIKE '%{}'"),
            "DuckDB, the same in memory": duck("m.users WHERE ends_with(lowered, '{}')"),
        }
    ).values()
    needles = (f"{n:04}@" for n in range(10_000))
    harness.race(
        {"contains(…)": lambda: api.count(f'contains(email, "{next(needles)}")')}, 5, agree=False
    )
    goal("ends(…), over DuckDB's fastest", ours / min(theirs), at_most=1)
    return ours


def _exporting(folder: Path, tag: str) -> list[float]:
    """In one process, so that neither side's start counts."""
    from django.core.management import call_command

    ours, theirs = folder / "ours.csv", folder / "theirs.csv"
    copy = f"COPY (SELECT user_id, {', '.join(TEXTS)} FROM users WHERE {tag}) TO '{theirs}'"
    flags = [f"--column={name}" for name in TEXTS]
    with duckdb.connect(folder / "users.duckdb") as db:
        db.execute("SET enable_progress_bar = false")
        contenders = {
            "Bitsift": lambda: call_command(
                "export", tag, *flags, output=ours, stderr=io.StringIO()
            ),
            "DuckDB": lambda: db.execute(copy),
        }
        seconds = harness.race(contenders, rounds=5, agree=False)
    if pyarrow.csv.read_csv(ours) != pyarrow.csv.read_csv(theirs):
        raise AssertionError("The files differ.")
    return list(seconds.values())
