"""Opens a page in headless Chromium, with the recorder in each of its frames and workers."""

import asyncio
import base64
import contextlib
import json
import logging
import sys
import time
from pathlib import Path
from typing import IO, Any

import aiohttp

from portbench.devices.browser.headless import HeadlessBrowser, find_program
from portbench.devices.drivers import hidden_gpu
from portbench.devices.recorded.devtools import DevTools
from portbench.devices.recorded.ending import Ending, noting_signals, signalled, timed_out
from portbench.devices.recorded.program import RECORDERS
from portbench.errors import UnavailableError, UsageError
from portbench.model.words import in_one_line
from portbench.recording.tally import dispatches_in

# With no time limit given
RUNNING_SECONDS = 30.0  # from the first dispatch
LOADING_SECONDS = 60.0  # from the last download, until the first dispatch
IDLE_SECONDS = 3.0
_IDLE_AT_FIRST_SECONDS = 10.0
_MOST_LOADING_SECONDS = 600.0

_START_SECONDS = 60.0
_STOP_SECONDS = 60.0  # for the GPU to finish what it was sent
_POLL_SECONDS = 0.05
_BINDING = "portbenchSend"
_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_FRAMES = ("page", "iframe")
_WORKERS = ("worker", "shared_worker", "service_worker")

log = logging.getLogger(__name__)


class _NoAdapter(UnavailableError):
    pass


def run_page(url: str, folder: Path, subgroup_size: int | None, seconds: float | None) -> Ending:
    """Each frame or worker that uses WebGPU leaves a spool in the folder."""
    try:
        program = find_program("chromium")
    except UnavailableError:
        raise UnavailableError(
            "a page is recorded in Chromium, Chrome or Edge; install one"
        ) from None
    script = f"globalThis.portbenchSettings = {json.dumps({'subgroupSize': subgroup_size})};\n"
    script += (RECORDERS / "recorder.js").read_text(encoding="utf-8")
    script += "//# sourceURL=portbench-recorder.js\n"

    def visit(software: bool) -> Ending:
        with (
            noting_signals() as signals,
            contextlib.closing(HeadlessBrowser(program, None, None, software)) as browser,
            contextlib.closing(_Visit(browser, folder, script, signals)) as page,
        ):
            return asyncio.run(page.run(url, seconds, check_adapter=not software))

    if not hidden_gpu.is_surely_absent():
        try:
            return visit(software=False)
        except _NoAdapter as error:
            log.warning("on the GPU, %s; trying it in software", error)
    return visit(software=True)


