"""The manual's commands and queries work on a real installation, and what it names exists.

A page's `sh` blocks run in order, on its own copy of the installation. A comment `# → text` there
means that the command above it prints that text, and a `json` block is that command's whole answer.
A block marked `csv NAME` is a file that the commands may read.
"""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote

import psycopg
import pytest
import redis
from django.core.management import get_commands, load_command_class
from markdown_it import MarkdownIt

from config.api import api
from tests import programs, servers
from tests.site import Site

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("README*.md"), *DOCS.rglob("*.md")])
API_PAGE = (
    DOCS / "reference/api.md"
)  # It starts from an empty installation, the rest from the demo.
MORNING = DOCS / "tutorial/morning.md"  # So does this one.
FOR_CONTRIBUTORS = [DOCS / "architecture.md", *sorted(DOCS.glob("contributing/*.md"))]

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
    'NOT starts(country, "Frn")': "the same",
    "mode = replace": "is an import option",
    "IS SET": "is an operator",
    "segment(Staff)": "names a segment that the reader saves",
    "vip AND [a condition on email]": "is what a viewer reads",
    "vip = yes": "holds only once the tag has been converted",
    "vip = yes AND paid": "the same",
    "gold AND paid": "holds only once the tag has been renamed",
    'email = "ann@example.com"': "names a user who is then erased",
    'email != "ann@example.com"': "the same",
}
LIKE_A_QUERY = re.compile(r"\b(AND|OR|XOR|NOT|IN|IS|BETWEEN) |\b[a-z]+\(|^\w+ ([<>!]?=|[<>]) ")
LONE_MEASURE = re.compile(r"(sum|times)\([^()]*\)")  # As an outcome or a column.
FILES = {
    "roles.csv": "user_id,roles\n1,5\n2,1\n3,2\n",
    "winners.txt": "1\n2\n3\n",
    "a.txt": "1\n2\n2\n",
    "b.csv": "user_id\n2\n3\n",
    "day.bin": "\x60\x01",
}
RANDOM_KEY = re.compile(r"\b[0-9a-f]{16}\b")  # An import's `id`.


@dataclass
class Step:
    command: str
    prints: list = field(default_factory=list)
    answer: str = ""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def inline(page, *kinds):
    return [each for token in tokens(page) for each in token.children or () if each.type in kinds]


def blocks(page):
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def steps(page):
    found, pending = [], ""
    for language, content in blocks(page):
        if language == "json":
            found[-1].answer = content
        for line in content.splitlines() if language == "sh" else ():
            if line.startswith("# → "):
                found[-1].prints.append(line.removeprefix("# → "))
                continue
            pending += line
            try:
                words = shlex.split(pending, comments=True)
            except ValueError:  # It goes on, after a backslash or inside quotes.
                pending += "\n"
                continue
            if words:
                found.append(Step(pending))
            pending = ""
    assert not pending, f"{page.name} has an unfinished command"
    return found


def excused(command):
    return any(re.match(pattern, command) for pattern in NOT_RUN)


def to_run(page):
    return [step for step in steps(page) if not excused(step.command)]


def first_column(page, heading, kind="code_inline"):
    """The code, or the text, in the first column of each table whose first heading is this."""
    found, wanted, stream = [], False, tokens(page)
    for row, cell, content in zip(stream, stream[1:], stream[2:], strict=False):
        if row.type == "tr_open" and cell.type == "th_open":
            wanted = content.content == heading
        elif row.type == "tr_open" and wanted:
            found += [each.content for each in content.children if each.type == kind]
    return found


def queries(page):
    """Those outside commands. One with the placeholder W is tried with every window."""
    spans = [] if page in FOR_CONTRIBUTORS else [s.content for s in inline(page, "code_inline")]
    found = {span for span in spans if LIKE_A_QUERY.search(span) and not re.match(RUN, span)}
    # That table also has operators on their own.
    found |= {span for span in first_column(page, "Query") if not re.fullmatch(r"\W+|IN", span)}
    found |= {content.strip() for language, content in blocks(page) if language == "query"}
    found = {query for query in found if "…" not in query}  # Those name a form, not an example.
    found = {f"{query} > 0" if LONE_MEASURE.fullmatch(query) else query for query in found}
    windows = first_column(DOCS / "reference/queries.md", "`W`")
    return {query.replace(", W)", f", {window})") for query in found for window in windows}


