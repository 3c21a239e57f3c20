"""A context keeps its state between cells, whatever ends a cell, or else says that it has not."""
import base64
import contextlib
import json
import signal
import struct

import pytest

from scene import started

RUNNER = "/.cordon-session"
pytestmark = pytest.mark.needs("ipython", "node")


def frame(kind, text):
    return kind + struct.pack(">I", len(text.encode())) + text.encode()


class Cell:
    def __init__(self, data):
        self.stdout, self.stderr, self.results, self.error, kind = "", "", [], None, None
        while data:
            kind, size = struct.unpack(">cI", data[:5])
            text, data = data[5:5 + size].decode(), data[5 + size:]
            event = json.loads(text, parse_constant=pytest.fail) if kind == b"j" else {}
            self.stdout += text * (kind == b"o")
            self.stderr += text * (kind == b"e")
            self.results += [event] * (event.get("type") == "result")
            if "execution_count" in event:
                self.count = event["execution_count"]
            if kind == b"f":
                self.error = dict(zip(("name", "value"), text.split(":", 1)))
            if event.get("type") == "error":
                self.error = event
        assert kind == b"z"

    @property
    def value(self):
        assert not self.error, self.error
        [text] = [result["text"] for result in self.results if result["is_main_result"]]
        return text


class Context:
    def __init__(self, cordon, session, language, name="a", folder="", flags=()):
        self.cordon, self.session = cordon, session
        self.words = ("session", "exec", session, *flags, "--",
                      RUNNER, "code", name, language, folder)

    def __call__(self, code, **variables):
        order = b"".join(frame(b"n", name) + frame(b"v", text) for name, text in variables.items())
        result = self.cordon(*self.words, input=order + frame(b"c", code), text=False)
        assert result.returncode == 0, result.stderr
        return Cell(result.stdout)

    def sh(self, script):
        return self.cordon("session", "exec", self.session, "--", "sh", "-c", script).stdout

    def abandon(self, code):
        """Ends the cell's command once the cell has printed "going"."""
        with started(self.cordon, *self.words, text=False) as call:
            call.stdin.write(frame(b"c", code))
            call.stdin.close()
            seen = b""
            while b"going\n" not in seen:
                more = call.stdout.read1()
                assert more, seen
                seen += more
            call.send_signal(signal.SIGKILL)
            call.wait()


@contextlib.contextmanager
def context_of(cordon, language, *flags):
    result = cordon("session", "start", *flags)
    assert result.returncode == 0, result.stderr
    try:
        yield Context(cordon, result.stdout.strip(), language)
    finally:
        cordon("kill", "--all")


@pytest.mark.everywhere
def test_each_language_keeps_its_state_through_an_interrupt(caller):
    with context_of(caller, "python") as first:
        for language, start, spin, ask in [
            ("python", "n = 41", "print('going')\nwhile True: pass", "print(n + 1)"),
            ("javascript", "let n = 41", "console.log('going'); for (;;);", "console.log(n + 1)"),
            ("bash", "n=41", "echo going; while :; do :; done", "echo $((n + 1))"),
        ]:
            run = Context(caller, first.session, language, name=language)
            run(start)
            run.abandon(spin)
            cell = run(ask)
            assert (cell.stdout, cell.stderr, cell.error, cell.count) == ("42\n", "", None, 3)


def test_python_cells_run_as_in_a_notebook(cordon):
    with context_of(cordon, "python", "-e", "HOME=/workspace", "-e", "MODE=old") as run:
        run.sh("echo 'raise SystemExit' > traitlets.py; echo 'N = 6' > helper.py")
        assert run("").count == 1 and run("import helper; n = helper.N * 7; n").count == 1
        assert run("\n    import asyncio\n    await asyncio.sleep(0, str(n))").value == "42"
        cell = run("import ctypes, os\nprint('a')\n!echo {n}; echo b >&2\nos.system('echo c')\n"
                   "ctypes.CDLL(None).puts(b'd');")
        assert (cell.stdout, cell.stderr, cell.results) == ("a\n42\nc\nd\n", "b\n", [])
        error = run("def f(): 1 / 0\nf()").error
        assert (error["name"], error["value"]) == ("ZeroDivisionError", "division by zero")
        assert "1 / 0" in error["traceback"] and "\x1b" not in error["traceback"]
        for code, name in [("(", "SyntaxError"), ("%nothing", "UsageError"),
                           ("exit()", "SystemExit"), ("input()", "EOFError"),
                           ("\0", "InvalidCell")]:
            assert run(code).error["name"] == name
        both = "os.getenv('MODE'), os.getenv('NEW')"
        assert run(both, MODE="it's\n", NEW="").value == repr(("it's\n", ""))
        assert run(both).value == "('old', None)"
        odd = run("{1: float('nan'), '\\0': [2 ** 70, '\\ud800', b'a', {3}]}").results[0]["json"]
        assert odd == {"1": None, "\ufffd": [str(2 ** 70), "?", "YQ==", [3]]}
        assert run("ring = []; ring.append(ring); ring").value == "[[...]]"
        shown = run("from IPython.display import *\ndisplay(HTML('<b>'), Markdown('*'), Latex('x'),"
                    " SVG('<svg/>'), Javascript('f()'), JSON([1]))").results
        assert [set(each) - {"type", "is_main_result", "text"} for each in shown] == [
            {"html"}, {"markdown"}, {"latex"}, {"svg"}, {"javascript"}, {"json"}]
        assert "too large" in run("'x' * (16 << 20)").stderr
        assert run("import sys; {'pandas', 'matplotlib', 'PIL'} & {*sys.modules}").value == "set()"
        assert run.sh("ls -A") == "helper.py\ntraitlets.py\n"


