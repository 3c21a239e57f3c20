"""A job reaches what is granted, unchanged, and nothing else. All of it in a sealed network."""
import hashlib
import os
import signal
import socket
import struct
import urllib.parse

import pytest

from harness import said
from scene import finish, helper_of, only_line, running
from sealed import OTHER_PUBLIC, OWN, PRIVATE, PUBLIC
from servers import (connections, datagrams, postgres, profile, proxy, read_to_end, resolver, serve,
                     trust, web)

API = ("--allow-host", "api.test")
CURL = "curl -sS -m 20"
STATUS = CURL + " -o /dev/null -w '%{http_code} '"
RAW = """
import socket, ssl, sys, time
def connect(port, host="api.test"):
    return socket.create_connection((host, port), 20)
def rest(s):
    data = b""
    try:
        while part := s.recv(65536):
            data += part
    except ConnectionError:
        data += b"RESET"
    return data
"""


@pytest.fixture(params=["passed", "ended"])
def way(request, net):
    """The flags that grant api.test, with its TLS passed through or ended by the broker."""
    narrowing = {"methods": ["GET", "POST", "PUT"]} if request.param == "ended" else {}
    yield *profile(net, network=[{"host": "api.test", **narrowing}]), *trust(net)
    assert (443, bool(narrowing)) in connections(net, "port", "tls_ended")


@pytest.mark.everywhere
def test_only_a_granted_host_is_reached(each_net):
    site, other = web(each_net), web(each_net, OTHER_PUBLIC)
    script = f"{CURL} http://api.test/; {CURL} http://other.test/; env | grep -i _proxy"
    assert each_net.bare("sh", "-c", script).stdout == "hello\nhello\n"
    assert each_net.sh(script).stdout == ""
    result = each_net.sh(script, *API)
    assert result.stdout == "hello\n"
    assert only_line(result).endswith("; grant it with --allow-host other.test")
    assert (len(site.requests), len(other.connections)) == (2, 1)
    allowed, blocked = each_net.record()["connections"]
    assert (allowed["host"], allowed["address"], allowed["port"], allowed["verdict"]) == (
        "api.test", PUBLIC, 80, "allowed")
    assert allowed["bytes_sent"] > 30 and allowed["bytes_received"] > 30
    assert (blocked["host"], blocked["verdict"], blocked["reason"]) == (
        "other.test", "blocked", "not granted")
    assert allowed["time"] <= blocked["time"]


CLIENTS = {
    "curl": f"{CURL} https://api.test/",
    "python3": """python3 -c 'import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("https://api.test/", context=context).read().decode())'""",
    "node": """node -e 'fetch("https://api.test/").then(r => r.text()).then(console.log)'""",
    "java": """echo 'class Get { public static void main(String[] words) throws Exception {
        new java.net.URL("https://api.test/").openStream().transferTo(System.out); } }' > Get.java
        java -XX:TieredStopAtLevel=1 Get.java""",
}


@pytest.mark.parametrize("client", [pytest.param(name, marks=pytest.mark.needs(name))
                                    for name in CLIENTS])
def test_a_client_needs_no_settings(net, way, client):
    web(net)
    result = net.sh(CLIENTS[client], *way)
    assert (result.stdout.strip(), said(result)) == ("hello", []), result.stderr


def test_git_clones(net, way):
    web(net)
    net.bare("sh", "-ec", "git init -q r; cd r; echo kept > f; git add f; "
             "git -c user.name=a -c user.email=a@b commit -qm a; git update-server-info",
             check=True)
    result = net.sh("git clone -q https://api.test/files/r/.git r && cat r/f", *way)
    assert result.stdout == "kept\n", result.stderr


@pytest.mark.needs("psql")
def test_psql_reaches_a_private_database(net):
    serve(net, postgres, 5432, PRIVATE)
    result = net.sh("psql 'host=inner.test sslmode=require gssencmode=disable' -Atc 'select 42'",
                    "--allow-private", "inner.test:5432")
    assert result.stdout == "42\n", result.stderr


