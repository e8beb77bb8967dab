"""Headless Chromium, driven through its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess

from .toolchains import MissingToolchainError

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
)
_PATIENCE = 60
_KEY_CODES = {"Enter": 13, "Escape": 27, "End": 35, "ArrowRight": 39, "ArrowDown": 40, "/": 191}
_STARTED = """new Promise(function poll(done) {
  const status = document.getElementById("status")?.textContent;
  if (document.readyState === "complete" && status !== "Loading…") done(status ?? null);
  else setTimeout(poll, 10, done);
})"""


class Browser:
    def __init__(self, profile):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise MissingToolchainError("chromium is not on PATH")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # It wants the pipes as descriptors 3 and 4, which only a shell can arrange.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*shell, program, *_FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread, self._sent, self._session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1400, 1000)

    def close(self):
        self._process.stdin.close()  # it exits when the pipe does
        try:
            self._process.wait(10)
        finally:
            self._process.kill()
            self._process.stdout.close()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium hangs"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def open(self, path, view=""):
        """Load a page anew. `view` is the end of its address, from the `#`."""
        self._load("about:blank")
        self._load(path.as_uri() + view)

    def reload(self):
        self._load(None)

    def _load(self, url):
        self.events.clear()
        if url:
            self.call("Page.navigate", url=url)
        else:
            self.call("Page.reload")
        while not self.seen("Page.loadEventFired"):
            self._receive()
        assert (failure := self.value(_STARTED)) is None, failure

    def value(self, expression):
        result = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def texts(self, selector):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{nodes}.map((node) => node.textContent)")

    def focus(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")

    def click(self, selector, text=""):
        """Click the first element that has the text."""
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        node = f"{nodes}.find((node) => node.textContent.includes({json.dumps(text)}))"
        self.value(f"{{ const node = {node}; node.focus(); node.click() }}")

    def until(self, condition):
        """Wait for what the browser does later, such as going back."""
        poll = f"if ({condition}) done(true); else if (!left) done(false);"
        again = "else setTimeout(poll, 10, done, null, left - 1);"
        waiting = f"new Promise(function poll(done, _, left = 1000) {{ {poll} {again} }})"
        assert self.value(waiting), condition

    def press(self, *keys):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
            text = {"Enter": "\r", "/": "/"}.get(key, "")
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        self.call("Input.insertText", text=text)
