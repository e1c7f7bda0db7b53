"""Headless Chromium, from PATH."""

import json
import os
from contextlib import contextmanager

import pytest
from evidence import program

# The page follows a link only after the click has returned, so a test must wait for that.
EXPECT_A_NEW_ADDRESS = """
const hash = arguments[0].closest("a")?.hash;
window.hasFollowed = hash && hash !== location.hash &&
  new Promise((done) => addEventListener("hashchange", () => done(), { once: true }));
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment=""):
        self.driver.get("about:blank")
        self.errors()
        self.requests()
        self.driver.get(path.as_uri() + fragment)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
        return self.driver.execute_script(script, selector)

    def click(self, selector):
        element = self.all(selector)[0]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        self.driver.execute_script(EXPECT_A_NEW_ADDRESS, element)
        element.click()
        self.driver.execute_script("return window.hasFollowed")

    def emulate(self, media="", **features):
        features = [{"name": name.replace("_", "-"), "value": value} for name, value in features.items()]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})

    def resize(self, width=0):
        """To a phone's screen of this width, or back to the window."""
        screen = {"width": width, "height": 844, "deviceScaleFactor": 0, "mobile": True}
        command, arguments = ("set", screen) if width else ("clear", {})
        self.driver.execute_cdp_cmd(f"Emulation.{command}DeviceMetricsOverride", arguments)

    def run(self, script, *arguments):
        """Once the page has been drawn again."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        return self.driver.execute_script(script, *arguments)

    def boxes(self, selector):
        """Where these elements are on the screen."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.getBoundingClientRect().toJSON())"
        return self.run(script, selector)

    def press(self, *keys):
        """Returns the element that then has the focus."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver, duration=0).send_keys(*(getattr(Keys, key) for key in keys)).perform()
        return self.run("return document.activeElement")

    def point_at(self, element, right=0):
        """So many pixels to the right of its centre."""
        from selenium.webdriver import ActionChains

        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        ActionChains(self.driver, duration=0).move_to_element_with_offset(element, right, 0).perform()

    def errors(self):
        """What the console has said since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """Every address asked for since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith("data:")]


@contextmanager
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver", reason="Debian has it in python3-selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "chromium")
    for flag in "headless disable-gpu disable-quic no-first-run disable-background-networking".split():
        options.add_argument(f"--{flag}")
    for flag in "disable-component-update disable-sync disable-dev-shm-usage window-size=1280,900".split():
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(program("chromedriver", "chromium-driver"))
    driver = webdriver.Chrome(service=service, options=options)
    try:
        yield Page(driver)
    finally:
        driver.quit()
