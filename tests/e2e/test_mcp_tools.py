"""What the tools of `cordon mcp` do, and that no argument passes the operator's ceiling."""
import base64
import hashlib
import json
import os
import random
import re
import signal

import pytest

from harness import SLOWNESS, wait_for
from mcp_client import serving
from scene import Sleeper, fake_token, files_in, leases
from servers import web

PROGRAMS = [
    ("python", "import helper; print(helper.N * int(input()))"),
    ("node", "console.log(6 * require('fs').readFileSync(0, 'utf8'))"),
    ("node", "import fs from 'fs'\nconsole.log(6 * fs.readFileSync(0, 'utf8'))"),
    ("node", "const n = await Promise.resolve(42)\nconsole.log(n)"),
    ("node", "try {\n  console.log(await 42)\n} finally {}"),
    ("node", "require('fs') // nothing to await\n;`\nimport os\n`; console.log(42)"),
    ("shell", "read n; a=(6); echo $((a[0] * n))"),
    ("c", '#include <math.h>\n#include <stdio.h>\n'
          'int main(void) { double n; scanf("%lf", &n); printf("%g\\n", n * sqrt(n + 29)); }'),
]


def left_nothing(cordon):
    return not (leases(cordon) or [*cordon.state.glob("trays/*"), *cordon.state.glob("releases/*")])


@pytest.mark.needs("node")
def test_run_code_runs_each_language_and_says_how_it_failed(caller):
    with serving(caller) as client:
        for language, code in PROGRAMS:
            result = client.ok("run_code", language=language, code=code, stdin="7",
                               files={"helper.py": "N = 6"}, timeout_seconds=None)
            assert (result.facts["stdout"], result.facts["files"]) == ("42\n", []), language
        assert "run_code.c:1:" in client.refusal("run_code", language="c", code="int main( {")
        crash = '#include <stdio.h>\nint main(void) { puts("so far"); return *(volatile int *)0; }'
        said = client.refusal("run_code", language="c", code=crash)
        assert "exit status 139, by SIGSEGV" in said and "stdout:\nso far\n" in said
        result = client.call("run_code", language="shell", code="echo a; echo b >&2; exit 123")
        assert result["isError"] and result.text == "exit status 123\nstdout:\na\n\nstderr:\nb\n"
    assert caller.record()["id"] == result.facts["job"] and left_nothing(caller)


def test_a_plot_comes_back_as_an_image_and_other_files_by_what_they_are(caller):
    code = ("import matplotlib.pyplot as plt\n"
            "plt.plot([1, 4, 9]); plt.savefig('z.jpg'); plt.show()\n"
            "open('a.csv', 'w').write('x\\r\\n1\\r\\n'); open('b.bin', 'w').write('\\0')\n"
            "open('c.png', 'w').write('no image')\n"
            "open('d.html', 'w').write('<script>go()</script>')\n"
            "[open(f'e{n}', 'w').close() for n in range(60)]")
    with serving(caller) as client:
        result = client.ok("run_code", language="python", code=code)
    png, jpeg = result.blocks("image")
    assert (png["mimeType"], jpeg["mimeType"]) == ("image/png", "image/jpeg")
    assert base64.b64decode(png["data"]).endswith(b"IEND\xaeB`\x82")
    assert "file a.csv:\nx\r\n1\r\n" in result.text and "b.bin (1 bytes): attached" in result.text
    assert "held d.html (active" in result.text and "go()" not in json.dumps(result)
    assert "and 24 more" in result.text and "ask the operator" in result.text
    assert left_nothing(caller)


def test_output_is_masked_and_then_cut_in_the_middle(caller):
    head, tail = fake_token()[:20], fake_token()[20:]
    code = (f"print('first', 'é' * 4985, '{head}' + '{tail}', 'é' * 3_000_000)\n"
            f"print('{head}\\x1b[0m{tail}', '\\x1b]0;title\\a' 'last')")
    with serving(caller) as client:
        result = client.ok("run_code", language="python", code=code)
    text = result.facts["stdout"]
    assert text.startswith("first é") and text.endswith("[masked: GitHub token] last\n")
    assert "[cordon cut " in text and len(text.encode()) < 20_100 and "\ufffd" not in text
    assert head[:10] not in json.dumps(result)
    assert (result.facts["stdout_cut"], result.facts["stderr_cut"]) == (True, False)


