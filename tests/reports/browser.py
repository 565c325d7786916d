"""Chromium, driven through its DevTools pipe, where each message is JSON that ends in a NUL."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from threading import Timer

from tests.support.needs import lacking

PHONE_WIDTH = 360
_PATIENCE_SECONDS = 300
_FLAGS = (
    "headless remote-debugging-pipe disable-gpu disable-quic no-first-run disable-sync"
    " disable-background-networking disable-component-update"
)
_OVERFLOW = """
    document.querySelectorAll("details").forEach(part => part.open = true);
    document.documentElement.scrollWidth - document.documentElement.clientWidth
"""


@contextmanager
def chromium(profile):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium is not installed")
    flags = [f"--{flag}" for flag in _FLAGS.split()] + ["--no-sandbox"] * (os.geteuid() == 0)
    # Chromium reads descriptor 3 and writes to 4.
    piped = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags]
    with subprocess.Popen(
        [*piped, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        watchdog = Timer(_PATIENCE_SECONDS, process.kill)
        watchdog.start()
        try:
            yield Browser(process)
        finally:
            process.terminate()
            watchdog.cancel()


class Browser:
    def __init__(self, process):
        self._process, self._numbers, self._events, self._tab = process, count(), [], {}
        tab = self._call("Target.createTarget", url="about:blank")
        self._tab = self._call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self._call(f"{domain}.enable")
        phone = {"width": PHONE_WIDTH, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **phone)

    def faults(self, page):
        """Open a file as a phone would, and return what went wrong, by kind."""
        self._events.clear()
        self._call("Page.navigate", url=page.as_uri())
        while not self._heard("Page.loadEventFired"):
            self._events.append(self._read())
        overflow = self._call("Runtime.evaluate", expression=_OVERFLOW)["result"]["value"]
        urls = [sent["request"]["url"] for sent in self._heard("Network.requestWillBeSent")]
        urls.remove(page.as_uri())
        found = {
            "console": self._heard(
                "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"
            ),
            "request": [url for url in urls if not url.startswith("data:")],
            "overflow": overflow,
        }
        return {kind: detail for kind, detail in found.items() if detail}

    def _heard(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _call(self, method, **params):
        request = {"id": next(self._numbers), "method": method, "params": params, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._read()).get("id") != request["id"]:
            self._events.append(message)
        return message["result"]

    def _read(self):
        text = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium stopped"
            text += byte
        return json.loads(text)
