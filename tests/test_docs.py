"""The docs' commands and queries work on a real installation, and their links lead somewhere.

A page's `sh` blocks run in order in one shell, on its own copy of the installation. A comment
`# → text` there means that the command above it prints that text.
"""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote

import pytest
import redis
from markdown_it import MarkdownIt

from tags.query.parser import _FUNCTIONS
from tests import programs
from tests.site import Site

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])

RUN = r"(\w+=\S+ )*(bitsift|curl|printf) |(export )?\w+=(\S+|\"[^\"]*\"|\$\(.*\))$|\(umask "
NOT_RUN = {
    r"make \w": "installs packages, and then serves, tests or measures",
    r"bitsift serve\b": "never ends; the tests start the same server on a free port",
    r"docker compose ": "needs a Docker engine",
    r"DOMAIN=\S+ caddy run$": "never ends, and asks a public authority for a certificate",
}
# Inline code that looks like a query, and why it is not counted.
NOT_COUNTED = {
    "a AND b AND NOT c": "names a benchmark's own tags",
    "(a OR d) AND b AND NOT e AND": "the same, and it goes on in words",
    "country != Frnace": "is there to show an error",
    "vip = yes": "holds only once the tag has been converted",
    "vip = yes AND paid": "the same",
    "gold AND paid": "holds only once the tag has been renamed",
    'email = "ann@example.com"': "names a user who is then erased",
    'email != "ann@example.com"': "the same",
    "email IS SET": "the same",
}
LIKE_A_QUERY = re.compile(
    rf"\b(AND|OR|XOR|NOT|IN|IS|BETWEEN) |\b({'|'.join(_FUNCTIONS)})\(|^\w+ ([<>!]?=|[<>]) "
)
FILES = {
    "customers.csv": "user_id,city,roles\n1,Paris,5\n2,Lyon,1\n3,Paris,2\n",
    "orders.csv": "user_id,date,amount\n1,2024-03-01,9.50\n1,2024-03-02,20\n",
    "winners.txt": "1\n2\n3\n",
    "a.txt": "1\n2\n2\n",
    "b.csv": "user_id\n2\n3\n",
    "day.bin": "\x60\x01",
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def inline(page, *kinds):
    return [each for token in tokens(page) for each in token.children or () if each.type in kinds]


def blocks(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def commands(page):
    """Each command of its `sh` blocks, with the texts that it is said to print."""
    found, pending = [], ""
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("# → "):
            found[-1][1].append(line.removeprefix("# → "))
            continue
        pending += line
        try:
            words = shlex.split(pending, comments=True)
        except ValueError:  # It goes on, after a backslash or inside quotes.
            pending += "\n"
            continue
        if words:
            found.append((pending, []))
        pending = ""
    assert not pending, f"{page.name} has an unfinished command"
    return found


def excused(command):
    return any(re.match(pattern, command) for pattern in NOT_RUN)


def to_run(page):
    return [(command, prints) for command, prints in commands(page) if not excused(command)]


def first_column(page, heading):
    """The code in the first column of each table whose first heading is this."""
    found, wanted, stream = [], False, tokens(page)
    for row, cell, content in zip(stream, stream[1:], stream[2:], strict=False):
        if row.type == "tr_open" and cell.type == "th_open":
            wanted = content.content == heading
        elif row.type == "tr_open" and wanted:
            found += [each.content for each in content.children if each.type == "code_inline"]
    return found


def queries(page):
    """Those outside commands. One with the placeholder W is tried with every window."""
    spans = [span.content for span in inline(page, "code_inline")]
    found = {span for span in spans if LIKE_A_QUERY.search(span) and not re.match(RUN, span)}
    # That table also has operators on their own.
    found |= {span for span in first_column(page, "Query") if not re.fullmatch(r"\W+|IN", span)}
    found |= {block.strip() for block in blocks(page, "query")}
    found = {query for query in found if "…" not in query}  # Those name a form, not an example.
    windows = first_column(ROOT / "docs/queries.md", "`W`")
    return {query.replace(", W)", f", {window})") for query in found for window in windows}


def write_files(folder):
    for name, content in FILES.items():
        (folder / name).write_text(content)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The demo data, and whatever else the docs name."""
    site = Site(tmp_path_factory.mktemp("docs"), BITSIFT_TIME_ZONE="UTC")
    write_files(site.folder)
    site.run("demo", "--users", 50_000)
    site.run("import", "customers.csv", "--column", "roles=mask:player,leader,certified")
    with site.serving("--workers", "0"):
        site.api("POST", "/snapshots", {"name": "May push", "query": "paid", "holdout": 10})
        for user in range(42):  # So that there is a change 42 to undo.
            site.api("POST", "/tags/filler/members", {"add": [user]})
    return site


@pytest.fixture
def site(original, tmp_path):
    shutil.copytree(original.folder / "data", tmp_path / "data")
    write_files(tmp_path)
    copy = Site(tmp_path, BITSIFT_TIME_ZONE="UTC", TOKEN=original.token)
    copy.token = original.token
    return copy


def stand_ins(text, site, stack):
    """Starts what the commands speak to. Returns what takes the place of each address and path."""
    found = {"/backups/": f"{site.folder}/", "/srv/new": f"{site.folder}/new"}
    found["bitsift simulate "] = "bitsift simulate --fast "  # The same events, without the wait.
    if "curl " in text:
        programs.require("the docs' API calls", "curl")
        found["http://127.0.0.1:8000"] = stack.enter_context(site.serving("--workers", "0")).url
    for url in set(re.findall(r"redis://\S+", text)):
        found[url] = stack.enter_context(programs.redis_server())
        with redis.Redis.from_url(found[url]) as application:
            application.mset({"tag:beta": b"\x60", "sign:20240301": b"\x60"})
    for url in set(re.findall(r"postgres://\S+", text)):
        found[url] = stack.enter_context(programs.postgres_server())
    return found


@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page)], ids=name_of)
def test_commands(page, site):
    steps = to_run(page)
    unknown = [command for command, _ in steps if not re.match(RUN, command)]
    assert unknown == [], "Add these to RUN, or to NOT_RUN with the reason."
    script = "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
    with ExitStack() as stack:
        ours = stand_ins(script, site, stack)
        script = re.sub("|".join(map(re.escape, ours)), lambda found: ours[found[0]], script)
        for url in re.findall(r"(?<!PUBLIC_URL=)\b\w+://\S+", script):
            assert url.startswith(tuple(ours.values())), f"{url} has no stand-in."
        prelude = (
            f'bitsift() {{ {shlex.join(site.command)} "$@"; }}\n'
            "curl() { command curl --silent --show-error --fail-with-body --noproxy '*' \"$@\"; }\n"
        )
        done = subprocess.run(
            [programs.require("the docs' commands", "bash"), "-euo", "pipefail"],
            input=prelude + script,
            cwd=site.folder,
            env=site.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
    *outputs, last = done.stdout.split("\0")
    assert done.returncode == 0, f"{steps[len(outputs)][0]}\n{last}\n{done.stderr}"
    for (command, prints), output in zip(steps, outputs, strict=True):
        assert all(text in output for text in prints), f"{command}\n{output}"
        assert '"rejected": [{' not in output, command  # A room answers 200 all the same.


def test_queries(site):
    examples, refused = set().union(*map(queries, PAGES)), {}
    assert examples >= {"ALL", "did(login, last 7 days)", *NOT_COUNTED}
    with site.serving("--workers", "0"):
        for query in sorted(examples - set(NOT_COUNTED)):
            try:
                site.api("POST", "/count", {"query": query})
            except HTTPError as error:
                refused[query] = json.load(error)["error"]
    assert refused == {}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_hides_in_another_kind_of_block(page):
    for block in tokens(page):
        if block.type in ("fence", "code_block") and block.info != "sh":
            assert block.info not in ("bash", "shell", "console"), "Mark it as sh."
            assert not re.search(r"^(\$ )?(bitsift|curl|make|docker) ", block.content, re.M)


def test_what_is_not_run_is_still_in_the_docs_and_names_real_targets():
    every = [command for page in PAGES for command, _ in commands(page)]
    assert [each for each in NOT_RUN if not any(re.match(each, command) for command in every)] == []
    every += [span.content for page in PAGES for span in inline(page, "code_inline")]
    named = {found[1] for command in every if (found := re.match(r"make ([\w-]+)", command))}
    assert named <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M))


def anchors(page):
    """As GitHub makes them from headings."""
    stream = tokens(page)
    titles = [stream[n + 1] for n, token in enumerate(stream) if token.type == "heading_open"]
    texts = ["".join(each.content for each in title.children) for title in titles]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links(page):
    broken = []
    for link in inline(page, "link_open", "image"):
        address = unquote(link.attrs.get("href") or link.attrs["src"])
        if re.match(r"\w+:", address):
            continue
        path, _, anchor = address.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(address)
    assert broken == []
