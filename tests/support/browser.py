"""Headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from selenium import webdriver

from tests.support.tools import needs, until

DESK = {"width": 1280, "height": 900, "deviceScaleFactor": 1, "mobile": False}
PHONE = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}

_TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText.trim())"
_FIELD = """return [...document.querySelectorAll("input")].find((input) =>
    (input.ariaLabel ?? input.labels?.[0]?.innerText ?? "").startsWith(arguments[0]))"""
_CONTROL = """return [...document.querySelectorAll("a, button, summary")].find((each) =>
    each.checkVisibility() && each.innerText.startsWith(arguments[0]))"""
_FAULTS = """
const faults = [];
const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
for (const each of shown("html, body *")) {
    const isTooWide = each.getBoundingClientRect().right > visualViewport.width + 1;
    const scrolls = each.tagName !== "INPUT" && each.scrollWidth > each.clientWidth + 1 && each.clientWidth;
    if (isTooWide || scrolls) faults.push(`too wide: ${each.outerHTML.slice(0, 80)}`);
}
for (const cell of document.querySelectorAll("td")) {
    if (!cell.checkVisibility()) faults.push(`hidden: ${cell.outerHTML}`);
}
for (const input of shown("input")) {
    const button = input.form.querySelector("button");
    const [mine, its] = [input, button].map((each) => each.getBoundingClientRect());
    const follows = input.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (!follows || (mine.right > its.left && mine.bottom > its.top)) faults.push(`after its button: ${input.name}`);
    if (!input.ariaLabel && !input.labels.length) faults.push(`no label: ${input.name}`);
}
return faults;
"""


@contextmanager
def chromium():
    needs("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to run as root otherwise.
    # For the socket that it leaves behind, whose path must be short.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        env = os.environ | {"TMPDIR": folder}
        service = webdriver.ChromeService(shutil.which("chromedriver"), env=env)
        with webdriver.Chrome(options, service) as driver:
            yield driver


class Person:
    """Uses the page by its words and labels. A field's label must be there to be found."""

    def __init__(self, driver):
        self.driver = driver
        self._downloads = Path()

    def sit_down(self, screen, downloads):
        """Begin anew, as if with another browser."""
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self._downloads = downloads
        self.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)}
        )

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return until(lambda: self.driver.find_elements("css selector", selector))[0]

    def texts(self, selector):
        return self.run(_TEXTS, selector)

    def sees(self, text, within="body"):
        until(lambda: any(text in each for each in self.texts(within)))

    def field(self, label):
        return until(lambda: self.run(_FIELD, label))

    def clicks(self, text):
        until(lambda: self.run(_CONTROL, text)).click()

    def downloads(self, text):
        """Returns the file that a click on this link saves."""
        before = set(self._downloads.glob("*"))
        self.clicks(text)

        def saved():
            new = set(self._downloads.glob("*")) - before
            is_done = all(path.suffix != ".crdownload" and path.name[0] != "." for path in new)
            return is_done and new

        return until(saved).pop()

    def faults(self):
        """What is wrong with the page's layout and labels, and with its script or policy so far."""
        logged = self.driver.get_log("browser")
        return self.run(_FAULTS) + [
            each["message"] for each in logged if each["source"] != "network"
        ]