def attached(result):
    return {block["resource"]["uri"].split("/")[-1]: base64.b64decode(block["resource"]["blob"])
            for block in result.blocks("resource")}


def test_a_file_comes_back_or_waits(caller):
    code = ("import openpyxl; book = openpyxl.Workbook(); book.active['A1'] = 42\n"
            "book.save('book.xlsx'); open('long.txt', 'w').write('a line\\n' * 9000)\n"
            "open('huge.bin', 'wb').write(bytes(4 << 20))")
    with serving(caller) as client:
        result = client.ok("run_code", language="python", code=code)
    assert {file["path"]: file["verdict"] for file in result.facts["files"]} == {
        "book.xlsx": "released", "huge.bin": "waiting", "long.txt": "released"}
    assert {name: hashlib.sha256(data).hexdigest() for name, data in attached(result).items()} == {
        file["path"]: file["sha256"] for file in result.facts["files"] if file["size"] < 1 << 20}
    advice = re.search("cordon (release .*) DIR", result.text)[1]
    assert caller(*advice.split(), "out").returncode == 0
    assert [(path.name, path.stat().st_size) for path in (caller.folder / "out").iterdir()] == [
        ("huge.bin", 4 << 20)]


def test_a_file_that_is_shown_altered_waits_as_it_was(caller):
    with serving(caller) as client:
        result = client.ok("run_code", language="shell", code=r"printf 'a\033[1mb' > log")
    assert [(file["text"], file["exact"]) for file in result.facts["files"]] == [("ab", False)]
    assert caller(*re.search("cordon (release .*) DIR", result.text)[1].split(), "out").returncode \
        == 0 and (caller.folder / "out/log").read_text() == "a\033[1mb"


def test_a_long_file_is_read_exactly_in_pages(caller):
    chart = base64.b64encode(random.Random(1).randbytes(44900)).decode()
    page = f'<p><img src="data:image/png;base64,{chart}"><p>{"€" * 1500}'.encode()
    with serving(caller) as client:
        box = client.sandbox()
        for path, data in ("page.html", page), ("data.bin", bytes(range(251)) * 13000):
            client.ok("file_write", **box, path=path, encoding="base64",
                      content=base64.b64encode(data).decode())
            first = client.ok("file_read", **box, path=path)
            last = client.ok("file_read", **box, path=path, offset=first.facts["next_offset"])
            assert b"".join(attached(each).get(path) or each.facts["text"].encode()
                            for each in (first, last)) == data
            assert first.facts["cut"] and first.facts["exact"] and last.facts["next_offset"] is None
            assert f"call again with offset {first.facts['next_offset']}" in first.text
        for offset in len(page) - 1, len(page) + 1, -1, 0.5:
            assert "offset" in client.refusal("file_read", **box, path="page.html", offset=offset)
        assert "not base64" in client.refusal("file_write", **box, path="a", encoding="base64",
                                              content="QUJDR")


def test_writing_a_file_again_follows_its_link_and_keeps_its_mode(caller):
    with serving(caller) as client:
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command="echo old > a; chmod 700 a; ln -s a b; mkdir c")
        client.ok("sandbox_exec", **box, command="ln -s c/later d")
        client.ok("file_write", **box, path="d", content="made\n")
        client.ok("file_write", **box, path="b", content="new\n")
        seen = client.ok("sandbox_exec", **box, command="cat c/later a; stat -c %a a; readlink b")
        assert seen.facts["stdout"] == "made\nnew\n700\na\n"
        assert "Is a directory" in client.refusal("file_write", **box, path="c", content="")


@pytest.mark.everywhere
def test_written_files_reach_the_project(cordon):
    cordon.write("main.py", "old")
    with serving(cordon, "--project=.") as client:
        box = client.sandbox()
        for path in "main.py", "lib/new.py", str(cordon.folder / "named.py"):
            client.ok("file_write", **box, path=path, content="new")
        client.ok("sandbox_destroy", **box)
    assert {name: (cordon.folder / name).read_text() for name in files_in(cordon.folder)} \
        == dict.fromkeys(["main.py", "lib/new.py", "named.py"], "new")


