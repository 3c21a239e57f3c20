"""How a connection ends, on a private service on loopback."""
import contextlib
import socket
import threading
import time

import pytest

from harness import said, wait_for


@contextlib.contextmanager
def service(serve):
    """Gives the port, and a list that gets what `serve` returned."""
    results = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)

        def run():
            with listener.accept()[0] as connection:
                connection.settimeout(60)
                results.append(serve(connection))
        thread = threading.Thread(target=run)
        thread.start()
        yield listener.getsockname()[1], results
        thread.join()


def talk(caller, port, code, *flags):
    start = f"import socket\ns = socket.create_connection(('127.0.0.1', {port}), 30)\n"
    return caller.python(start + code, "--allow-private", f"127.0.0.1:{port}", *flags)


def test_an_upload_learns_that_the_server_has_left(caller):
    code = "try:\n    s.sendall(bytes(200 << 20))\nexcept ConnectionError:\n    print('refused')"
    with service(lambda connection: connection.recv(10)) as (port, _):
        assert talk(caller, port, code).stdout == "refused\n"


def test_what_a_job_sent_before_it_ended_reaches_a_slow_server(caller):
    def read_late(connection):
        time.sleep(0.5)
        return sum(iter(lambda: len(connection.recv(1 << 16)), 0))
    with service(read_late) as (port, sizes):
        talk(caller, port, "s.sendall(bytes(1 << 20))")
    assert sizes == [1 << 20]


@pytest.mark.slow
def test_it_also_reaches_a_server_that_stalls_with_every_buffer_full(cordon):
    def read_late(connection):
        time.sleep(8)
        return sum(iter(lambda: len(connection.recv(1 << 16)), 0))
    code = """if True:
        s.settimeout(0.5); sent = 0
        try:
            while sent < 1 << 30:
                sent += s.send(bytes(1 << 16))
        except TimeoutError:
            print(sent)"""
    with service(read_late) as (port, sizes):
        result = talk(cordon, port, code)
    assert (sizes, said(result)) == ([int(result.stdout)], [])


def test_every_pipelined_request_is_answered_after_a_half_close(caller):
    def answer(connection):
        seen, answered = b"", 0
        while more := connection.recv(1 << 16):
            seen += more
            asked = seen.count(b"\r\n\r\n")
            connection.sendall(b"HTTP/1.1 204 Done\r\n\r\n" * (asked - answered))
            answered = asked
    code = ("s.sendall(b'GET / HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\n\\r\\n' * 40); s.shutdown(1)\n"
            "print(s.makefile().read().count('204'))")
    with service(answer) as (port, _):
        assert talk(caller, port, code, "--allow-private", f"localhost:{port}").stdout == "40\n"


@pytest.mark.slow
def test_a_job_that_is_stopped_does_not_wait_for_a_stalled_server(cordon):
    with service(lambda _: wait_for(cordon.records, 18)) as (port, waits):
        result = talk(cordon, port, "s.sendall(bytes(1 << 28))", "--timeout=3s")
    assert len(waits) == 1 and "had not taken all" in result.stderr
