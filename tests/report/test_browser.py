import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
# The pages allow no script, so they are measured from outside, each in a frame as wide as a phone.
MEASURE = """<script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.title,
    text: page.body.innerText,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    styled: page.defaultView.getComputedStyle(page.body).maxWidth != "none",
  }));
  document.body.innerHTML = `<pre>${encodeURIComponent(JSON.stringify(found))}</pre>`;
};
</script>"""


def measure(pages, folder):
    frames = (f'<iframe width="400" srcdoc="{html.escape(page)}"></iframe>' for page in pages)
    harness = folder / "pages.html"
    harness.write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    options = [*FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    run = subprocess.run(
        [BROWSER, *options, harness.as_uri()], capture_output=True, check=True, timeout=120
    )
    return json.loads(unquote(re.findall(rb"<pre>(.*?)</pre>", run.stdout)[-1]))


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on the PATH")
def test_a_browser_draws_every_page_with_names_as_text(pages, site, tmp_path):
    for kind, found in zip(pages, measure(pages.values(), tmp_path), strict=True):
        assert found["title"].startswith(f"Tutelage: {kind}")
        assert site.markup in found["text"], kind
        assert set(found["drawn"]) == {True}, kind
        assert found["styled"], kind
        assert found["overflow"] == 0, kind