def test_a_project_gets_more_than_a_result_could_carry_and_a_wait_is_an_error(caller):
    with serving(caller, "--project=.") as client:
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command="truncate -s 70M big")
        assert "past what one call" in client.refusal("file_read", **box, path="big")
        client.ok("sandbox_destroy", **box)
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command="echo true > .envrc")
        assert "changes were not applied" in client.refusal("sandbox_destroy", **box)
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command="echo > late")
        caller("kill", box["sandbox_id"])
        assert "changes were not applied" in client.refusal("sandbox_destroy", **box)
    assert files_in(caller.folder) == ["big"]


@pytest.mark.parametrize("flag", ["--project=.", "--in=."])
def test_with_review_a_sandboxs_work_waits_and_run_codes_comes_back(caller, flag):
    with serving(caller, flag, "--review") as client:
        files = client.ok("run_code", language="shell", code="echo 1 > r").facts["files"]
        assert [(file["path"], file["text"]) for file in files] == [("r", "1\n")]
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command="echo x > f")
        client.ok("sandbox_destroy", **box)
    assert files_in(caller.folder) == []
    assert caller("apply").returncode == 0 and files_in(caller.folder) == ["f"]


def test_a_spreadsheet_goes_into_run_code(caller):
    write = "import openpyxl; b = openpyxl.Workbook(); b.active['A1'] = 42; b.save('b.xlsx')"
    read = "import openpyxl; print(openpyxl.load_workbook('in/b.xlsx').active['A1'].value)"
    with serving(caller) as client:
        [book] = client.ok("run_code", language="python", code=write).blocks("resource")
        result = client.ok("run_code", language="python", code=read,
                           files_base64={"in/b.xlsx": book["resource"]["blob"]})
        assert (result.facts["stdout"], result.facts["files"]) == ("42\n", [])
        assert "not base64" in client.refusal("run_code", language="shell", code="",
                                              files_base64={"a": "QUJDR"})


@pytest.mark.parametrize("size", [4_000_000, 40_000_000])
def test_a_large_file_goes_in_and_comes_out_exactly(caller, size):
    data, piece = b"\0" + random.Random(1).randbytes(size - 1), min(size // 2, 10_000_000)
    with serving(caller) as client:
        file = {**client.sandbox(), "path": "a b/data.bin"}
        assert "no such file" in client.refusal("file_write", **file, content="x", offset=1)
        for at in range(0, size, piece):
            wrote = client.ok("file_write", **file, offset=at, encoding="base64",
                              content=base64.b64encode(data[at:at + piece]).decode())
            assert wrote.facts["size"] == at + piece
        assert f"has {size} bytes" in client.refusal("file_write", **file, content="x", offset=at)
        pages, offset = [], 0
        while offset is not None:
            page = client.ok("file_read", **file, offset=offset)
            pages.append(attached(page)["data.bin"])
            offset = page.facts["next_offset"]
    digests = {hashlib.sha256(each).hexdigest() for each in (data, b"".join(pages))}
    assert digests == {page.facts["sha256"]}


@pytest.mark.needs("ipython", "node")
def test_cells_keep_variables_and_return_values_images_and_errors(caller):
    with serving(caller) as client:
        def cell(code, **more):
            return client.call("sandbox_run_code", **box, code=code, **more)

        box = client.sandbox()
        assert cell("n = 42").text == "the cell ran; nothing was printed"
        assert cell("[1e20]", language="node").facts["results"][0]["json"] == [1e20]
        assert cell("printf '\\342'; sleep 0.05; printf '\\202\\254'",
                    language="shell").facts["stdout"] == "€"
        result = cell("import pandas; print('a'); table = pandas.DataFrame({'x': [n]})\n"
                      "table.plot.bar(); table")
        table, figure = result.facts["results"]
        assert result.text.startswith("the cell ran\nstdout:\na\n\nresult:\n    x\n0  42\n")
        assert table["data"] == {"x": [42]} and "<table" in table["html"]
        assert (figure["image"], figure["chart"]["type"]) == ("png", "bar")
        assert [block["mimeType"] for block in result.blocks("image")] == ["image/png"]
        result = cell("n / 0")
        assert result["isError"] and result.facts["error"]["name"] == "ZeroDivisionError"
        assert "n / 0" in result.text and result.facts["execution_count"] == 3
        result = cell(f"t = '{fake_token()[:9]}' + '{fake_token()[9:]}'; print(t)\n"
                      "from IPython.display import HTML, Image\n"
                      "display({'k': t}, HTML(t + 'é ' * 50000), Image(b'text', format='png'),"
                      " *range(50))\nraise KeyError(t)")
        assert fake_token() not in json.dumps(result) and len(json.dumps(result)) < 150_000
        assert [each["cut"] for each in result.facts["results"][:3]] == [True, True, False]
        assert "left out 13 more results" in result.text and "left out 1 image" in result.text
        forged = cell("get_ipython().display_pub.publish.__closure__[0].cell_contents({'type': 1})")
        assert forged["isError"] and "could not be read" in forged.text


@pytest.mark.needs("ipython")
def test_a_cell_that_times_out_or_is_cancelled_keeps_the_variables(caller):
    with serving(caller) as client:
        box = client.sandbox()
        client.ok("sandbox_run_code", **box, code="n = 42")
        assert "raise it with timeout_seconds" in client.refusal(
            "sandbox_run_code", **box, code="while True: pass", timeout_seconds=0.3)
        call = client.begin("sandbox_run_code", **box, code="open('up', 'w')\nwhile True: pass")
        wait_for(lambda: "up" in client.ok("file_list", **box).facts["text"])
        client.cancel(call)
        assert client.ok("sandbox_run_code", **box, code="n").text == "the cell ran\nresult:\n42"


def test_what_python_printed_before_a_timeout_is_kept(caller):
    command = "python3 -c 'import time; print(\"so far\"); time.sleep(50)'"
    with serving(caller) as client:
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command="python3 -c 'import time'")
        result = client.call("sandbox_exec", **box, command=command, timeout_seconds=SLOWNESS * 2)
    assert (result.facts["exit_status"], result.facts["stdout"]) == (124, "so far\n")