@pytest.mark.everywhere
def test_a_private_grant_opens_one_port_of_the_hosts_loopback(each_net):
    site = web(each_net, "127.0.0.1", (8000, 8001))
    for host in "localhost", "127.0.0.1":
        result = each_net.sh(f"{CURL} http://{host}:8000/ http://{host}:8001/",
                             "--allow-private", f"{host}:8000")
        assert result.stdout == "hello\n", result.stderr
    assert site.connections == [("127.0.0.1", 8000)] * 2


@pytest.mark.parametrize("url, advice", [
    ("api.test:8080", "--allow-host api.test:8080"),
    (f"{PUBLIC}:80", f"--allow-host {PUBLIC}"),
    (f"{PRIVATE}:80", f"--allow-private {PRIVATE}:80"),
])
@pytest.mark.everywhere
def test_another_port_or_a_bare_address_fails_at_once(net, url, advice):
    sites = web(net, ports=(80, 8080)), web(net, PRIVATE)
    script = f"{CURL} http://{url}/"
    result = net.sh(script, *API)
    assert result.returncode in (7, 55, 56) and only_line(result).endswith(advice)
    assert not any(site.connections for site in sites)
    assert net.sh(script, *advice.split()).stdout == "hello\n"


def test_a_wildcard_covers_names_below_it_only(net):
    web(net)
    hosts = "a.wild.test B.a.Wild.test. wild.test awild.test a.wild.test.other.test"
    result = net.sh(f"for h in {hosts}; do {STATUS} http://$h/; done",
                    "--allow-host", "*.wild.test")
    assert result.stdout == "200 200 000 000 000 "


def test_a_name_that_is_not_granted_is_never_looked_up(net):
    web(net)
    queries = resolver(net, PUBLIC)
    result = net.sh(f"{CURL} http://leak.test/ http://leak.far.test/ http://far.test/",
                    "--allow-host", "far.test")
    assert result.stdout == "hello\n"
    assert queries and all(b"\3far\4test" in query and b"leak" not in query for query in queries)


def test_rebinding_to_a_private_address_gains_nothing(net):
    web(net)
    inner = web(net, PRIVATE)
    resolver(net, PUBLIC, PRIVATE)
    get = f"{STATUS} http://far.test/"
    result = net.sh(f"{get}; sleep 1.1; {get}", "--allow-host", "far.test")
    assert result.stdout == "200 403 " and not inner.connections
    assert connections(net, "address", "reason") == [
        (PUBLIC, "granted"), (PRIVATE, "private address")]


@pytest.mark.parametrize("host, address", [("inner.test", PRIVATE), ("own.test", OWN)])
def test_a_public_grant_opens_no_private_or_own_address(net, host, address):
    site = web(net, address)
    result = net.sh(f"{STATUS} http://{host}/", "--allow-host", host)
    assert only_line(result).endswith(f"--allow-private {host}:80") and not site.connections
    assert net.sh(f"{STATUS} http://{host}/", "--allow-private", f"{host}:80").stdout == "200 "


@pytest.mark.everywhere
def test_no_datagram_leaves(net):
    packets = datagrams(net, PUBLIC, 443, lambda packet: packet)
    code = f"""import socket
for host in "api.test", "{PUBLIC}":
    try:
        s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(0.5); s.connect((host, 443))
        s.send(b"out"); print(s.recv(9).decode())
    except OSError:
        print("no")"""
    assert net.python(code, *API, "--allow-host", PUBLIC).stdout == "no\nno\n" and not packets
    assert net.bare("python3", "-c", code).stdout == "out\nout\n"


def test_the_hosts_proxy_is_used_unless_exempted(net, way):
    site, heads = web(net), proxy(net, PRIVATE, 3128)
    env = {"HTTPS_PROXY": "http://me:p%40ss@inner.test:3128"}
    script = f"{CURL} https://api.test/; env | grep -i _proxy"
    assert net.sh(script, *way, env=env).stdout == "hello\n" and not site.connections
    assert heads[0].startswith("CONNECT api.test:443 ") and "Basic bWU6cEBzcw==" in heads[0]
    assert net.sh(script, *way, env={**env, "NO_PROXY": "x.org, .test"}).stdout == "hello\n"
    assert len(heads) == len(site.connections) == 1