def installation(folder, original=None):
    """An empty one, or a copy of another."""
    for name, content in FILES.items():
        (folder / name).write_text(content)
    site = Site(folder, BITSIFT_TIME_ZONE="UTC")
    if original is None:
        return site.migrated()
    shutil.copytree(original.folder / "data", folder / "data")
    site.token = original.token
    return site


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo data with a tag group, and in `change` the number of a change to undo."""
    site = installation(tmp_path_factory.mktemp("docs"))
    site.run("demo", "--users", 50_000)
    mask = "roles=mask:player,leader,certified"
    site.change = json.loads(site.run("import", "roles.csv", "--column", mask, "--json"))["change"]
    return site


def stand_ins(text, site, stack):
    """Starts what the commands speak to. Returns what takes the place of each address and path."""
    found = {"/backups/": f"{site.folder}/", "/srv/new": f"{site.folder}/new"}
    found["bitsift simulate "] = "bitsift simulate --fast "  # The same events, without the wait.
    if "curl " in text:
        programs.require("the docs' API calls", "curl")
        workers = int("/imports" in text)
        server = stack.enter_context(site.serving("--workers", str(workers)))
        found["http://127.0.0.1:8000"] = server.url
    for url in set(re.findall(r"redis://\S+", text)):
        found[url] = stack.enter_context(programs.redis_server())
        with redis.Redis.from_url(found[url]) as application:
            application.mset({"tag:beta": b"\x60", "sign:20240301": b"\x60"})
    for url in set(re.findall(r"postgres://\S+", text)):
        found[url] = stack.enter_context(programs.postgres_server())
    return found


def replaced(text, ours):
    return re.sub("|".join(map(re.escape, ours)), lambda found: ours[found[0]], text)


def shell(site, command):
    """Runs one command, with the variables that those before it have set."""
    script = f"""
        bitsift() {{ {shlex.join(site.command)} "$@"; }}
        curl() {{ command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }}
        touch variables && . ./variables && trap 'export -p > variables' EXIT
        set -aeuo pipefail
    """
    return subprocess.run(
        [programs.require("the docs' commands", "bash")],
        input=script + command,
        cwd=site.folder,
        env=site.environment,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


def check(step, site, ours):
    command = replaced(step.command, ours)
    for url in re.findall(r"(?<!PUBLIC_URL=)\b\w+://\S+", command):
        assert url.startswith(tuple(ours.values())), f"{url} has no stand-in."
    if '"state": "done"' in step.answer:
        programs.wait_for(lambda: not re.search("waiting|running", shell(site, command).stdout))
    done = shell(site, command)
    said = f"{command}\n{done.stdout}\n{done.stderr}"
    assert bool(done.returncode) == step.answer.startswith('{"error"'), said
    assert all(text in done.stdout for text in step.prints), said
    if step.answer:
        keys = zip(RANDOM_KEY.findall(step.answer), RANDOM_KEY.findall(done.stdout), strict=True)
        ours.update(keys)
        shown, real = (json.loads(text) for text in (replaced(step.answer, ours), done.stdout))
        # As text, since in Python true is 1.
        assert json.dumps(shown, sort_keys=True) == json.dumps(real, sort_keys=True), said
    else:
        assert '"rejected": [{' not in done.stdout, said  # A room answers 200 all the same.


@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page)], ids=name_of)
def test_commands(page, request, tmp_path):
    commands = [step.command for step in to_run(page)]
    unknown = [command for command in commands if not re.match(RUN, command)]
    assert unknown == [], "Add these to RUN, or to NOT_RUN with the reason."
    if page in (API_PAGE, MORNING):
        site, ours = installation(tmp_path), {}
    else:
        demo = request.getfixturevalue("demo")
        site = installation(tmp_path, demo)
        ours = {"bitsift undo 42": f"bitsift undo {demo.change}"}
    for language, content in blocks(page):
        if language.startswith("csv "):
            (tmp_path / language.removeprefix("csv ")).write_text(content)
    with ExitStack() as stack:
        ours |= stand_ins("\n".join(commands), site, stack)
        receiver = shop_and_webhook(stack, ours) if page == MORNING else None
        for step in to_run(page):
            check(step, site, ours)
            if receiver and (key := tmp_path / "crm.key").exists():
                receiver.secret = key.read_text().strip()
    if receiver:
        shown = json.loads(dict(blocks(page))["json message"])
        assert [each.data for each in receiver.taken] == [shown]


def shop_and_webhook(stack, ours):
    url = stack.enter_context(programs.postgres_server())
    with psycopg.connect(url) as shop:
        shop.execute(dict(blocks(MORNING))["sql"])
    ours["postgresql://reader:PASSWORD@db.example.com/shop"] = url
    receiver = stack.enter_context(servers.Receiver())
    ours["https://crm.example.com/hooks/bitsift"] = receiver.url
    return receiver


def test_queries(demo, tmp_path):
    examples, refused = set().union(*map(queries, PAGES)), {}
    assert examples >= {"ALL", "did(login, last 7 days)", *NOT_COUNTED}
    with installation(tmp_path, demo).serving("--workers", "0") as site:
        site.api("POST", "/snapshots", {"name": "May push", "query": "paid", "holdout": 10})
        for query in sorted(examples - set(NOT_COUNTED)):
            try:
                site.api("POST", "/count", {"query": query})
            except HTTPError as error:
                refused[query] = json.load(error)["error"]
    assert refused == {}


def test_every_request_on_the_api_page_has_its_answer():
    requests = [step for step in steps(API_PAGE) if step.command.startswith("curl ")]
    assert requests
    assert [step.command for step in requests if not step.answer] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_hides_in_another_kind_of_block(page):
    for block in tokens(page):
        if block.type in ("fence", "code_block") and block.info != "sh":
            assert block.info not in ("bash", "shell", "console"), "Mark it as sh."
            assert not re.search(r"^(\$ )?(bitsift|curl|make|docker) ", block.content, re.M)


def test_what_is_not_run_is_still_in_the_docs_and_names_real_targets():
    every = [step.command for page in PAGES for step in steps(page)]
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


def test_the_index_lists_every_page():
    listed = {DOCS / link.attrs["href"] for link in inline(DOCS / "README.md", "link_open")}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


def test_the_reference_lists_every_route():
    paths = api.get_openapi_schema(path_prefix="/")["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert set(first_column(API_PAGE, "Route")) == routes


def test_the_reference_lists_every_command():
    listed = {usage.split()[0] for usage in first_column(DOCS / "reference/commands.md", "Command")}
    ours = {name for name, app in get_commands().items() if (ROOT / app).is_dir()}
    assert listed == ours


def test_the_reference_lists_every_import_flag():
    listed = {
        usage.split()[0] for usage in first_column(DOCS / "reference/import-rules.md", "Flag")
    }
    usage = load_command_class("tags", "import").create_parser("bitsift", "import").format_usage()
    assert listed == set(re.findall(r"--[a-z-]+", usage))


def test_troubleshooting_quotes_real_messages():
    [catalogue] = ROOT.glob("core/locale/*/LC_MESSAGES/django.po")
    messages = catalogue.read_text("utf-8").replace('"\n"', "")
    quoted = first_column(DOCS / "guides/troubleshooting.md", "Message", "text")
    assert quoted
    assert [part for text in quoted for part in text.split("…") if part not in messages] == []


@pytest.mark.parametrize("page", FOR_CONTRIBUTORS, ids=name_of)
def test_source_files_that_are_named_exist(page):
    spans = [span.content for span in inline(page, "code_inline")]
    paths = [span for span in spans if re.fullmatch(r"[a-z_]+/[a-z_/]*(\.\w+)?", span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", FOR_CONTRIBUTORS, ids=name_of)
def test_quoted_code_is_in_the_file_that_its_block_names(page):
    for info, content in blocks(page):
        if info.startswith(("python", "html")):
            source = (ROOT / info.split()[1]).read_text("utf-8")
            assert " ".join(content.split()) in " ".join(source.split()), info
