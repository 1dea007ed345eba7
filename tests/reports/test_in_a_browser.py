"""report.html and TensorBoard, opened in Chromium."""

import csv
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tfmodels import train
from tfmodels.discovery.novelty import Routing
from tfmodels.discovery.report import render_report
from tfmodels.discovery.results import Discovery, Topic
from tfmodels.discovery.trends import find_trends

ATTACK = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
SECRET = "zzsecret"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        # No name resolves, so the browser can reach nothing but the loopback address.
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=offline)


def hostile_run(folder, tiny, *flags):
    """Trains on 150 classes, with markup in the texts and labels."""
    labels = [f"{ATTACK} $x^$ 类", *(f"intent_number_{number}" for number in range(1, 150))]
    letters = str.maketrans("0123456789", "abcdefghij")  # Texts that differ only in their numbers would be copies.
    starts = [f"{SECRET}{row % 150 // 2} filler{row}".translate(letters) for row in range(1200)]
    rows = [(f"{start} `{ATTACK}`", labels[row % 150]) for row, start in enumerate(starts)]
    with (folder / "data.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    paths = [
        "--data",
        str(folder / "data.csv"),
        "--run-dir",
        str(folder / "run"),
        "--export-dir",
        str(folder / "model"),
    ]
    assert (
        train.main([*paths, *(f"--set={name}={value}" for name, value in (tiny | {"epochs": 2}).items()), *flags]) == 0
    )
    return folder / "run"


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    return hostile_run(tmp_path_factory.mktemp("hostile"), tiny)


def test_the_report_is_whole_readable_and_inert(browser, run):
    page, requests = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [(run / "report.html").as_uri()]
    assert page.locator("h2").evaluate_all("all => all.map(one => one.id)") == [
        *("scores", "curves", "classes", "confusion", "mistakes", "topics")
    ]
    assert page.locator("img").evaluate_all("all => all.map(one => one.naturalWidth > 0)") == [True] * 4
    assert page.locator("script").count() == 0
    assert ATTACK in page.locator("#mistakes ~ div td.text").first.inner_text()
    assert page.locator("#mistakes ~ div mark").count() > 0
    assert page.locator(".matrix").evaluate_all("all => all.map(one => one.tBodies[0].rows.length)") == [20, 150]
    assert page.locator(".matrix").first.bounding_box()["width"] < 1200
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_tensorboard_shows_every_dashboard(browser, run):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", str(run / "tensorboard"), "--load_fast=false"]
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | {"NO_GCE_CHECK": "true"}}
    with subprocess.Popen([*command, "--host=127.0.0.1", "--port=0"], **options) as server:
        try:
            url = next(found for line in server.stderr if (found := re.search(r"http://127\S+", line))).group()
            page = browser.new_page()
            page.goto(url + "#text")
            expect(page.locator("tf-markdown-view", has_text=SECRET)).to_be_visible(timeout=60_000)
            matrix = page.locator("tf-markdown-view", has_text="Rows: true").first
            expect(matrix).to_contain_text("20 other | Columns: predicted")
            expect(matrix).to_contain_text(" 20 intent_number_")
            assert page.evaluate("window.hacked") is None

            def fetch(route):
                return page.request.get(f"{url}data/plugin/{route}").json()

            curves = {"btm/log_likelihood", "training/loss", "fold-1/accuracy", "test/accuracy"}
            assert fetch("scalars/tags")["."].keys() >= curves
            assert "filter_widths" in str(page.request.post(f"{url}data/plugin/hparams/experiment", data="{}").json())
            assert [each["tensorName"] for each in fetch("projector/info?run=.")["embeddings"]] == ["words", "topics"]
            assert len(page.request.get(f"{url}data/plugin/projector/tensor?run=.&name=topics").body()) == 4 * 4 * 4
        finally:
            server.kill()


def test_one_setting_keeps_texts_out(browser, run, tiny, tmp_path):
    def leaks(folder):
        return [
            path.name
            for path in [folder / "report.html", *folder.glob("tensorboard/*")]
            if SECRET.encode() in path.read_bytes()
        ]

    private = hostile_run(tmp_path, tiny, "--set", "show_texts=false")
    assert len(leaks(run)) >= 3
    assert leaks(private) == []
    page = browser.new_page()
    page.goto((private / "report.html").as_uri())
    expect(page.locator("#confusion")).to_be_visible()
    expect(page.locator("#mistakes")).to_have_count(0)


def hostile_discovery():
    """150 topics with markup in every text, of which the one named "Topic 7" is new."""
    random, sizes = np.random.default_rng(0), np.arange(200, 50, -1)
    labels = np.append(np.repeat(np.arange(150), sizes), -1)
    dates = 1.7e9 + 3e7 * (1 - random.random(len(labels)) * np.where(labels == 7, 0.1, 1))
    topics = [
        Topic(
            *(f"Topic {number}" if number else ATTACK, size, [ATTACK], [ATTACK, f"Crème number{number}x", "x" * 240]),
            *(number % 10, False, Routing(ATTACK, 0.5, 0.5, number < 2), random.normal(size=8)),
            *([f"</title>{ATTACK}"], np.zeros((1, 2))),
        )
        for number, size in enumerate(sizes.tolist())
    ]
    broader, trends = [ATTACK, *"BCDEFGHIJ"], find_trends(labels, dates, np.zeros(150, bool))
    return Discovery(topics, broader, labels, np.ones(len(labels)), [ATTACK], 0, trends)


def test_the_report_of_discover_can_be_searched_sorted_and_zoomed_and_is_inert(browser, tmp_path):
    (path := tmp_path / "report.html").write_bytes(render_report(hostile_discovery(), ATTACK))
    page, requests, errors = browser.new_page(viewport={"width": 1200, "height": 900}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", errors.append)
    page.on("pageerror", errors.append)
    page.goto(path.as_uri())
    assert page.locator("h2").evaluate_all("all => all.map(one => one.id)") == [
        *("largest", "rising", "against", "map", "trends", "topics", "nowhere")
    ]
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    shown = page.locator("#all tbody tr:not([hidden]) b")
    assert (shown.count(), shown.first.inner_text()) == (150, ATTACK)

    page.fill("#search", "CREME number31x")
    assert shown.all_inner_texts() == ["Topic 31"]
    expect(page.locator("#topic-31 li").first).to_be_visible()
    page.click("#rising + table a")
    expect(page.locator("#topic-7")).to_be_in_viewport()
    for heading, first in (("Rows", "Topic 149"), ("Growth", "Topic 7")):
        page.click(f"th button:text-is('{heading}')")
        assert shown.first.inner_text() == first
    page.select_option("#broader", label=page.locator("option").last.inner_text())
    assert shown.count() == 15

    circle = page.locator(".region > circle").last
    before = circle.bounding_box()["width"]
    circle.dispatch_event("click")
    assert circle.bounding_box()["width"] > 2 * before
    for width in (1200, 420):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert ([url for url in requests if not url.startswith("data:")], errors) == ([path.as_uri()], [])