def test_a_proxy_serves_names_that_only_it_resolves_but_no_private_address(net):
    heads = proxy(net, PRIVATE, 3128)
    result = net.sh(f"{STATUS} https://far.test/; {STATUS} https://inner.test/", *trust(net),
                    "--allow-host", "far.test", "--allow-host", "inner.test",
                    env={"https_proxy": f"{PRIVATE}:3128"})
    assert result.stdout == "200 000 " and len(heads) == 1


def test_a_server_may_speak_first(net):
    def greet(connection):
        connection.sendall(b"220 ready\r\n")
        connection.sendall(connection.recv(100).lower())
    serve(net, greet, 25)
    result = net.python(RAW + "s = connect(25); print(s.recv(99)); s.send(b'QUIT\\r\\n'); "
                        "print(rest(s))", "--allow-host", "api.test:25")
    assert result.stdout == "b'220 ready\\r\\n'\nb'quit\\r\\n'\n"


@pytest.mark.everywhere
def test_every_byte_arrives_around_a_close(net):
    serve(net, lambda connection: connection.sendall(bytes(200_000)), 7000)
    serve(net, lambda connection: connection.sendall(read_to_end(connection) * (1 << 18)), 7001)
    result = net.python(RAW + """
print({len(rest(connect(7000))) for _ in range(10)})
s = connect(7001); s.send(b"ask\\n"); s.shutdown(socket.SHUT_WR); print(len(rest(s)))
""", "--allow-host", "api.test:7000", "--allow-host", "api.test:7001")
    assert result.stdout == f"{{200000}}\n{1 << 20}\n", result.stderr


@pytest.mark.everywhere
def test_a_reset_does_not_look_like_an_end(net):
    def abort(connection):
        connection.recv(9)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    serve(net, abort, 7000)
    result = net.python(RAW + "s = connect(7000); s.send(b'x\\n'); print(rest(s))",
                        "--allow-host", "api.test:7000")
    assert result.stdout == "b'RESET'\n"


def test_a_cut_download_does_not_look_whole(net, way):
    web(net)
    assert net.sh(f"{CURL} https://api.test/cut", *way).returncode in (18, 56)


def test_the_job_may_listen_on_a_granted_port(each_net):
    web(each_net)
    result = each_net.python(RAW + """
own = socket.create_server(("0.0.0.0", 80))
s = connect(80, "127.0.0.1"); own.accept()[0].send(b"own"); print(s.recv(9))
s = connect(80); s.send(b"GET / HTTP/1.0\\r\\n\\r\\n"); print(rest(s)[-6:])
""", *API)
    assert result.stdout == "b'own'\nb'hello\\n'\n", result.stderr


def test_a_path_arrives_unchanged(net, way):
    site, path = web(net), "/@scope%2fpkg//a;b?c=%2e%2E"
    net.sh(f"{CURL} 'http://api.test{path}' 'https://api.test{path}'", *way)
    assert [request.path for request in site.requests] == [path, path]


def test_tls_must_name_the_granted_host(net, way):
    site = web(net)
    result = net.sh(f"{CURL} --connect-to other.test:443:api.test:443 https://other.test/", *way)
    assert result.returncode == 35 and "names other.test" in only_line(result)
    assert connections(net, "reason") == [("wrong name",)] and not site.connections


def hello(name):
    """A TLS hello in three records, with its server name past byte 2,000."""
    def sized(content, width=2):
        return len(content).to_bytes(width, "big") + content
    extensions = b"\0\x15" + sized(bytes(2000)) + b"\0\0" + sized(sized(b"\0" + sized(name)))
    whole = b"\1" + sized(b"\3\3" + bytes(33) + sized(b"\x13\1") + b"\1\0" + sized(extensions), 3)
    return b"".join(b"\x16\3\1" + sized(whole[at:at + 900]) for at in range(0, len(whole), 900))


@pytest.mark.parametrize("name", [b"api.test", b"other.test"])
def test_a_hello_in_pieces_is_judged_whole(net, name):
    sent = hello(name)
    peers = serve(net, lambda connection: connection.sendall(read_to_end(connection)), 443)
    result = net.python(RAW + f"""
s, hello = connect(443), {sent!r}
s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
for start, end in (0, 3), (3, 700), (700, 1500), (1500, None):
    time.sleep(0.03); s.send(hello[start:end])
s.shutdown(socket.SHUT_WR); print(rest(s) == hello)""", *API)
    assert (result.stdout == "True\n") == bool(peers) == (name == b"api.test")
    assert connections(net, "reason") == [("granted" if peers else "wrong name",)]


