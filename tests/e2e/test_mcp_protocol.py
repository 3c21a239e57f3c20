"""`cordon mcp` speaks each revision, to the official clients too."""
import json
import re

import pytest

from harness import ROOT, Validator
from mcp_client import META, MODERN, serving
from scene import fake_token, leases, only_line

HANDSHAKES = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
TOOLS = ["run_code", "sandbox_create", "sandbox_exec", "sandbox_run_code", "sandbox_destroy",
         "file_write", "file_read", "file_list", "assess"]


@pytest.mark.needs("node", "mcp-clients")
@pytest.mark.parametrize("client, revision", [("sdk", "2025-11-25"), ("legacy", "2025-11-25"),
                                              ("auto", MODERN), ("pinned", MODERN)])
def test_the_official_clients_use_every_tool_with_the_readmes_configuration(caller, client,
                                                                            revision):
    line = re.search(r'^\{"mcpServers".*', (ROOT / "README.md").read_text(), re.M)[0]
    request = ROOT / "examples/assess/stop.json"
    result = caller.bare("node", ROOT / "tests/official_client.cjs", client, line, request,
                         env={"NODE_PATH": str(ROOT / "build/mcp-clients/node_modules"),
                              "PATH": f"{caller.program.rpartition('/')[0]}:{caller.env['PATH']}"})
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    assert seen == {"revision": revision, "tools": TOOLS, "stdout": "42\n", "read": "AB",
                    "listed": "a\t2 bytes\nb\t2 bytes\n", "image": "image/gif", "cancelled": True,
                    "decision": "stop", "cleanup": "pass", "errors": [], "cell": "42"}
    assert not leases(caller)


@pytest.mark.parametrize("revision", HANDSHAKES)
def test_a_handshake_agrees_on_the_clients_revision(caller, revision):
    with serving(caller, revision=revision) as client:
        assert client.greeting["protocolVersion"] == revision
        assert client.greeting["capabilities"] == {"tools": {}}
        assert client.ask("ping")["result"] == {}
        assert list(client.ask("tools/list")["result"]) == ["tools"]
        result = client.ok("run_code", language="shell", code="echo hi")
        assert result.text == "exit status 0\nstdout:\nhi\n" and "resultType" not in result
        assert ("structuredContent" in result) == (revision >= "2025-06-18")
        client.write([{"jsonrpc": "2.0", "id": "a", "method": "tools/call",
                       "params": {"name": "run_code",
                                  "arguments": {"language": "shell", "code": ""}}},
                      {"jsonrpc": "2.0", "method": "notifications/unheard-of"},
                      {"jsonrpc": "2.0", "id": "b", "method": "ping"}])
        reply = client.read()
        if revision < "2025-06-18":
            assert sorted(each["id"] for each in reply if "result" in each) == ["a", "b"]
        else:
            assert reply["error"]["code"] == -32600 and ("id" in reply) == (revision < "2025-11-25")


@pytest.mark.parametrize("wanted", ["1999-01-01", MODERN])
def test_a_handshake_for_another_revision_is_offered_the_last_that_has_one(caller, wanted):
    with serving(caller, revision=None) as client:
        assert client.ask("tools/list")["error"]["code"] == -32602
        reply = client.ask("initialize", protocolVersion=wanted)
        assert reply["result"]["protocolVersion"] == "2025-11-25"


def test_without_a_handshake_each_request_names_its_revision(caller):
    with serving(caller, "--allow-host", "granted.test:443", "--memory", "300M") as client:
        found = client.ask("server/discover")["result"]
        assert found["supportedVersions"] == [MODERN, *reversed(HANDSHAKES)]
        assert "granted.test:443" in found["instructions"]
        assert "memory 300M" in found["instructions"]
        listed = client.ask("tools/list")["result"]
        for result in found, listed:
            assert (result["resultType"], result["cacheScope"]) == ("complete", "private")
            assert result["_meta"][META + "serverInfo"]["name"] == "cordon" and result["ttlMs"] == 0
        assert [tool["name"] for tool in listed["tools"]] == TOOLS
        for tool in listed["tools"]:
            Validator.check_schema(tool["inputSchema"])
            assert tool["inputSchema"]["type"] == "object"
        error = client.ask("tools/list", _meta={META + "protocolVersion": "2099-01-01"})["error"]
        assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
        assert MODERN in error["data"]["supported"]
        lacking = client.ask("tools/list", _meta={META + "clientCapabilities": None})
        assert lacking["error"]["code"] == -32602
        assert client.ask("ping")["error"]["code"] == -32601
        id = client.send("subscriptions/listen", notifications={"toolsListChanged": True})
        assert client.read()["params"] == {"_meta": {META + "subscriptionId": id},
                                           "notifications": {}}
        assert client.read()["result"]["_meta"][META + "subscriptionId"] == id


def test_a_bad_message_gets_its_error_and_the_server_goes_on(caller):
    call = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":%s}'
    with serving(caller, revision="2025-06-18") as client:
        for line, code, id in [
            (f"{{{fake_token()}", -32700, None), ("\udcff", -32700, None), ("\0", -32700, None),
            ("[" * 100_000, -32700, None), ("x" * (17 << 20), -32700, None),
            ('{"id":1,"id":2}', -32700, None), ("[]", -32600, None), ("3", -32600, None),
            ('{"id":7,"method":"ping"}', -32600, 7), ('{"jsonrpc":"2.0","id":7}', -32600, 7),
            ('{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
            ('{"jsonrpc":"2.0","id":7,"method":"ping\\u0000"}', -32600, 7),
            ('{"jsonrpc":"2.0","id":"7","method":"resources/list"}', -32601, "7"),
            (call % "[]", -32602, 7), (call % f'{{"name":"{fake_token()}"}}', -32602, 7),
            (call % '{"name":"run_code","arguments":[]}', -32602, 7),
        ]:
            client.write(line.encode(errors="surrogateescape") + b"\n")
            reply = client.read()
            assert (reply["error"]["code"], reply["id"]) == (code, id), line[:80]
            assert fake_token() not in json.dumps(reply)
        client.write(b'\r\n\n{"jsonrpc":"2.0","id":9,"result":{}}\n'
                     b'\xef\xbb\xbf{"jsonrpc":"2.0","id":8,"method":"ping"}\r\n')
        assert client.read() == {"jsonrpc": "2.0", "id": 8, "result": {}}
        cut = client.ok("run_code", language="shell", code="cat", stdin="\U0001f600\ud83d \\ud83d")
        assert cut.facts["stdout"] == "\U0001f600\ufffd \\ud83d"
        client.write(b'{"jsonrpc":"2.0","id":"last","method":"ping"}')
        assert [reply["id"] for reply in client.close()] == ["last"]


def test_a_profile_that_is_refused_starts_no_server(caller):
    result = caller("mcp", "--profile", "./missing.yaml")
    assert (result.returncode, result.stdout) == (125, "") and "missing.yaml" in only_line(result)
