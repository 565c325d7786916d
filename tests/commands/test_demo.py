"""The demo, from a wheel alone, and each of its pages in a real browser."""

import json
import re
import subprocess
import sys
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.reports.browser import chromium
from tests.support.command import pasc_omop as command


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    # Python looks in the working folder first, and so finds the wheel's copy.
    return folder / "demo", command("demo", cwd=folder)


def pages(out):
    links = re.findall(r'<a href="(.*?)"', (out / "index.html").read_text())
    assert all((out / link).exists() for link in links)
    return [out / link for link in links if link.endswith(".html")]


def test_the_wheel_alone_runs_the_demo(demo):
    out, said = demo
    assert "AUROC against the simulator's truth is 0." in " ".join(said.stdout.split())
    assert 1 <= said.stderr.count("Scanning the drugs") < 6
    assert {path.name for path in out.parent.iterdir() if "-" not in path.name} == {
        "demo",
        "pasc_omop",
    }
    assert set(pages(out)) == set(out.rglob("report.html")) - set(out.glob("shared_folders/*/*/*"))
    assert not any(list(page.parent.rglob("*key*")) for page in pages(out))
    assert all(
        json.loads(page.with_name("summary.json").read_text())["synthetic"] for page in pages(out)
    )


@pytest.fixture
def server(tmp_path):
    """The address of a server that has an empty style sheet, `a.css`."""
    (tmp_path / "a.css").touch()
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as running:
        Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_no_page_logs_an_error_makes_a_request_or_overflows_a_phone(demo, server, tmp_path):
    index = demo[0] / "index.html"
    # Without the page's own policy, which would turn a request into a console error.
    unguarded = re.sub(r'<meta http-equiv="Content-Security-Policy".*?>', "", index.read_text())
    planted = {
        "console": "<script>console.error('planted')</script>",
        "request": f'<link rel="stylesheet" href="{server}/a.css">',
        "overflow": '<p style="width: 500px">Too wide</p>',
    }
    with chromium(tmp_path / "profile") as browser:
        for page in (index, *pages(demo[0])):
            assert browser.faults(page) == {}, page
        for kind, fault in planted.items():
            spoilt = tmp_path / f"{kind}.html"
            spoilt.write_text(unguarded.replace("<main>", f"<main>{fault}"))
            assert list(browser.faults(spoilt)) == [kind]
