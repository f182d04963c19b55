"""Chromium in front of the demo's rack. Each page that a test looks at is saved, wide and narrow."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from rackwright import clouds
from rackwright.client import Client
from rackwright.demo import session
from rackwright.demo.narrator import Narrator
from tests.harness.site import PASSWORD, Site

WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 380, "height": 740}


class Visitor:
    def __init__(self, page, url):
        self.page, self.url, self.errors = page, url, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._hear)
        page.goto(url)

    def _hear(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.errors.append(message.text)

    def sign_in(self, user, password=PASSWORD):
        self.page.get_by_label("User").fill(user)
        self.page.get_by_label("Password").fill(password)
        self.page.keyboard.press("Enter")
        return self

    def open(self, place):
        self.page.goto(f"{self.url}/#/{place}")

    def press(self, label, *, confirm=False):
        self.page.get_by_role("button", name=label, exact=True).click()
        if confirm:
            self.page.get_by_role("dialog").get_by_role("button", name=label).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def sees(self, *texts, within="body"):
        from playwright.sync_api import expect

        for text in texts:
            expect(self.page.locator(within).first).to_contain_text(text, timeout=60_000, use_inner_text=True)

    def look(self, name):
        """Nothing may stick out sideways."""
        for kind, size in (("narrow", NARROW), ("wide", WIDE)):
            self.page.set_viewport_size(size)
            assert self.page.evaluate("() => document.documentElement.scrollWidth") <= size["width"]
            if folder := os.environ.get("RACKWRIGHT_TEST_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{name}-{kind}.png"), full_page=True)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed.")
    with (
        api.sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=chromium)) as launched,
    ):
        yield launched


@pytest.fixture
def visit(browser):
    visitors = []

    def start(url):
        with_own_storage = browser.new_context(viewport=WIDE, timezone_id="UTC")
        visitors.append(Visitor(with_own_storage.new_page(), url))
        return visitors[-1]

    yield start
    for visitor in visitors:
        visitor.page.context.close()
    assert [error for visitor in visitors for error in visitor.errors] == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("demo"), "")) as site:
        session.add_trees(site.state_dir)
        session.walk(Narrator(), Client(clouds.find(None, site.state_dir)), site.rack, 6)
        site.add_user("ops", "admin", "admin")
        yield site


@pytest.fixture
def ops(visit, demo):
    visitor = visit(demo.url).sign_in("ops")
    visitor.sees("GPUs free")
    return visitor
