"""A client of `cordon mcp` that shows every message as it is."""
import contextlib
import itertools
import json
import select

from scene import started

MODERN = "2026-07-28"
META = "io.modelcontextprotocol/"


class Result(dict):
    """A tool's result."""

    @property
    def text(self):
        return "\n".join(block["text"] for block in self["content"] if block["type"] == "text")

    @property
    def facts(self):
        return self["structuredContent"]

    def blocks(self, kind):
        return [block for block in self["content"] if block["type"] == kind]


class Client:
    def __init__(self, process, revision):
        self.process, self.revision = process, revision
        self.ids, self.unread = itertools.count(1), b""

    def write(self, data):
        self.process.stdin.write(data if isinstance(data,
                                                    bytes) else json.dumps(data).encode() + b"\n")
        self.process.stdin.flush()

    def read(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 200)[0], "no message came"
            more = self.process.stdout.read1()
            assert more, self.process.stderr.read()
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line)

    def send(self, method, **params):
        if self.revision == MODERN:
            params["_meta"] = {META + "protocolVersion": MODERN, META + "clientCapabilities": {},
                               **params.get("_meta", {})}
        id = next(self.ids)
        self.write({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return id

    def ask(self, method, **params):
        id = self.send(method, **params)
        reply = self.read()
        assert reply["id"] == id, reply
        return reply

    def begin(self, tool, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def cancel(self, id):
        self.write({"jsonrpc": "2.0", "method": "notifications/cancelled",
                    "params": {"requestId": id}})

    def call(self, tool, **arguments):
        return Result(self.ask("tools/call", name=tool, arguments=arguments)["result"])

    def ok(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result["isError"], result.text
        return result

    def refusal(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"], result.text
        return result.text

    def sandbox(self):
        """The argument that names a new one."""
        return {"sandbox_id": self.ok("sandbox_create").facts["sandbox_id"]}

    def close(self):
        """Returns the messages that were left."""
        rest, errors = self.process.communicate(timeout=200)
        assert (self.process.returncode, errors) == (0, b"")
        return [json.loads(line) for line in (self.unread + rest).splitlines()]


@contextlib.contextmanager
def serving(cordon, *flags, revision=MODERN):
    """With a revision of None, nothing has been said yet."""
    with started(cordon, "mcp", *flags, text=False) as process:
        client = Client(process, revision)
        if revision not in (None, MODERN):
            client.greeting = client.ask("initialize", protocolVersion=revision, capabilities={},
                                         clientInfo={"name": "test", "version": "1"})["result"]
            client.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield client
        if process.poll() is None:
            client.close()
