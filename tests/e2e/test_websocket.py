"""The WebSocket and TLS below the frames, with bytes that no client library would send."""

import json
import resource
import socket
import ssl
import struct
import subprocess

import pytest
from gates import (
    DIGITS,
    MIB,
    SMALL_WINDOW,
    WIDE,
    execute,
    load_gates,
    metric,
    resume,
    stall,
    wait_for_metric,
    wait_until_read,
)

from kit import TIMEOUT_SECS, Agent, StartFailedError, wait_until

CONTINUATION, TEXT, CLOSE, PING = 0, 1, 8, 9
MASK = b"\x12\x34\x56\x78"
UPGRADE = (
    b"GET /ws HTTP/1.1\r\nHost: localhost\r\nconnection: keep-alive, Upgrade\r\nupgrade: WebSocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
)


def frame(opcode, payload=b"", *, final=True, reserved=0, length=None):
    length = len(payload) if length is None else length
    size = (
        bytes([0x80 | length])
        if length < 126
        else struct.pack(*(("!BH", 0xFE) if length < 65536 else ("!BQ", 0xFF)), length)
    )
    masked = bytes(byte ^ MASK[at % 4] for at, byte in enumerate(payload))
    return bytes([final << 7 | reserved << 4 | opcode]) + size + MASK + masked


def send_raw(client, data):
    client.wire.socket.settimeout(TIMEOUT_SECS)
    client.wire.socket.sendall(data)
    client.wire.socket.setblocking(False)


def dial(server):
    return socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECS)


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def test_bytes_that_come_with_the_upgrade_are_kept(shared_server):
    login = json.dumps({"type": "authenticate", "api_key": shared_server.api_key}).encode()
    with dial(shared_server) as connection:
        connection.sendall(UPGRADE + frame(TEXT, login))
        seen = b""
        while b'"authenticated"' not in seen:
            seen += connection.recv(65536) or pytest.fail(f"closed after {seen}")
    assert b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n" in seen  # The example of RFC 6455.


def test_frame_may_arrive_a_byte_at_a_time(client, connect):
    other = connect()
    for byte in frame(TEXT, '{"type":"ping","id":"é€😀"}'.encode()):
        send_raw(client, bytes([byte]))
        other.ping()  # The server has had a turn, so each byte is a read of its own.
    assert client.reply() == {"type": "pong", "id": "é€😀"}


def test_ping_and_a_characters_middle_may_fall_between_fragments(client):
    text = '{"type":"ping","id":"€"}'.encode()
    cut = text.index(b"\x82")
    send_raw(
        client, frame(TEXT, text[:cut], final=False) + frame(PING, b"hi") + frame(CONTINUATION, text[cut:])
    )
    assert client.reply()["id"] == "€"
    assert client.wire.pongs == [b"hi"]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        pytest.param(b"\x81\x02{}", 1002, id="unmasked"),
        pytest.param(frame(TEXT, b"{}", reserved=4), 1002, id="reserved bit"),
        pytest.param(frame(3), 1002, id="reserved opcode"),
        pytest.param(frame(11), 1002, id="reserved control opcode"),
        pytest.param(frame(CONTINUATION, b"{}"), 1002, id="stray continuation"),
        pytest.param(frame(TEXT, b"{", final=False) + frame(TEXT, b"}"), 1002, id="text within text"),
        pytest.param(frame(PING, final=False), 1002, id="fragmented ping"),
        pytest.param(frame(PING, b"x" * 126), 1002, id="long ping"),
        pytest.param(frame(TEXT, b'"\xff"'), 1007, id="bad UTF-8"),
        pytest.param(frame(TEXT, b'"\xe2\x82'), 1007, id="cut character"),
        pytest.param(frame(TEXT, length=16 * MIB + 1), 1009, id="long frame"),
        pytest.param(frame(TEXT, length=2**63 - 1), 1009, id="huge frame"),
        pytest.param(frame(TEXT, length=2**64 - 1), 1002, id="negative length"),
        pytest.param(
            frame(TEXT, b"ab", final=False) + frame(CONTINUATION, length=16 * MIB - 1),
            1009,
            id="long message",
        ),
        pytest.param(frame(CLOSE, b"\x03"), 1002, id="close of one byte"),
        pytest.param(frame(CLOSE, struct.pack("!H", 1005)), 1002, id="close 1005"),
        pytest.param(frame(CLOSE, struct.pack("!H", 1006)), 1002, id="close 1006"),
        pytest.param(frame(CLOSE, struct.pack("!H", 1000)), 1000, id="goodbye"),
        pytest.param(frame(CLOSE), 1005, id="goodbye with no code"),  # The library's word for an empty Close.
    ],
)
def test_close_says_why_even_with_input_unread(client, connect, data, code):
    send_raw(client, data + frame(TEXT, json.dumps(execute("+late(1)")).encode()) + b"\0" * 200_000)
    assert client.wait_closed() == code
    assert not client.replies
    assert "late" not in str(connect().rows(".rel"))


