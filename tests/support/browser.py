"""Pages in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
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


def evaluate(page, script):
    """Load a page, and return the value of `script` and whether all of its pictures are shown."""
    probe = f"""<script>addEventListener("load", () => {{
        const all = (selector) => [...document.querySelectorAll(selector)];
        const value = [(() => {{ {script} }})(), all("img").every((image) => image.naturalWidth > 0), document.title];
        document.body.innerHTML = "<pre id=value></pre>";
        document.getElementById("value").textContent = JSON.stringify(value);
    }})</script>"""
    text = Path(page).read_text()
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", text)
    Path("probed.html").write_text(text + probe)
    command = [BROWSER, *FLAGS, "--dump-dom", Path("probed.html").resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    value, shown, title = json.loads(html.unescape(re.search(r'<pre id="value">(.*?)</pre>', dom)[1]))
    assert shown
    assert title != "x"
    return value
