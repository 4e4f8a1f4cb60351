"""The manual against the code, and against itself."""

import re
import shlex

import pytest
import typer

from fedctl.cli.main import app
from fedctl.config.releases import SERIES
from scripts import reference
from tests.support.paths import CHECKOUT, DOCS

INDEX = DOCS / "README.md"
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
PROGRAM = typer.main.get_command(app)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def command_lines_of(page):
    """The words after `fedctl`, in examples and in prose, up to a pipe, a redirection or a comment."""
    text = page.read_text("utf-8").replace("\\\n", " ")
    examples = "".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", text, flags=re.S | re.M))
    lines = [
        *re.findall(r"(?:^|\$ |; |\$\(|bin/)fedctl (.*)", examples, flags=re.M),
        *re.findall(r"`fedctl ([^`]*)`", prose_of(page)),
    ]
    return [shlex.split(re.split(r" [|>#] |\)", line)[0]) for line in lines]


def unknown_words(words):
    command, rest = PROGRAM, list(words)
    while rest and hasattr(command, "commands") and not rest[0].startswith("-"):
        if (name := rest.pop(0)) not in command.commands:
            return [name]
        command = command.commands[name]
    known = {"--help", *(name for flag in command.params for name in (*flag.opts, *flag.secondary_opts))}
    return [word for word in rest if re.match(r"--?\w", word) and word.partition("=")[0] not in known]


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_generated_page_is_up_to_date(name):
    written = (reference.DIRECTORY / name).read_text("utf-8")
    assert written == reference.PAGES[name](), "run: python -m scripts.reference"


def test_the_index_lists_every_page_once():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", prose_of(INDEX), flags=re.M)
    assert sorted(DOCS / path for path in listed) == [page for page in PAGES[2:] if page != INDEX]


def test_the_table_of_releases_is_that_of_the_code():
    rows = re.findall(r"^\| (v1\.\d+ \| v1.*) \|$", prose_of(DOCS / "reference/releases.md"), flags=re.M)
    assert rows == [" | ".join((f"v1.{minor}", *series.latest)) for (_, minor), series in SERIES.items()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(CHECKOUT).as_posix())
def test_every_link_leads_somewhere(page):
    dead = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            dead.append(f"{file}#{anchor}")
    assert dead == []


def test_every_command_line_names_real_commands_and_flags():
    lines = [words for page in PAGES for words in command_lines_of(page)]
    assert ["certs", "check", "--within", "30d"] in lines
    assert {shlex.join(words): wrong for words in lines if (wrong := unknown_words(words))} == {}


@pytest.mark.parametrize(("line", "wrong"), [("certs chek", "chek"), ("backup FILE --port=1", "--port=1")])
def test_a_wrong_command_line_is_noticed(line, wrong):
    assert unknown_words(line.split()) == [wrong]
