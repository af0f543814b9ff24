"""Headless Chromium, driven through its DevTools pipe.

with Browser(chromium, tmp_path) as browser:
    browser.open("http://127.0.0.1:6066/")
    browser.type("input", "gpu")
    assert browser.evaluate("document.title") == "kubefold"
"""

import os
import socket
import subprocess
from base64 import b64decode
from itertools import count

import orjson

from tests.support.process import eventually

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)


class Browser:
    def __init__(self, chromium, directory):
        self.events = []  # since the last `open`
        self._pipe, theirs = socket.socketpair()
        self._pipe.settimeout(60)
        self._unread, self._ids, self._session = b"", count(1), {}
        flags = [*_FLAGS, f"--user-data-dir={directory}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium reads commands from descriptor 3, and answers on 4. It exits when they close.
        command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", chromium, *flags]
        with theirs, (directory / "chromium.log").open("w") as log:
            self._process = subprocess.Popen(command, stdin=theirs, stdout=log, stderr=log)
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Log", "Network", "Runtime":
            self.call(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pipe.close()
        try:
            self._process.wait(10)
        finally:
            self._process.kill()

    def call(self, method, **params):
        number = next(self._ids)
        self._pipe.sendall(orjson.dumps({"id": number, "method": method, "params": params} | self._session) + b"\0")
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, url):
        self.evaluate("window.isEarlierPage = true")
        self.events.clear()
        self.call("Page.navigate", url=url)
        eventually(lambda: self.evaluate("!window.isEarlierPage && document.readyState == 'complete'"), 20, 0.02)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(each => each.textContent)")

    def type(self, selector, text):
        """In place of what the field holds."""
        self.evaluate(f"{{ const field = document.querySelector({selector!r}); field.focus(); field.select() }}")
        self.call("Input.insertText", text=text)

    def click(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def press(self, key, code):
        for kind in "keyDown", "keyUp":
            text = {"text": "\r" if key == "Enter" else key} if kind == "keyDown" and key != "Tab" else {}
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, **text)

    def wait_for(self, selector, timeout=40):
        """The texts of the elements, once there are some."""
        return eventually(lambda: self.texts(selector), timeout, 0.05)

    def faults(self):
        """Exceptions, and what the page's policy has blocked, since the last `open`."""
        self.evaluate("0")
        return [
            event["params"]
            for event in self.events
            if event["method"] == "Runtime.exceptionThrown"
            or (event["method"] == "Log.entryAdded" and event["params"]["entry"]["source"] != "network")
        ]

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def screenshot(self, path):
        path.write_bytes(b64decode(self.call("Page.captureScreenshot")["data"]))

    def prefer(self, color_scheme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": color_scheme}])

    def _receive(self):
        while b"\0" not in self._unread:
            received = self._pipe.recv(1 << 20)
            assert received, "Chromium has exited"
            self._unread += received
        message, _, self._unread = self._unread.partition(b"\0")
        return orjson.loads(message)
