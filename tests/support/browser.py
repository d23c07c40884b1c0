"""Pages in headless Chromium."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
in_a_browser = pytest.mark.skipif(BROWSER is None, reason="needs Chromium")


@contextlib.contextmanager
def opened(file, width=800, *, touch=False):
    """A page, opened as a file. No script of it may fail, and it may ask for nothing but files."""
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=BROWSER, args=FLAGS) as browser:
        page = browser.new_page(viewport={"width": width, "height": 700}, has_touch=touch, is_mobile=touch)
        page.set_default_timeout(60_000)
        errors, asked = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(Path(file).resolve().as_uri())
        yield page
        assert not errors
        assert not [url for url in asked if not url.startswith(("file:", "data:", "blob:"))]


def run_script(page, script):
    """The value of `script`, which may call `all(selector)` and await `until(test)`."""
    return page.evaluate(f"""async () => {{
        const all = (selector) => [...document.querySelectorAll(selector)];
        const until = async (test) => {{
            for (let i = 0; i < 400 && !(await test()); i++) await new Promise((done) => setTimeout(done, 50));
        }};
        return (async () => {{ {script} }})();
    }}""")


def evaluate(file, script, width=800):
    """Run a script in a page that needs no other file. All of its pictures must be shown."""
    with opened(file, width) as page:
        assert not page.locator("[src]:not([src^='data:']), [href]:not([href^='#'], [href^='data:'])").count()
        value = run_script(page, script)
        assert run_script(page, "return all('img').every((image) => image.naturalWidth > 0)")
        assert page.title() != "x"  # which a user's text would set, if it were taken as a script
    return value