def test_a_sandbox_with_no_record_is_not_proved_gone(caller):
    with serving(caller) as client:
        box = client.sandbox()
        client.ok("sandbox_destroy", **box)
        (record,) = caller.state.glob(f"records/{box['sandbox_id']}*")
        record.unlink()
        words = client.process.communicate()[1].decode()
    assert client.process.returncode == 125 and "whether it is gone is unknown" in words


def test_a_sandbox_that_never_started_needs_no_record(caller):
    given = caller.write("given.txt")
    with serving(caller, "--in", "given.txt") as client:
        client.ok("run_code", language="shell", code=":")
        given.unlink()
        assert "given.txt" in client.refusal("sandbox_create")
    assert client.process.returncode == 0 and len(caller.records()) == 1


def test_what_is_blocked_is_named_with_who_can_grant_it(net):
    web(net)
    with serving(net, "--allow-host", "api.test") as client:
        code = "curl -s http://api.test/ https://other.test"
        result = client.call("run_code", language="shell", code=code)
        again = client.call("sandbox_exec", **client.sandbox(), command=code)
    for each in result, again:
        assert each.facts["stdout"] == "hello\n"
        assert [blocked["host"] for blocked in each.facts["blocked"]] == ["other.test"]
        assert "--allow-host other.test" in each.text and "ask the operator" in each.text


def test_no_argument_passes_the_ceiling_or_names_a_host_path(caller):
    canary = caller.write("canary.txt", "canary")
    profile = caller.write("p.yaml", "version: 1\nname: p\nlimits: {timeout: 50s}\n")
    other = caller("session", "start").stdout.strip()
    try:
        with serving(caller, "--profile", "p.yaml", "--concurrency", "2") as client:
            box, shell = client.sandbox(), {"language": "shell", "code": "sleep 50"}
            for wider in "allow_host", "mounts", "profile", "env", "memory":
                assert f'no argument "{wider}"' in client.refusal("run_code", **shell,
                                                                  **{wider: "x"})
                assert "takes none" in client.refusal("sandbox_create", **{wider: "x"})
            assert "at most 50;" in client.refusal("run_code", **shell, timeout_seconds=51)
            assert "at most 50;" in client.refusal("sandbox_exec", **box, command=":",
                                                   timeout_seconds=1e300)
            assert "timeout_seconds, up to 50" in client.refusal("run_code", **shell,
                                                                 timeout_seconds=0.05)
            for path in str(canary), f"../..{canary}", "a/../../b":
                assert "/workspace" in client.refusal("run_code", **shell, files={path: "changed"})
                assert "/workspace" in client.refusal("file_write", **box, path=path,
                                                      content="changed")
                for tool in "file_read", "file_list":
                    assert "outside" in client.refusal(tool, **box, path=path)
            client.ok("sandbox_exec", **box,
                      command=f"ln -s {canary} link; ln -s {caller.folder} up")
            assert "held link" in client.refusal("file_read", **box, path="link")
            assert "no link is followed" in client.refusal("file_read", **box, path="up/canary.txt")
            assert "No such file" in client.refusal("file_list", **box, path="up")
            assert "no sandbox" in client.refusal("sandbox_exec", sandbox_id=other, command=":")
            second = client.sandbox()
            assert "sandbox_destroy" in client.refusal("run_code", **shell)
            assert "sandbox_destroy" in client.refusal("sandbox_create")
            client.ok("sandbox_destroy", **second)
            profile.write_text("version: 1\nname: p\nlimits: {timeout: 1h}\n")
            assert "profile has changed" in client.refusal("run_code", **shell, timeout_seconds=51)
        assert canary.read_text() == "canary" and caller("session", "exec", other,
                                                         "true").returncode == 0
    finally:
        caller("kill", "--all")


