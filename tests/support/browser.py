"""Headless Chromium."""

import os
import shutil

from selenium import webdriver

from tests.support.tools import needs


def chromium():
    needs("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to run as root otherwise.
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
