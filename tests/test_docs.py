import contextlib
import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

import pytest

from tfmodels.__main__ import main
from tfmodels.commandline.console import program
from tfmodels.commandline.flags import chosen_settings
from tfmodels.data.download import CATALOGUE
from tfmodels.exports.loading import list_versions

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
URL = "http://127.0.0.1:8501/v1/models/complaints-topcnn"
VARYING = r"[+-]?\d+\.\d+|\d{4}-\d\d-\d\d \d\d:\d\d|-[0-9a-f]{8}/"  # scores, times and the hashes of runs


class Command(NamedTuple):
    words: list[str]
    line: str
    shown: list[str]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """Returns a page's shell commands in order, each with the lines of output that the page shows."""
    found = []
    for block in blocks(page, "(?:sh|console)"):
        for line in block.replace("\\\n", "").splitlines():
            if block.startswith("$ ") and not line.startswith("$ "):
                found[-1].shown.append(line)
            else:
                typed = re.sub(r"^(tools/run |python -m tfmodels\.)", "tfmodels ", line.removeprefix("$ "))
                found.append(Command(shlex.split(typed.partition(" > ")[0], comments=True), line, []))
    return found


@pytest.fixture
def run(tfmodels, tiny):
    """Runs a command of the manual, with small settings. Returns its stdout, or its stderr if it was meant to fail."""
    smaller = {"min_validation_rows": 160, "epochs": 2, "max_tokens": 32, "spelling": False, "topic_level": "sentence"}
    small = [f"--set={name}={value}" for name, value in (tiny | smaller).items()]

    def run(words, status=0):
        return tfmodels(*words[1:], *(small if words[1] == "train" else ()), status=status)

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize(
    "command",
    [command for page in PAGES for command in commands(page) if command.words[:1] == ["tfmodels"]],
    ids=lambda command: command.line[:80],
)
def test_a_commands_flags_and_settings_exist(command, monkeypatch):
    parsed = []
    monkeypatch.setattr("tfmodels.commandline.console.run", lambda _, flags: parsed.append(flags))
    main(command.words[1:])
    (flags,) = parsed
    if hasattr(flags, "set"):
        flags.config = None  # the reader's own file
        chosen_settings(flags)


def test_the_python_examples_run(tmp_path, monkeypatch, no_export_check):
    monkeypatch.chdir(tmp_path)
    names, one_fold = {}, 'TopicClassifier(settings={"min_validation_rows": 100, "distill": False}, '
    for example in blocks(DOCS / "python.md", "python"):
        exec(example.replace("TopicClassifier(", one_fold), names)
    assert names["model"].predict(names["texts"])[0] == "lost_card"
    answers = names["network"].predict(names["rows"]["text"].to_numpy(object), verbose=0).argmax(axis=1)
    assert (answers == names["classes"]).mean() > 0.9


@contextlib.contextmanager
def serving(words):
    """Runs a serve command on a free port, and yields the model's URL."""
    with subprocess.Popen([sys.executable, "-m", *words, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def ask(url, body=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as answer:
        return json.load(answer)


def wait_for_version(url, number):
    deadline = time.monotonic() + 90
    while (str(number), "AVAILABLE") not in [(v["version"], v["state"]) for v in ask(url)["model_version_status"]]:
        assert time.monotonic() < deadline, f"the server never loaded version {number}"
        time.sleep(0.1)


def assert_shown(command, printed):
    """Looks for each line that the page shows, but for its scores and the answers that a small model may not give."""

    def general(text):
        return " ".join(re.sub(VARYING, "#", text.replace(program("tfmodels"), "tfmodels")).split())

    for line in command.shown:
        if not re.search(r"It answers|^ +(words|topics):|  (yes|no)  ", line):
            assert re.search(".*".join(map(re.escape, general(line).split("…"))), general(printed)), line


def test_the_tutorial_leads_from_a_file_to_a_rollback(run, tfmodels, data_dir):
    folder, url = "savedmodels/complaints-topcnn", None
    download, *steps = commands(DOCS / "tutorial.md")
    (source,) = [row for row in csv.DictReader(CATALOGUE.read_text().splitlines()) if row["dataset"] == "complaints"]
    assert download.words == ["curl", "-o", "complaints.csv", source["url"]]
    shutil.copy(data_dir / source["file"], "complaints.csv")

    with contextlib.ExitStack() as stack:
        for step in steps:
            words, shown = step.words, "\n".join(step.shown)
            if words[1] == "serve":
                url = stack.enter_context(serving(words))
                assert re.sub(r":\d+/", ":8501/", url) == step.shown[0] == URL
            elif words[0] == "curl":
                answer = ask(words[2].replace(URL, url), words[4].encode())
                assert list(answer["predictions"][0]) == re.findall(r'"(\w+)":', shown)[1:]
            elif URL in words:
                wait_for_version(url, max(list_versions(folder)))
                served, stored = (run([word.replace(URL, model) for word in words]) for model in (url, folder))
                assert served == stored
            else:
                words = ["0.7" if word == "0.9" else word for word in words]  # a precision that a tiny model can reach
                run(words, status=2 if "error:" in shown else 1 if "is held" in shown else 0)
                assert_shown(step, tfmodels.printed + tfmodels.notes)
    assert list(list_versions(folder)) == [1, 2, 3, 4]


def test_the_upkeep_page_leads_from_an_inbox_to_a_second_model(run, sample):
    def write(path, rows):
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *rows])

    def rows(labels, start, stop):
        by_label = ([row for row in zip(*sample, strict=True) if row[1] == label] for label in labels)
        return [row for each in by_label for row in each[start:stop]]

    *known, new, other = sorted(set(sample[1]))[:5]
    inbox, later = dict(rows(known, 0, 40)), rows([new], 0, 40)
    sheet = dict.fromkeys(inbox, "")
    write("week1.csv", rows(known, 40, 56))
    write("month2.csv", [(text, "") for text, _ in later])
    write("week5.csv", rows([*known, new], 40, 56))
    write("week6.csv", rows([*known, new], 56, 64))
    Path("other.txt").write_text("\n".join(text for text, _ in rows([other], 0, 10)))

    printed = ""
    for step in commands(DOCS / "upkeep.md"):
        write("inbox.csv", sheet.items())
        printed += (output := run(step.words, status=1 if "exit status 1" in step.line else 0))
        if "next" in step.words:  # the part of the person who labels
            chosen = [row["text"] for row in csv.DictReader(output.splitlines())]
            write("sheet1.csv", [(text, inbox[text]) for text in chosen])
        if "month2.csv" in step.words:
            sheet |= later
    assert len(chosen) == 100
    assert list(list_versions("savedmodels/inbox-topcnn")) == [1, 2, 3]
    for expected in ("Precision", "Unknown words:", "calibrated on your own traffic", f"{new} (0.00 to"):
        assert expected in printed
