"""Ends TLS on loopback in front of the server, and records the gRPC calls that pass."""

import asyncio
import gzip
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from hpack import Decoder
from hyperframe.frame import DataFrame, Frame, HeadersFrame

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@dataclass
class Call:
    headers: dict[str, str]
    body: bytes = b""

    @property
    def method(self) -> str:
        return self.headers[":path"].rpartition("/")[2]

    @property
    def request(self) -> bytes:
        is_compressed, message = self.body[:1] == b"\1", self.body[5:]
        return gzip.decompress(message) if is_compressed else message


def calls_in(sent: bytes) -> list[Call]:
    calls: dict[int, Call] = {}
    decoder, rest = Decoder(), memoryview(sent.removeprefix(PREFACE))
    while len(rest) >= 9:
        frame, length = Frame.parse_frame_header(rest[:9])
        body, rest = rest[9 : 9 + length], rest[9 + length :]
        if len(body) < length:
            break
        frame.parse_body(body)
        if isinstance(frame, HeadersFrame):
            calls[frame.stream_id] = Call({str(name): str(value) for name, value, *_ in decoder.decode(frame.data)})
        elif isinstance(frame, DataFrame):
            calls[frame.stream_id].body += frame.data
    return list(calls.values())


@dataclass
class Proxy:
    server_port: int
    address: str = ""
    sent: list[bytearray] = field(default_factory=list)
    """By the client of each connection."""

    def calls(self) -> list[Call]:
        return [call for sent in self.sent for call in calls_in(bytes(sent))]

    async def relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server_port)
        self.sent.append(sent := bytearray())
        await asyncio.gather(pump(from_client, to_server, sent), pump(from_server, to_client, bytearray()))


async def pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter, record: bytearray) -> None:
    with suppress(OSError):
        while chunk := await source.read(1 << 16):
            record += chunk
            sink.write(chunk)
    sink.close()


@contextmanager
def listening(server_port: int, tls: ssl.SSLContext | None) -> Iterator[Proxy]:
    proxy, finished = Proxy(server_port), threading.Event()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        listener = loop.run(asyncio.start_server(proxy.relay, "127.0.0.1", 0, ssl=tls))
        proxy.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        thread = threading.Thread(target=lambda: loop.run(asyncio.to_thread(finished.wait)))
        thread.start()
        try:
            yield proxy
        finally:
            finished.set()
            thread.join()
            listener.close()
