"""Pages in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
import threading
import urllib.parse
from pathlib import Path

import pytest

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--user-data-dir=profile",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
in_a_browser = pytest.mark.skipif(BROWSER is None, reason="needs Chromium")


def evaluate(page, script, width=800):
    """Load a page in a frame of that width, and return the value of `script`. All of its pictures must be shown.

    The script may await `until(test)`.
    """
    probe = f"""<script>addEventListener("load", async () => {{
        const all = (selector) => [...document.querySelectorAll(selector)];
        const until = async (test) => {{
            for (let i = 0; i < 400 && !(await test()); i++) await new Promise((done) => setTimeout(done, 50));
        }};
        const value = await (async () => {{ {script} }})().catch((error) => `${{error}}`);
        parent.postMessage([value, all("img").every((image) => image.naturalWidth > 0), document.title], "*");
    }})</script>"""
    text = Path(page).read_text()
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", re.sub(r"<script>.*?</script>", "", text, flags=re.DOTALL))
    Path("probed.html").write_text(text + probe)
    Path("frame.html").write_text(
        f"""<iframe src="probed.html" style="width: {width}px; height: 700px; border: 0"></iframe><script>
        addEventListener("message", ({{data}}) => console.log("value " + encodeURIComponent(JSON.stringify(data))))
        </script>"""
    )
    command = [
        BROWSER,
        *FLAGS,
        "--window-size=1400,900",
        "--enable-logging=stderr",
        Path("frame.html").resolve().as_uri(),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as browser:
        limit = threading.Timer(120, browser.terminate)
        limit.start()
        try:
            found = next(filter(None, (re.search(r'"value (\S+)"|Uncaught.*', line) for line in browser.stderr)))
        finally:
            limit.cancel()
            browser.terminate()
    assert found[1], found[0]
    value, shown, title = json.loads(urllib.parse.unquote(found[1]))
    assert shown
    assert title != "x"
    return value