class _Visit:
    _tools: DevTools

    def __init__(
        self, browser: HeadlessBrowser, folder: Path, script: str, signals: list[int]
    ) -> None:
        self._browser, self._folder, self._script = browser, folder, script
        self._signals = signals
        self._spools: dict[str, IO[bytes]] = {}
        self._contexts: set[tuple[str, int]] = set()  # that have sent calls, by session
        self._sessions: set[str] = set()  # of frames and workers
        self._tasks: set[asyncio.Task[None]] = set()
        self._requests: set[str] = set()
        self._page: str | None = None  # its session, once the recorder is in it
        self._ending: Ending | None = None
        self._status = 0  # of the answer that held the page
        self._has_dispatched = False
        self._last_activity = time.monotonic()
        self._loaded = 0.0  # when it first dispatched, and until then when it last got data

    def close(self) -> None:
        for spool in self._spools.values():
            spool.close()

    async def run(self, url: str, seconds: float | None, check_adapter: bool) -> Ending:
        give_up = time.monotonic() + _START_SECONDS
        while not (address := self._browser.devtools_url()):
            await self._wait_for_start(give_up)
        async with (
            aiohttp.ClientSession() as client,
            client.ws_connect(address, max_msg_size=0) as socket,
        ):
            self._tools = DevTools(socket, self._on_event)
            await self._tools.call("Target.setAutoAttach", None, **_ATTACH)
            while not self._page:
                await self._wait_for_start(give_up)
            if check_adapter:
                await self._require_adapter(self._page)
            self._status = 0
            loading = asyncio.create_task(self._tools.call("Page.navigate", self._page, url=url))
            ending = await self._watch(url, loading, seconds)
            await self._stop()
            return ending

    async def _stop(self) -> None:
        """Waits for the snapshots that the GPU still owes, or for another Ctrl-C."""
        self._signals.clear()
        stopping = asyncio.create_task(self._ask_all("portbenchPage.stop()"))
        give_up = time.monotonic() + _STOP_SECONDS
        if not (await asyncio.wait([stopping], timeout=IDLE_SECONDS))[0]:
            log.warning("waiting for the GPU to finish the page's work; Ctrl-C saves at once")
        while not stopping.done():
            if self._signals or time.monotonic() > give_up:
                log.warning("the page did not answer, so its last results may be missing")
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _wait_for_start(self, give_up: float) -> None:
        if self._signals:
            raise KeyboardInterrupt
        why = self._browser.trouble()
        if not why and time.monotonic() > give_up:
            why = f"did not start within {_START_SECONDS:g} s{self._browser.last_words()}"
        if why:
            raise _NoAdapter(f"Chromium {why}")
        await asyncio.sleep(_POLL_SECONDS)

    async def _require_adapter(self, page: str) -> None:
        (empty := self._folder / "empty.html").touch()  # a blank page has no WebGPU, but a file has
        await self._tools.call("Page.navigate", page, url=empty.as_uri())
        asking = self._tools.evaluate(page, "navigator.gpu.requestAdapter().then(Boolean)")
        with contextlib.suppress(TimeoutError):
            if await asyncio.wait_for(asking, _START_SECONDS / 4) and not self._browser.trouble():
                return
        raise _NoAdapter("Chromium offers no adapter")

    async def _watch(
        self, url: str, loading: "asyncio.Task[dict[str, Any]]", seconds: float | None
    ) -> Ending:
        started = time.monotonic()
        while not self._ending:
            await asyncio.sleep(_POLL_SECONDS)
            if self._status >= 400:
                raise UsageError(f"cannot load {url}: the server answered {self._status}")
            if loading.done() and (error := loading.result().get("errorText")):
                raise UsageError(f"cannot load {url}: {in_one_line(error)}")
            if self._signals:
                return signalled(self._signals[0])
            if self._tools.reading.done():
                self._tools.reading.result()  # such as a full disk under a spool
                if not self._ending and (words := self._browser.last_words()):
                    log.warning("Chromium said%s", words)
                return self._ending or Ending(1, "Chromium ended")
            since, limit = started, seconds
            if seconds is None:  # then the loading of a model does not count
                since = min(max(started, self._loaded), started + _MOST_LOADING_SECONDS)
                limit = RUNNING_SECONDS if self._has_dispatched else LOADING_SECONDS
            assert limit
            if time.monotonic() > since + limit:
                return timed_out(limit)
            quiet = IDLE_SECONDS if self._has_dispatched else _IDLE_AT_FIRST_SECONDS
            if seconds is None and await self._has_been_idle(quiet):
                log.warning("the page has been idle for %g s, so it is taken to be done", quiet)
                return Ending()
        return self._ending

    async def _has_been_idle(self, seconds: float) -> bool:
        """It has made no call, and has waited for neither the GPU nor the network."""
        if self._requests or time.monotonic() < self._last_activity + IDLE_SECONDS / 3:
            return False
        # A thread that is at work does not answer.
        pings = (self._tools.evaluate(session, "0") for session in self._sessions)
        asking = asyncio.gather(self._ask_all("portbenchPage.isBusy()"), *pings)
        with contextlib.suppress(TimeoutError):
            if not any((await asyncio.wait_for(asking, IDLE_SECONDS / 3))[0]):
                return time.monotonic() >= self._last_activity + seconds
        self._last_activity = time.monotonic()
        return False

    async def _ask_all(self, expression: str) -> list[Any]:
        asked = (self._tools.evaluate(session, expression, x) for session, x in self._contexts)
        return await asyncio.gather(*asked)

    async def _attach(self, session: str, kind: str) -> None:
        """The target waits until its recorder is in place. It handles these calls in order."""
        calls: list[tuple[str, dict[str, Any]]] = []
        if kind in (*_FRAMES, *_WORKERS):
            calls += [
                ("Runtime.enable", {}),
                ("Runtime.addBinding", {"name": _BINDING}),
                ("Network.enable", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1}),
                ("Target.setAutoAttach", _ATTACH),
            ]
        if kind in _FRAMES:
            calls.append(("Page.enable", {}))
            calls.append(("Page.addScriptToEvaluateOnNewDocument", {"source": self._script}))
        elif kind in _WORKERS:
            calls.append(("Runtime.evaluate", {"expression": self._script}))
        calls.append(("Runtime.runIfWaitingForDebugger", {}))
        await asyncio.gather(*(self._tools.call(name, session, **given) for name, given in calls))
        if kind in (*_FRAMES, *_WORKERS):
            self._sessions.add(session)
        if kind == "page":
            self._page = self._page or session

    def _start(self, work: Any) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _on_event(self, method: str, given: dict[str, Any], session: str | None) -> None:
        match method:
            case "Target.attachedToTarget":
                self._start(self._attach(given["sessionId"], given["targetInfo"]["type"]))
            case "Target.detachedFromTarget":
                self._sessions.discard(given["sessionId"])
                self._contexts = {each for each in self._contexts if each[0] != given["sessionId"]}
                if given["sessionId"] == self._page:
                    self._ending = self._ending or Ending()
            case "Inspector.targetCrashed" if session == self._page:
                self._contexts.clear()
                self._ending = Ending(1, "the page crashed")
            case "Runtime.bindingCalled" if given["payload"] == "close":
                self._ending = Ending() if session == self._page else self._ending
            case "Runtime.bindingCalled" if session and given["name"] == _BINDING:
                self._contexts.add((session, given["executionContextId"]))
                self._spool(*given["payload"].split(" "))
            case "Runtime.consoleAPICalled":
                words = map(_as_logged, given["args"])
                _show(" ".join(words), given["type"] in ("error", "warning"))
            case "Runtime.exceptionThrown":
                details = given["exceptionDetails"]
                _show(details.get("exception", {}).get("description") or details["text"], True)
            case "Page.javascriptDialogOpening":
                _show(given["message"], False)
                self._start(self._tools.call("Page.handleJavaScriptDialog", session, accept=True))
            case "Network.requestWillBeSent" if given.get("type") in ("Fetch", "XHR"):
                self._requests.add(given["requestId"])
            case "Network.responseReceived" if session == self._page and not self._status:
                self._status = given["response"]["status"]
            case "Network.dataReceived" if not self._has_dispatched:
                self._loaded = time.monotonic()
            case "Network.loadingFinished" | "Network.loadingFailed":
                self._requests.discard(given["requestId"])
                self._last_activity = time.monotonic()

    def _spool(self, stream: str, *pieces: str) -> None:
        if stream not in self._spools:
            self._spools[stream] = (self._folder / f"{len(self._spools):06}.calls").open("wb")
        for piece in map(base64.b64decode, pieces):
            self._spools[stream].write(piece)
            if not self._has_dispatched and dispatches_in(piece):
                self._has_dispatched, self._loaded = True, time.monotonic()
        self._last_activity = time.monotonic()


def _as_logged(argument: dict[str, Any]) -> str:
    """Of an array or an object, DevTools sends only the first members."""
    if "value" in argument:
        return value if isinstance(value := argument["value"], str) else json.dumps(value)
    preview, kind = argument.get("preview"), argument.get("subtype")
    if not preview or kind not in (None, "array", "typedarray"):
        return str(argument.get("description", argument["type"]))
    members = [(x["name"], x.get("value", x["type"])) for x in preview["properties"]]
    rest = ["..."] if preview["overflow"] else []
    if kind is None:
        return "{" + ", ".join([f"{name}: {value}" for name, value in members] + rest) + "}"
    return "[" + ", ".join([value for name, value in members if name.isdigit()] + rest) + "]"


def _show(text: str, is_error: bool) -> None:
    """A page's words stay text: they cannot steer the terminal."""
    lines = "\n".join(map(in_one_line, text.splitlines()))
    with contextlib.suppress(OSError):  # a reader that has gone must not cost the recording
        print(lines, file=sys.stderr if is_error else sys.stdout, flush=True)