def test_largest_message_is_taken(client):
    text = '{"type":"ping"}'
    client.send(text + " " * (16 * MIB - len(text)))
    assert client.reply() == {"type": "pong"}


def test_pong_waits_for_the_end_of_a_frame_that_is_half_sent(client, connect):
    load_gates(client)
    slow = connect(receive_buffer=SMALL_WINDOW, notify="none")
    stall(slow)
    wait_until_read(slow)
    assert len(slow.reply()["rows"]) == DIGITS


def test_pings_with_no_reader_do_not_pile_up(server):
    load_gates(server.connect())
    slow = server.connect(receive_buffer=SMALL_WINDOW, notify="none")
    stall(slow)
    send_raw(slow, frame(PING, b"x" * 125) * 600)
    wait_for_metric(server, "ws_connections", 1)
    assert metric(server, "ws_send_timeouts_total") == 0


def test_replies_for_those_who_vanished_reach_nobody_else(client, connect):
    load_gates(client)
    for n in range(30):
        leaver = connect(notify="none")
        leaver.send(execute(WIDE), execute(f"+a({n})"), execute(".subscribe s ?digit(X)"))
        leaver.wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        leaver.abort()
        heir = connect(notify="none")
        heir.ping()
        assert len(heir.texts) == 2
        heir.close()


def test_server_recovers_from_running_out_of_descriptors(server):
    client = server.connect()
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    crowd = [dial(server) for _ in range(100)]
    assert read_to_end(crowd[-1]) == b""
    client.ping()
    for connection in crowd:
        connection.close()

    def is_back():
        try:
            return server.http("/live").status == 200
        except OSError:
            return False

    wait_until(is_back, "the server to accept again")


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"\x16\x03\x01\x02\x00", 400),
        (b"GET\r\n\r\n", 400),
        (b"GET /ws HTTP/1.1\r\n\r\n", 400),
        (UPGRADE.replace(b"ZQ==", b""), 400),
        (UPGRADE.replace(b"Host: localhost", b"Host: a\r\n b"), 400),
        (UPGRADE.replace(b": 13", b": 8"), 426),
        (UPGRADE.replace(b"GET", b"POST"), 405),
        (b"GET /health HTTP/1.1\r\n" + b"A: b\r\n" * 101 + b"\r\n", 431),
        (b"GET /" + b"x" * 100_000, 431),
        (b"GET /health HTTP/1.0\n\n", 200),
    ],
    ids=lambda value: str(value)[:30],
)
def test_odd_requests_get_their_status(shared_server, request_bytes, status):
    with dial(shared_server) as connection:
        connection.sendall(request_bytes)
        connection.shutdown(socket.SHUT_WR)
        assert read_to_end(connection).startswith(b"HTTP/1.1 %d " % status)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tls")
    cert, key = directory / "cert.pem", directory / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *options.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return {"http.tls.cert_file": cert, "http.tls.key_file": key}


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_carries_everything(start_server, certificate, version):
    context = ssl.create_default_context(cafile=certificate["http.tls.cert_file"])
    context.maximum_version = version
    server = start_server(certificate, tls=context)
    assert server.url.startswith("wss://")
    with dial(server) as plain:
        plain.sendall(UPGRADE)
        assert b"HTTP" not in read_to_end(plain)
    assert server.http("/api/ws-docs").status == 200
    client, slow = server.connect(), server.connect(receive_buffer=SMALL_WINDOW, notify="none")
    load_gates(client)
    agent = Agent(slow, "?digit(X), X < 0")
    stall(slow)
    client.execute("+digit(-1)" + " " * 500_000)
    resume(slow)
    agent.expect([[-1]])
    server.stop()
    assert client.wait_closed() == 1001


def test_unusable_certificate_stops_the_start_by_name(make_server, certificate):
    cert, key = certificate.values()
    for change, named in [
        ({"http.tls.cert_file": key}, key),
        ({"http.tls.key_file": f"{cert}.gone"}, f"{cert}.gone"),
    ]:
        with pytest.raises(StartFailedError) as failed:
            make_server(certificate | change).start()
        assert f"'{named}'" in failed.value.log
