"""Runs the key exchanges of exchange.h between two threads, over TCP on the loopback interface."""

import ctypes
import enum
import os
import socket
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from etslab.kems.library import SHARED_SIZE, Kem, native_library

_SESSION = struct.Struct(f"={SHARED_SIZE}sQ")
_PATIENCE = struct.pack("ll", 30, 0)  # a timeval


class Exchange(enum.IntEnum):
    KE = 1
    UAKE = 2
    AKE = 3


@dataclass(frozen=True)
class Credentials:
    """A party's long-term keys, where the exchange uses them."""

    own_secret: bytes | None = None
    peer_public: bytes | None = None


@dataclass(frozen=True)
class Session:
    key: bytes
    nanoseconds: int


class _Party(ctypes.Structure):
    _fields_ = (
        ("kem", ctypes.c_char_p),
        ("exchange", ctypes.c_int),
        ("socket", ctypes.c_int),
        ("own_secret", ctypes.c_char_p),
        ("peer_public", ctypes.c_char_p),
    )


@contextmanager
def connection() -> Iterator[tuple[socket.socket, socket.socket]]:
    """Give the two ends of a loopback connection, blocking but with a time limit."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
        listener.accept()[0] as server,
    ):
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _PATIENCE)
        yield client, server


def play(
    role: Literal["client", "server"],
    kem: Kem,
    exchange: Exchange,
    end: socket.socket,
    keys: Credentials,
    count: int = 1,
) -> list[Session]:
    """Play one side of `count` exchanges. The loop is in C, so Python is not in the timing."""
    for key, size in ((keys.own_secret, kem.secret_size), (keys.peer_public, kem.public_size)):
        if key is not None and len(key) != size:
            raise ValueError(f"a long-term key has {len(key)} bytes, but must have {size}")
    party = _Party(kem.handle, exchange, end.fileno(), keys.own_secret, keys.peer_public)
    sessions = ctypes.create_string_buffer(count * _SESSION.size)
    if error := getattr(native_library(), f"lab_{role}")(ctypes.byref(party), sessions, count):
        end.shutdown(socket.SHUT_WR)  # or the peer would wait out its time limit
        raise OSError(error, f"{exchange.name} {role} with {kem.name}: {os.strerror(error)}")
    return [Session(*fields) for fields in _SESSION.iter_unpack(sessions.raw)]


def run(
    kem: Kem, exchange: Exchange, client: Credentials, server: Credentials, count: int = 1
) -> tuple[list[Session], list[Session]]:
    """Return the client's sessions and the server's."""
    with connection() as (client_end, server_end), ThreadPoolExecutor(1) as pool:
        served = pool.submit(play, "server", kem, exchange, server_end, server, count)
        return play("client", kem, exchange, client_end, client, count), served.result()
