"""Real browsers on pages opened from disk. Playwright drives Chromium, and Mozilla's Marionette a stock Firefox."""

import gc
import shutil
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager

import pytest

DESKTOP = 1200, 900
PATIENCE_S = 30


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Tab:
    """What the tests ask of either browser. Clicks and keys are real input."""

    def open(self, path):
        self.navigate("about:blank")
        self.navigate(path.as_uri())
        self.wait("!document.querySelector('script') || document.body.matches('.ready')")
        return self

    def wait(self, expression):
        return until(lambda: self.value(expression))

    def each(self, selector, expression):
        return self.value(f"[...document.querySelectorAll({selector!r})].map((it) => {expression})")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "it.innerText")]

    def text(self, selector):
        return self.texts(selector)[0]

    def point(self, selector, across=0.5, down=0.5):
        """Move the pointer to a share of an element's width and height."""
        box = "(it.scrollIntoView({block: 'nearest'}), it.getBoundingClientRect().toJSON())"
        box = self.value(f"((it) => {box})(document.querySelector({selector!r}))")
        self.value("new Promise(requestAnimationFrame)")
        self.move(round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"]))

    def click(self, selector, across=0.5, down=0.5):
        self.point(selector, across, down)
        self.press_button()

    def enter(self, selector, value):
        """Set a slider or a list."""
        events = "['input', 'change'].map((name) => it.dispatchEvent(new Event(name)))"
        self.each(selector, f"(it.value = {value!r}, {events})")

    def printed_pages(self):
        """The text of each A4 page."""
        if not shutil.which("pdftotext"):
            pytest.skip("needs pdftotext")
        text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=self.pdf(), capture_output=True, check=True)
        return text.stdout.decode().split("\f")


class Chromium(Tab):
    def __init__(self, page):
        self.page, self._trouble = page, []
        self.navigate, self.value, self.move, self.key = page.goto, page.evaluate, page.mouse.move, page.keyboard.press
        page.on("pageerror", lambda error: self._trouble.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self._trouble.append(message.text))

    def press_button(self):
        self.page.mouse.down()
        self.page.mouse.up()

    def follow(self):
        """Press the link under the pointer."""
        with self.page.expect_navigation():
            self.press_button()

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def saved(self, selector):
        with self.page.expect_download() as download:
            self.click(selector)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def pdf(self):
        return self.page.pdf(format="A4")

    def trouble(self):
        found, self._trouble[:] = list(self._trouble), []
        return found


class Firefox(Tab):
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.navigate = driver, downloads, driver.navigate

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def _mouse(self):
        return self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})

    def move(self, x, y):
        self._mouse().pointer_move(x, y, duration=0).perform()

    def press_button(self):
        self._mouse().click().perform()

    def follow(self):
        address = self.driver.get_url()
        self.press_button()
        until(lambda: self.driver.get_url() != address)

    def key(self, name):
        code = {"ArrowLeft": "\ue012", "ArrowRight": "\ue014"}[name]
        self.driver.actions.sequence("key", "keyboard").key_down(code).key_up(code).perform()

    def _in_window(self, script):
        with self.driver.using_context("chrome"):
            return self.driver.execute_script(script)

    def resize(self, width, height):
        """Of the page alone, since the window cannot be made as narrow as a phone."""
        self._in_window(f"gBrowser.selectedBrowser.style = 'width: {width}px; height: {height}px'")
        self.wait(f"innerWidth === {width}")

    def saved(self, selector):
        self.click(selector)
        until(lambda: [path for path in self.downloads.iterdir() if path.stat().st_size and path.suffix != ".part"])
        (path,) = self.downloads.iterdir()
        content = path.read_bytes()
        path.unlink()
        return path.name, content

    def pdf(self):
        return b64decode(self.driver._send_message("WebDriver:Print", {"page": {"width": 21, "height": 29.7}}, "value"))

    def trouble(self):
        script = "const all = Services.console.getMessageArray().map(String); Services.console.reset(); return all"
        return [line for line in self._in_window(script) if "Error" in line and ('"file:' in line or '"data:' in line)]


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def chromium(_):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield Chromium(driver.chromium.launch(executable_path=program("chromium")).new_page())


@contextmanager
def firefox(scratch):
    (downloads := scratch / "downloads").mkdir()
    saving = {"dir": str(downloads), "folderList": 2, "alwaysOpenPanel": False, "viewableInternally.enabledTypes": ""}
    driver = pytest.importorskip("marionette_driver.marionette").Marionette(
        bin=program("firefox-esr", "firefox"),
        app_args=["--remote-allow-system-access"],
        prefs={f"browser.download.{name}": value for name, value in saving.items()},
        headless=True,
        port=0,
        workspace=str(scratch),
        gecko_log=str(scratch / "gecko.log"),
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=DESKTOP[0] + 100, height=DESKTOP[1] + 200)
        yield Firefox(driver, downloads)
    finally:
        driver.quit(in_app=False, clean=True)
        driver.cleanup()
        driver.instance = None  # its profile complains if it is finalised only as Python exits
        gc.collect()


@pytest.fixture(scope="module", params=[chromium, firefox], ids=lambda start: start.__name__)
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    """No page may raise an error, or ask for anything that its security policy refuses."""
    browser.resize(*DESKTOP)
    yield browser
    assert browser.trouble() == []


@pytest.fixture
def visit(tab, tmp_path):
    """Open a report away from its folder, as if it had been mailed."""
    return lambda folder: tab.open(shutil.copy(folder / "report.html", tmp_path / "alone.html"))