def test_figures_tables_and_images_come_back_with_their_data(caller):
    def chart(code):
        cell = run(code)
        assert not cell.error, cell.error["traceback"]
        [figure] = [result for result in cell.results if "png" in result]
        assert base64.b64decode(figure["png"]).startswith(b"\x89PNG") and not cell.stderr
        return figure["chart"]

    with context_of(caller, "python", "-e", "HOME=/workspace") as run:
        line = chart("%matplotlib inline\nimport datetime, matplotlib.pyplot as plt\n"
                     "plt.plot([datetime.date(2020, 1, d) for d in (1, 2)], [1, 10])\n"
                     "plt.yscale('log'); plt.ylabel('Mass (kg)'); plt.title('T'); plt.show()")
        keys = "type", "title", "x_scale", "y_scale", "x_unit", "y_unit"
        assert [line[key] for key in keys] == ["line", "T", "datetime", "log", None, "kg"]
        assert line["elements"] == [{"label": "Line 0", "points": [
            ["2020-01-01T00:00:00+00:00", 1], ["2020-01-02T00:00:00+00:00", 10]]}]
        many = chart("figure, (a, b, c, d, e) = plt.subplots(1, 5); figure.suptitle('All')\n"
                     "a.barh(['x', 'y'], [3, 4], label='g'); b.pie([1, 3], labels=['p', 'q'])\n"
                     "c.boxplot([[1, 2, 3, 4, 50]]); d.scatter([1], [2], label='s'); figure")
        assert (many["type"], many["title"]) == ("superchart", "All")
        assert {each["type"]: each["elements"][-1:] for each in many["elements"]} == {
            "bar": [{"label": "y", "value": 4, "group": "g"}],
            "pie": [{"label": "q", "angle": 270, "radius": 1}],
            "box_and_whisker": [{"label": "1", "min": 1, "first_quartile": 2, "median": 3,
                                 "third_quartile": 4, "max": 4, "outliers": [50]}],
            "scatter": [{"label": "s", "points": [[1, 2]]}], "unknown": []}
        [table] = run("import pandas\ntable = pandas.DataFrame({'a': [1, None], "
                      "'t': pandas.to_datetime(['2020-01-01', None])}); table").results
        assert table["data"] == {"a": [1, None], "t": ["2020-01-01T00:00:00", None]}
        assert "<table" in table["html"]
        bars = chart("table.a.plot.bar()")["elements"]
        assert bars[0] == {"label": "0", "value": 1, "group": "a"}
        images = run("from PIL import Image; dot = Image.new('RGB', (1, 1))\n"
                     "dot.show(); dot.save('dot.png'); dot").results
        assert [each["is_main_result"] for each in images if "png" in each] == [False, False, True]
        assert run.sh("ls -A") == "dot.png\n"


def test_javascript_cells_run_as_in_a_notebook(caller):
    with context_of(caller, "javascript", "-e", "MODE=old") as run:
        run.sh("echo 'export default 6' > six.mjs; echo 'exports.n = 7' > seven.js")
        run("let a = 1\nconst [b, {c = 3}] = [2, {}]\nclass K {}\nfor (var i = 0; i < 4; i++);\n"
            "function f() { return g() }function g() { return 0 }")
        assert run("const a = 5; let b; function g() { return a }\n"
                   "[f(), b, c, i, new K, 1n]").results[0]["json"] == [5, None, 3, 4, {}, "1"]
        assert run("import six from './six.mjs'\nimport * as os from 'os'\n"
                   "import { sep as s } from 'node:path'\nconst crypto = require('./seven')\n"
                   "six * crypto.n + s + typeof os.cpus + (await import('path')).sep"
                   ).value == "42/function/"
        error = run("\nfunction bad() { null.x }\nawait bad()").error
        assert error["name"] == "TypeError" and "at bad (cell-4:2:" in error["traceback"]
        assert run("let (").error["name"] == "SyntaxError" and run("throw 3").error["value"] == "3"
        cell = run("Promise.reject(Error('lost')); setTimeout(() => { throw Error('late') })\n"
                   "await new Promise(done => setTimeout(done, 5)); six")
        assert cell.value == "6" and "lost" in cell.stderr and "late" in cell.stderr
        both = "`${process.env.MODE} ${process.env.NEW}`"
        assert (run(both, MODE="a=b", NEW="c").value, run(both).value) == ("a=b c", "old undefined")


