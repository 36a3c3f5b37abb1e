"""The review page, in a real browser."""

import pytest

from tests.support.browser import chromium
from tests.support.tools import ORDERS, until


@pytest.fixture
def browser(server):
    with chromium() as browser:
        browser.implicitly_wait(10)
        browser.get(str(server.base_url))
        for token, heading in (
            ("wrong", "That is not the token"),
            (server.token, "No job matches"),
        ):
            find(browser, "[name=token]").send_keys(token + "\n")
            shows(browser, heading)
        yield browser


def find(browser, selector):
    return browser.find_element("css selector", selector)


def shows(browser, text):
    until(lambda: text in browser.execute_script("return document.body?.innerText ?? ''"))


def test_a_job_is_seen_live_from_submission_to_its_fix(server, browser):
    job_id = server.post("/v1/jobs", json={"name": "rates"}).json()["id"]
    shows(browser, "fixed 1")
    find(browser, "td a").click()
    shows(browser, "tests: 2 passed")
    added, removed = find(browser, "#fix .added"), find(browser, "#fix .removed")
    assert added.text.strip() == "+    return weight * 3"
    assert added.value_of_css_property("background-color") != removed.value_of_css_property(
        "background-color"
    )
    download = server.get(find(browser, "#fix a").get_attribute("href"))
    assert download.text == server.get(f"/v1/jobs/{job_id}").json()["fix"]["patch"]
    browser.get(f"{server.base_url}/?status=escalated")
    shows(browser, "No job matches")


def test_an_escalation_is_answered_with_a_button(server, browser):
    browser.get(
        f"{server.base_url}/jobs/{server.post('/v1/jobs', json={'name': 'gap'}).json()['id']}"
    )
    shows(browser, 'column postcode is ""')
    find(browser, "[type=file]").send_keys(str(ORDERS / "orders.csv"))
    find(browser, "[value=correct_source]").click()
    shows(browser, "6 rows valid")


def test_a_script_in_a_log_stays_text(server, browser):
    browser.get(
        f"{server.base_url}/jobs/{server.post('/v1/jobs', json={'name': 'shout'}).json()['id']}"
    )
    shows(browser, "Needs a person")
    browser.refresh()
    shows(browser, 'output error: <script>document.title="owned"</script>')
    assert browser.execute_script("return document.scripts.length") == 1
    assert browser.title != "owned"


def test_a_held_patch_shows_its_lines_and_is_approved_with_a_button(server, browser):
    job_id = server.post("/v1/jobs", json={"name": "outdated"}).json()["id"]
    until(lambda: server.get(f"/v1/jobs/{job_id}").json()["status"] == "escalated")
    browser.refresh()  # A live page may swap the link in the middle of a click.
    find(browser, "[href*='open=']").click()
    shows(browser, "needs_review")
    browser.get(f"{server.base_url}/jobs/{job_id}")
    assert find(browser, "#held .removed").text.strip() == "-    assert price(5) == 15"
    assert find(browser, "#held .added").text.strip() == "+    assert price(5) == 10"
    find(browser, "[value=approve]").click()
    shows(browser, "tests: 2 passed")
    browser.get(f"{server.base_url}/?open=true")
    shows(browser, "No job matches")
