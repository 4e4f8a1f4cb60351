"""The connection inside a port-forward's WebSocket. A restore reaches its closed control plane only so."""

import contextlib
import socket
import threading

from tests.faults.messages import Link, readable

_BINARY, _CLOSE = 2, 8
_DATA, _ERROR = b"\0", b"\1"
_PORT_BYTES = 2


def _frame(message, *, masked):
    size = len(message)
    code, length = (size, b"") if size < 126 else (126, size.to_bytes(2))
    # A client must mask, and a mask of zeros changes nothing.
    return bytes([0x80 | _BINARY, masked << 7 | code]) + length + bytes(4 * masked) + message


def _read_message(link):
    first, second = link.read(2)
    size = second & 0x7F
    if size >= 126:
        size = int.from_bytes(link.read(2 if size == 126 else 8))
    mask = link.read(4) if second & 0x80 else bytes(4)
    message = int.from_bytes(link.read(size)) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
    if first & 0x0F == _CLOSE:
        raise ConnectionResetError
    return message.to_bytes(size) if first & 0x0F == _BINARY else b""


def _pump(framed, plain, *, to_node):
    # The node opens each channel with the port's number.
    to_skip = dict.fromkeys((_DATA, _ERROR), _PORT_BYTES * to_node)
    with plain.socket, contextlib.suppress(OSError):
        while True:
            for source in readable([framed, plain]):
                if source is plain:
                    framed.send(_frame(_DATA + plain.read_some(2**15), masked=to_node))
                elif message := _read_message(framed):
                    channel = message[:1]
                    data, to_skip[channel] = message[1 + to_skip[channel] :], 0
                    if data and channel == _ERROR:
                        return
                    plain.send(data)


@contextlib.contextmanager
def _unwrapped(framed, *, to_node):
    ours, pumped = socket.socketpair()
    pump = threading.Thread(
        target=_pump, args=(framed, Link(pumped)), kwargs={"to_node": to_node}, daemon=True
    )
    pump.start()
    try:
        with ours:
            yield ours
    finally:
        pump.join()


@contextlib.contextmanager
def plain_sockets(client, node, port):
    """Of two links that have just been upgraded: a socket to fedctl, and one to the Pod's port."""
    for channel in (_DATA, _ERROR):
        client.send(_frame(channel + port.to_bytes(_PORT_BYTES, "little"), masked=False))
    with _unwrapped(client, to_node=False) as inward, _unwrapped(node, to_node=True) as onward:
        yield inward, onward