GOOD = "GET /good HTTP/1.1\r\nHost: api.test:PORT\r\n\r\n"
BAD_REQUESTS = [
    "GET /bad HTTP/1.1\r\nHost: other.test\r\n\r\n",
    "GET /bad HTTP/1.1\r\nHost: api.test:PORT\r\nHost: other.test\r\n\r\n",
    "GET http://other.test/bad HTTP/1.1\r\nHost: api.test:PORT\r\n\r\n",
    "GET /bad HTTP/1.1\r\nHost : other.test\r\n\r\n",
    "CONNECT other.test:443 HTTP/1.1\r\nHost: api.test:PORT\r\n\r\n",
    "POST /bad HTTP/1.1\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
]


@pytest.mark.parametrize("port, narrowing", [(80, {}), (8080, {}), (443, {"paths": ["/"]})])
def test_every_request_must_name_the_granted_host(net, port, narrowing):
    site = web(net, ports=[port])
    texts = [(first + bad).replace("PORT", str(port)).encode()
             for bad in BAD_REQUESTS for first in ("", GOOD)]
    result = net.python(RAW + f"""
context = {port} == 443 and ssl.create_default_context()
for text in {texts!r}:
    s = connect({port})
    s = context.wrap_socket(s, server_hostname="api.test") if context else s
    s.send(text); reply = rest(s); s.close()
    print(reply.count(b" 200 OK"), reply.count(b" 403 Forbidden"))
""", *profile(net, network=[{"host": "api.test", "port": port, **narrowing}]), *trust(net))
    assert result.stdout == "0 1\n1 1\n" * len(BAD_REQUESTS), result.stderr
    assert [request.path for request in site.requests] == ["/good"] * len(BAD_REQUESTS)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_methods_and_paths_narrow_a_grant(net, scheme):
    site = web(net)
    inside = ["/v1", "/v1/a?b=/../..", "/%761/a", "/v1/a/../b"]
    outside = ["/", "/v10", "/v1/../x", "/v1/%2e%2e/x", "/v1/..%2fx", "/v1/%252e%252e/x",
               "/v1/..;/x", "/v1/..\\x", "//x/v1"]
    tries = [f"'{scheme}://api.test{path}'" for path in inside + outside]
    tries.append(f"-X DELETE {scheme}://api.test/v1")
    grant = {"host": "api.test", "methods": ["GET"], "paths": ["/v1"]}
    each = " --next -o /dev/null -w '%{http_code} ' --path-as-is "
    result = net.sh(f"{STATUS} --path-as-is " + each.join(tries),
                    *profile(net, network=[grant]), *trust(net))
    assert result.stdout == "200 " * len(inside) + "403 " * (len(outside) + 1), result.stderr
    assert [request.path for request in site.requests] == inside
    assert "its grant's methods and paths" in only_line(result)


def test_max_sent_counts_all_connections_together(net):
    site = web(net)
    result = net.sh(
        f"head -c 4000 /dev/zero > f; for i in 1 2 3 4; do {STATUS} -T f http://api.test/; done",
        *profile(net, network=[{"host": "api.test", "max_sent": "10K"}]))
    assert result.stdout.split().count("200") == 2 and "max_sent" in only_line(result)
    assert sum(len(request.body) for request in site.requests) <= 10240
    assert 8000 < sum(sent for sent, in connections(net, "bytes_sent")) <= 10240


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_uploads_share_one_connection(net, way, scheme):
    site, content = web(net), os.urandom(1 << 20) * 24
    net.write("big", content)
    result = net.python(f"""
import http.client
c, big = http.client.{scheme.upper()}Connection("api.test"), open("big", "rb").read()
for body in b"small", big, iter([big[:7], big[7:]]), b"":
    c.request("POST", "/digest", body); print(c.getresponse().read().decode(), end="")
c = http.client.HTTPSConnection("api.test"); c.request("GET", "/files/big")
print(c.getresponse().read() == big)
""", *way, "--in", "big")
    digests = [hashlib.sha256(body).hexdigest() for body in (b"small", content, content, b"")]
    assert result.stdout.split() == [*digests, "True"], result.stderr
    assert len(site.connections) == 2