@pytest.mark.parametrize("arguments, words", [
    ({"language": "ruby", "code": ""}, "one of: python, node, shell, c"),
    ({"language": "c"}, "needs the argument code"),
    ({"language": "c", "code": 1}, "must be a string"),
    ({"language": "c", "code": "\0"}, "NUL"), ({"language": "c", "code": "", "files": []},
                                               "an object"),
    ({"language": "c", "code": "", "files": {"./run_code.c": ""}}, "have run_code.c; use another"),
    ({"language": "c", "code": "", "timeout_seconds": 10**20}, "at most 300;"),
    ({"language": "c", "code": "", "timeout_seconds": "5"}, "a number above 0")])
def test_a_wrong_argument_is_a_result_that_a_model_can_act_on(caller, arguments, words):
    with serving(caller) as client:
        assert words in client.refusal("run_code", **arguments)


@pytest.mark.everywhere
def test_a_sandbox_keeps_files_which_leave_through_the_gate(cordon):
    cordon.write("given.txt", "given")
    data = os.urandom(1000) + b"\0"
    with serving(cordon, "--in", "given.txt") as client:
        box = client.sandbox()
        client.ok("file_write", **box, path="a/b c.bin", encoding="base64",
                  content=base64.b64encode(data).decode())
        client.ok("file_write", **box, path="/workspace/key", content=fake_token())
        result = client.ok("sandbox_exec", **box, command="cat ../given.txt - > c; cat ../key",
                           stdin="é\r\n", workdir="a")
        assert result.facts["stdout"] == "[masked: GitHub token]"
        assert client.ok("file_list", **box, path="a").text == "b c.bin\t1001 bytes\nc\t9 bytes\n"
        assert client.ok("file_read", **box, path="a/c").text == "givené\r\n"
        blob, = client.ok("file_read", **box, path="a/b c.bin").blocks("resource")
        assert base64.b64decode(blob["resource"]["blob"]) == data
        assert "held key (secret" in client.refusal("file_read", **box, path="key")
        assert "use file_list" in client.refusal("file_read", **box, path="a")
        assert "timeout" in client.refusal("sandbox_exec", **box, command="sleep 50",
                                           timeout_seconds=0.1)
        assert client.ok("sandbox_destroy", **box).facts["cleanup"] == "pass"
        assert "has ended" in client.refusal("file_list", **box)
    assert left_nothing(cordon)


def test_a_model_is_told_where_it_starts_and_can_start_elsewhere(caller):
    caller.write("given.txt", "given")
    with serving(caller, "--in", "given.txt:sub/given.txt", "--workdir", "sub", "--keep", "*.csv",
                 revision="2025-11-25") as client:
        assert "start in /workspace/sub." in client.greeting["instructions"]
        assert "come back: *.csv." in client.greeting["instructions"]
        box = client.sandbox()
        assert "give workdir" in client.refusal("sandbox_exec", **box, command=":", workdir="no")
        for workdir, folder in (None, "/workspace/sub"), (".", "/workspace"):
            result = client.ok("sandbox_exec", **box, command="pwd", workdir=workdir)
            assert result.facts["stdout"] == f"{folder}\n"
            flags = ["--workdir", workdir] if workdir else []
            assert caller("session", "exec", box["sandbox_id"], *flags, "--",
                          "pwd").stdout == f"{folder}\n"


