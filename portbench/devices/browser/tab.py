"""One visit of the page, from its joining until it is gone. It lives on the server's thread."""

import asyncio
import contextlib
import logging
import secrets
import time

from portbench.devices.browser.protocol import Introduction
from portbench.errors import CaseFailure

CLOSED = "the tab was closed or reloaded, or its link dropped"

SILENCE_SECONDS = 20.0
HIDDEN_SECONDS = 600.0
_IDLE_SECONDS = 15.0  # browsers and proxies give up on a request that is held for long
_TICK_SECONDS = 0.05

log = logging.getLogger(__name__)


class Tab:
    def __init__(self, introduction: Introduction) -> None:
        self.id = secrets.token_hex(8)
        self.introduction = introduction
        self.device: str | None = None  # the id of the one that it has open
        self.hidden = False
        self.hidden_seconds = 0.0  # that requests have waited, which no time limit counts
        self.most_answer_bytes = 0
        self._heard_at = time.monotonic()
        self._dismissal: str | None = None
        self._requests: asyncio.Queue[bytes] = asyncio.Queue()
        self._answer: asyncio.Future[bytes] | None = None

    @property
    def gone(self) -> str | None:
        """Why it no longer holds the adapter. A phone freezes a hidden tab, so that may be mute."""
        patience = HIDDEN_SECONDS if self.hidden else SILENCE_SECONDS
        if self._dismissal is None and time.monotonic() - self._heard_at > patience:
            self._dismissal = f"the link dropped: no word from the page for {patience:g} s"
        return self._dismissal

    def dismiss(self, why: str) -> None:
        self._dismissal = self._dismissal or why

    def hear(self, hidden: bool) -> None:
        self._heard_at, self.hidden = time.monotonic(), hidden

    async def exchange(self, answer: bytes) -> bytes:
        """Takes the page's answer, if it has one, and returns its next request, if one comes."""
        if answer and self._answer and not self._answer.done():
            self._answer.set_result(answer)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_SECONDS):
                return await self._requests.get()
        return b""

    async def ask(self, request: bytes, most_answer_bytes: int, seconds: float) -> bytes:
        """Raises CaseFailure, or TimeoutError after so many seconds with the tab in front."""
        if self._answer:  # Ctrl-C cut the last request short, and its answer is still to come
            await self._settled(self._answer, seconds)
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._answer, self.most_answer_bytes = answer, most_answer_bytes
        self._requests.put_nowait(request)
        await self._settled(answer, seconds)
        self._answer, self.most_answer_bytes = None, 0
        return answer.result()

    async def _settled(self, answer: asyncio.Future[bytes], seconds: float) -> None:
        give_up, hidden_before = time.monotonic() + seconds, self.hidden_seconds
        while not answer.done():
            if time.monotonic() > give_up + self.hidden_seconds - hidden_before:
                raise TimeoutError
            await self._tick(answer, hidden_before)

    async def wait_until_shown(self) -> None:
        never, hidden_before = asyncio.get_running_loop().create_future(), self.hidden_seconds
        if self.hidden:
            log.warning("the tab is hidden, which slows it; timing goes on once it is in front")
        await self._tick(never, hidden_before)
        while self.hidden:
            await self._tick(never, hidden_before)

    async def _tick(self, awaited: asyncio.Future[bytes], hidden_before: float) -> None:
        if self.hidden_seconds - hidden_before > HIDDEN_SECONDS:
            self.dismiss(f"the tab stayed hidden for {HIDDEN_SECONDS:g} s")
        if why := self.gone:
            raise CaseFailure("crashed", why)
        started = time.monotonic()
        await asyncio.wait([awaited], timeout=_TICK_SECONDS)
        if self.hidden:
            self.hidden_seconds += time.monotonic() - started