def test_an_upload_may_wait_for_leave(net, way):
    site = web(net)
    result = net.sh(f"{CURL} -v --expect100-timeout 30 -H 'Expect: 100-continue' -d body "
                    "http://api.test/ https://api.test/", *way)
    assert result.stderr.count("< HTTP/1.1 100 Continue") == 2
    assert [request.body for request in site.requests] == [b"body"] * 2


@pytest.mark.parametrize("framing, content", [
    ("Content-Length: 2\r\nContent-Length: 2\r\n\r\nok", "ok"),
    ("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", "ok"),
    ("Content-Length: 1\r\nContent-Length: 2\r\n\r\nok", ""),
], ids=["twice", "chunked", "contradictory"])
def test_a_reply_may_state_its_length_twice(net, framing, content):
    web(net)
    reply = urllib.parse.quote("HTTP/1.1 200 OK\r\n" + framing)
    assert net.sh(f"{CURL} http://api.test/raw/{reply}", *API).stdout == content


def test_a_websocket_passes(net):
    web(net)
    result = net.python(RAW + """
s = connect(80); s.send(b"GET /socket HTTP/1.1\\r\\nUpgrade: websocket\\r\\n\\r\\n")
print(s.recv(99).split()[1]); s.send(b"\\0\\1\\2\\3"); print(list(rest(s)))""", *API)
    assert result.stdout == "b'101'\n[3, 2, 1, 0]\n", result.stderr


def test_plain_listeners_serve_a_kernel_without_redirects(each_net):
    web(each_net)
    result = each_net.sh(f"{CURL} http://api.test/ http://a.wild.test/ http://other.test/", *API,
                         "--allow-host", "*.wild.test", env={"CORDON_REDIRECT": "none"})
    assert result.stdout == "hello\nhello\n" and "other.test" in only_line(result)


def test_connections_at_once_are_capped(net):
    web(net)
    result = net.python(RAW + """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))
held = [connect(80) for _ in range(1024)]
try:
    print(rest(connect(80)))
except ConnectionError:
    print(b"RESET")
held[-1].send(b"GET / HTTP/1.0\\r\\n\\r\\n"); print(rest(held[-1])[-6:])""", *API)
    assert result.stdout == "b'RESET'\nb'hello\\n'\n", result.stderr
    assert ("blocked", "too many") in connections(net, "verdict", "reason")


def test_an_unreachable_host_is_told_from_a_blocked_one(net):
    result = net.sh(f"{STATUS} http://api.test/", *API)
    assert result.stdout == "502 " and "could not reach api.test:80" in only_line(result)
    assert connections(net, "verdict", "reason") == [("allowed", "unreachable")]


@pytest.mark.parametrize("helper", ["cordon-egress", "cordon-dial"])
def test_with_a_dead_helper_the_job_has_no_network(net, helper):
    site, get = web(net), f"{CURL} -o /dev/null http://api.test/"
    with running(net, f"{get} && echo ready; read go; {get}; echo $?", *API) as process:
        os.kill(helper_of(process, helper), signal.SIGKILL)
        result = finish(process)
    assert len(site.requests) == 1 and result.stdout != "28\n"
    assert said(result) and ("api.test", "allowed") in connections(net, "host", "verdict")


def test_the_record_and_stderr_are_capped(net):
    serve(net, lambda connection: connection.recv(9), 7000)
    result = net.python(RAW + """
for i in range(1300):
    s = connect(7000); s.send(b"x\\n"); rest(s); s.close()
for i in range(600):
    try:
        socket.gethostbyname(f"n{i}.test")
    except OSError:
        pass
""", "--allow-host", "api.test:7000")
    entries = connections(net, "verdict", "count")
    allowed = [count for verdict, count in entries if verdict == "allowed"]
    assert (len(allowed), sum(allowed), len(entries)) == (1000, 1300, 1400)
    assert len(said(result)) <= 10