def test_a_log_in_colour_comes_back_as_text(caller):
    code = r"printf 'a \033[31mred\033[0m word\n' > log"
    with serving(caller) as client:
        assert "file log:\na red word\n" in client.ok("run_code", language="shell", code=code).text
        box = client.sandbox()
        client.ok("sandbox_exec", **box, command=code)
        facts = client.ok("file_read", **box, path="log").facts
        assert (facts["text"], facts["exact"], facts["cut"]) == ("a red word\n", False, False)
        assert attached(client.ok("file_read", **box, path="log", encoding="base64")) == {
            "log": b"a \033[31mred\033[0m word\n"}


def test_advice_for_the_operator_is_not_given_to_the_model(caller):
    caller.write("given.txt", "given")
    removal = {"language": "shell", "code": "rm given.txt"}
    with serving(caller, "--in", "given.txt") as client:
        assert client.ok("run_code", **removal).text.endswith("not applied to the operator's files")
        assert "use another name" in client.refusal("run_code", **removal, files={"given.txt": ""})
        assert caller("pause").returncode == 0
        assert "only the operator may lift that" in client.refusal("run_code", **removal)


def test_calls_run_at_once_and_one_that_is_cancelled_ends_with_no_reply(caller):
    first, second = Sleeper(), Sleeper()
    with serving(caller) as client:
        box = client.sandbox()
        calls = [client.begin("run_code", language="shell", code=f"{first} & wait"),
                 client.begin("sandbox_exec", **box, command=f"trap '' TERM; {second} & wait")]
        wait_for(lambda: first.pids() and second.pids())
        many = {client.begin("run_code", language="shell", code=f"echo {n}"): f"{n}\n"
                for n in range(35)}
        replies = [client.read() for _ in many]
        assert {each["id"]: each["result"]["structuredContent"]["stdout"]
                for each in replies} == many
        client.cancel(calls[0])
        wait_for(lambda: not first.pids())
        assert second.pids()
        client.cancel(calls[1])
        wait_for(lambda: not second.pids())
        client.ok("sandbox_exec", **box, command=":")
        assert client.close() == []


def test_a_long_call_reports_progress_if_asked(caller):
    with serving(caller) as client:
        client.send("tools/call", name="run_code",
                    arguments={"language": "shell", "code": "sleep 50"},
                    _meta={"progressToken": "mine"})
        assert client.read()["params"]["progressToken"] == "mine"


@pytest.mark.parametrize("ending", ["stdin", "stdout", signal.SIGTERM, signal.SIGKILL])
def test_the_servers_end_destroys_every_sandbox_and_its_files_wait(cordon, ending):
    sleepers = [Sleeper() for _ in range(3)]
    with serving(cordon) as client:
        client.ok("sandbox_exec", **client.sandbox(), command=f"touch a; setsid {sleepers[0]} &")
        client.begin("sandbox_exec", **client.sandbox(), command=str(sleepers[1]))
        client.begin("run_code", language="shell", code=str(sleepers[2]))
        wait_for(lambda: all(each.pids() for each in sleepers))
        if ending == "stdin":
            client.begin("sandbox_create")
            client.close()
        elif ending == "stdout":
            client.process.stdout.close()
            client.send("tools/list")
        else:
            client.process.send_signal(ending)
        client.process.wait(30)
    if ending == signal.SIGKILL:
        wait_for(lambda: left_nothing(cordon))
    assert left_nothing(cordon) and not any(each.pids() for each in sleepers)
    assert {record["cleanup"]["verdict"] for record in cordon.records()} == {"pass"}
    kept, = cordon.state.glob("quarantine/*.json")
    assert cordon("release", "--job", kept.stem, "out").returncode == 0
    assert os.listdir(cordon.folder / "out") == ["a"]


def test_assess_refuses_a_secret_without_repeating_it(caller):
    with serving(caller) as client:
        result = client.ok("assess", version=1, note=fake_token())
        assert result.facts["decision"] == "refuse" and fake_token() not in json.dumps(result)
        assert "target" in client.refusal("assess", version=1)


def test_gc_removes_the_files_of_a_call_that_died(caller):
    assert caller("gc").returncode == 0
    (caller.state / "trays/left").mkdir(parents=True)
    assert caller("gc").returncode == 0 and left_nothing(caller)