def test_bash_cells_keep_variables_and_their_folder(caller):
    with context_of(caller, "bash", "-e", "MODE=old") as run:
        run("declare -A a=([k]=v); f() { echo f; }; cd /tmp; exec 3>&1 4>&1; break")
        assert run("echo ${a[k]} $(f) $PWD; printenv MODE", MODE="new").stdout == "v f /tmp\nnew\n"
        cell = run("printenv MODE; (exit 3)")
        assert (cell.stdout, cell.error) == ("old\n", {"name": "ExitStatus", "value": "3"})


GOING = "console.log('going'); "
STUCK = {
    "python": ("import asyncio, subprocess, time; n = 1; old = subprocess.Popen(['sleep', '50'])", [
        "print('going'); time.sleep(50); n = 0",
        "!echo going; sleep 51\nn = 0",
        "print('going'); await asyncio.sleep(50); n = 0",
        "print('going')\nwhile True: display('x' * 100000)",
    ], "await asyncio.sleep(0); print(n * len(asyncio.all_tasks()))"),
    "javascript": ("let n = 1, cp = require('child_process'); cp.spawn('sleep', ['50'])", [
        "await new Promise(done => setTimeout(done, 1)); " + GOING + "for (;;);",
        "await new Promise(done => { globalThis.wake = done; " + GOING + "}); n = 0",
        "for (;;) try { cp.execSync('echo going; sleep 51', {stdio: 'inherit'}) } catch {}",
        GOING + "for (;;) await 0",
        "await new Promise(() => setTimeout(() => { for (;;) " + GOING + "}))",
    ], "globalThis.wake?.(); await new Promise(setImmediate); console.log(n)"),
    "bash": ("n=1; sleep 50 &", [
        "sh -c 'echo going; exec sleep 51'; n=0",
        "f() { echo going; while :; do :; done; n=0; }; while :; do f; n=0; done",
        "for ((;;)); do (echo going; sleep 51) | cat; done",
        "echo going; for ((;;)); do for ((i = 0; ; i++)); do ((i++)); done; done; n=0",
        "echo going; while ((1)); do ((i++)); done; n=0",
    ], "echo $n"),
}


@pytest.mark.parametrize("language", STUCK)
def test_an_interrupt_ends_the_cell_and_spares_what_earlier_ones_started(caller, language):
    start, cells, ask = STUCK[language]
    with context_of(caller, language) as run:
        run(start)
        for code in cells:
            run.abandon(code)
            cell = run(ask)
            assert (cell.stdout, cell.stderr, cell.error) == ("1\n", "", None), code
        assert run.sh("pgrep -fx 'sleep 50' | wc -l") == "1\n"


def test_a_context_that_loses_its_state_says_so(caller):
    def is_told(why):
        cell = run("print('n' in dir()); n = 1")
        return cell.stdout == "False\n" and why in cell.stderr and not run("n").stderr

    with context_of(caller, "python") as run:
        cell = run("n = 1; print('last'); import os; os._exit(3)")
        assert (cell.stdout, cell.error["name"]) == ("last\n", "ContextRestarting")
        assert is_told("exited with status 3")
        run.abandon("import signal, time; signal.signal(2, signal.SIG_IGN)\n"
                    "print('going'); time.sleep(50)")
        assert is_told("did not stop")
        cell = run("import os, time; os.kill(os.getppid(), 9); time.sleep(50)")
        assert cell.error["name"] == "ContextRestarting"
        assert is_told("processes were killed")
        assert run.sh(f"{RUNNER} code-end a && {RUNNER} code-end a && pgrep -c python3") == "0\n"
        cell = run("n")
        assert (cell.error["name"], cell.stderr, cell.count) == ("NameError", "", 1)


def test_printing_between_cells_neither_waits_nor_is_kept(caller):
    with context_of(caller, "bash") as run:
        run("mkfifo go done; (cat go; head -c 20M /dev/zero; echo all > done) &")
        assert run.sh("echo > go; cat done") == "all\n" and run("echo next").stdout == "next\n"


def test_an_error_between_cells_is_shown_once_with_the_next(caller):
    with context_of(caller, "bash") as run:
        run("mkfifo go done; (cat go; seq 99999 >&2; echo it broke >&2; echo > done) &")
        run.sh("echo > go; cat done")
        told = run("true").stderr
        assert told.startswith("cordon: since the last cell") and told.endswith("\nit broke\n")
        assert len(told) < 4200 and run("true").stderr == ""


def test_a_context_that_cannot_start_names_the_remedy(caller):
    def why(name, language, **options):
        error = Context(caller, run.session, language, name, **options)("1").error
        assert error["name"] == "ContextNotStarted"
        return error["value"]

    with context_of(caller, "bash") as run:
        run.sh("mkdir hide; echo 'raise ImportError' > hide/IPython.py")
        assert "install python3-ipython" in why("b", "python", flags=["-e", "PYTHONPATH=hide"])
        assert "install nodejs" in why("c", "javascript", flags=["-e", "PATH=/nowhere"])
        assert "/workspace/none: No such file" in why("d", "bash", folder="none")
        again = Context(caller, run.session, "bash", "d", "hide")
        assert again("pwd").stdout == "/workspace/hide\n"
