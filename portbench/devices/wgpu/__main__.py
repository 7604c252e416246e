"""The worker process. Its one optional argument is a Vulkan loader to load before wgpu starts."""

import ctypes
import os
import queue
import signal
import sys
import threading
from typing import IO

import msgspec

from portbench.devices import remote
from portbench.devices.wgpu import protocol

Inbox = queue.Queue[tuple[protocol.Request, bytes]]

_NO_ERROR_DIALOGS = 0x8003  # a crash would otherwise wait for a click, and count as a timeout


def listen(requests: IO[bytes], inbox: Inbox) -> None:
    """Runs on its own thread, so that the worker dies with its parent even while the GPU hangs."""
    decoder = msgspec.msgpack.Decoder(protocol.Request)
    try:
        while True:
            request = decoder.decode(protocol.read_frame(requests))
            is_write = isinstance(request, remote.Write)
            inbox.put((request, protocol.read_frame(requests) if is_write else b""))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    # Drivers print to stdout, so the replies move to a descriptor of their own.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # On Windows, a library that looks at stdin as it loads would wait for the listener's read.
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetErrorMode(_NO_ERROR_DIALOGS)
    for loader in sys.argv[1:]:
        ctypes.CDLL(loader)

    from portbench.devices.wgpu.library import native

    # isort: split
    from portbench.devices.wgpu.adapters import enumerate_adapters

    native.prepare()
    inbox: Inbox = queue.Queue(maxsize=2)
    threading.Thread(target=listen, args=(requests, inbox), daemon=True).start()

    # Most workers only list adapters, and start sooner without the rest.
    request, payload = inbox.get()
    if isinstance(request, protocol.ListAdapters):
        listed = [adapter for adapter, _ in enumerate_adapters(request.backend, request.dxc)]
        protocol.write_message(replies, protocol.Reply.of(listed))
        request, payload = inbox.get()

    from portbench.devices.wgpu.server import Server

    server = Server()
    while True:
        if reply := server.answer(request, payload):
            protocol.write_message(replies, reply)
        request, payload = inbox.get()


main()
