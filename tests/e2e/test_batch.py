import base64
import json
import os
import pathlib
import random
import signal
import subprocess

import pytest

from batching import LINE, RECORD, RESULT, count_lines, results_in, sh, text_of
from harness import said, wait_for
from scene import at_terminal, fake_token

RESUMABLE = ("batch", "jobs.jsonl", "--results", "results.jsonl")


def batch(cordon, jobs, *flags):
    ran = cordon("batch", "-", *flags, input=text_of(*jobs))
    return ran, results_in(ran.stdout)


def stored(cordon):
    return results_in((cordon.folder / "results.jsonl").read_text())


def running(cordon, count=1):
    def listed():
        jobs = json.loads(cordon("ps", "--json").stdout)["jobs"]
        sleepers = [job for job in jobs if "sleep" in str(job["command"])]
        return len(sleepers) == count and sleepers

    return wait_for(listed)


def leases(cordon):
    return list(cordon.state.glob("running/*"))


def echoes(count):
    return [sh(f"echo {number}", id=number) for number in range(count)]


@pytest.mark.everywhere
def test_each_line_gets_its_own_files_and_a_fresh_sandbox(cordon):
    jobs = [sh("cat a/b -; echo mark > /tmp/mark; exit 3", id="first", files={"a/b": "é\n"},
               stdin="in", limits={"pids": 20}),
            sh("ls -A /tmp .; cat raw -", files_base64={"raw": "AP8="}, stdin_base64="gA==")]
    ran, (first, second) = batch(cordon, jobs, "--jobs=1")
    assert (first["id"], first["stdout"], first["status"]) == ("first", "é\nin", 3)
    assert base64.b64decode(second["stdout_base64"]) == b".:\nraw\n\n/tmp:\n\0\xff\x80"
    assert second["id"] == second["record"]["id"]
    assert [first["record"], second["record"]] == cordon.records()
    assert [record["limits"]["pids"]["value"] for record in cordon.records()] == [20, 512]
    assert {(record["runtime"]["isolation"], record["cleanup"]["verdict"])
            for record in cordon.records()} == {(cordon.isolation, "pass")}
    assert ran.returncode == 0
    assert said(ran)[-1].endswith("1 succeeded, 1 failed, 0 stopped at a limit, 0 errors")
    for job in jobs:
        LINE.validate(job)


def test_run_prints_the_same_result(caller):
    alone = json.loads(caller.sh("echo out; echo err >&2", "--json").stdout)
    _, (result,) = batch(caller, [sh("echo out; echo err >&2", id=alone["id"])])
    RESULT.validate(alone)
    RECORD.validate(result["record"])
    assert alone.pop("record")["plan_digest"] == result["record"]["plan_digest"]
    assert alone.items() < result.items()


def test_a_bad_line_gets_an_error_with_its_number_and_the_rest_go_on(caller):
    token = "ghp_" + "".join(random.Random(1).choices("abcdefghijkLMNOPQRSTU0123456789", k=36))
    bad = [
        ('{"command": ["true"]', "not valid JSON at column 20"),
        ('{"command": ["true"], "command": ["false"]}', "duplicate"),
        ("[" * 5000, "depth"),
        ('["true"]', "one object"),
        ({"id": "kept", "comand": ["true"]}, "did you mean command?"),
        ({"command": "echo hi"}, "a list of words"),
        ({"command": ["echo", "a\0b"]}, "word 2"),
        (sh("true", id=[1]), "id must be"),
        (sh("true", files={"../up": ""}), "names no file in /workspace"),
        (sh("true", files={"/etc/passwd": ""}), "names no file in /workspace"),
        (sh("true", files={"a": "", "a/b": ""}), "both bring a"),
        (sh("true", files={"big": "x" * 70000}, limits={"disk": "64K"}), "do not fit"),
        *[(sh("true", stdin_base64=text), "not base64")
          for text in ["*", "QUJDR", "QUJDRA", "QUJDRA=", "QUJDA===", "QQ==QQ=="]],
        (sh("true", files_base64={"a": "QUJDR"}), "not base64"),
        (sh("true", limits={"timeout": "6m"}), "6m is above the batch's 5m"),
        (sh("true", limits={"concurrency": 1}), "unknown limit"),
        (sh("true", **{token: 1}), "unknown key"),
        (sh("true", stdin="x" * (16 << 20)), "longer than 16M"),
        ("\0", "not Unicode text"),
    ]
    ran, results = batch(caller, [*(line for line, _ in bad), "", sh("echo good")])
    for number, ((_, cause), result) in enumerate(zip(bad, results), 1):
        assert result["error"].startswith(f"line {number}: ") and cause in result["error"]
    assert results[4]["id"] == "kept" and token not in ran.stdout
    assert [(each["line"], each["stdout"]) for each in results[len(bad):]] == [(26, "good\n")]
    assert ran.returncode == 1 and said(ran)[-1].endswith(f"{len(bad)} errors")


def test_no_line_passes_the_ceiling(caller):
    ceiling = {"timeout": 20, "cpu_time": 10, "cpus": 1, "memory": 2 ** 26, "pids": 32,
               "disk": 2 ** 22, "inodes": 100, "file_size": 2 ** 20, "output": 2 ** 16}
    grants = {"inputs": ["/etc"], "mounts": ["/etc"], "keep": ["*"], "network": ["x.test"],
              "isolation": "native", "image": "host", "profile": "build", "secrets": ["HOME"]}
    chance, jobs, within = random.Random(8), [], []
    for _ in range(300):
        asked = {key: ceiling[key] * chance.choice([0.5, 1, 1, 1, 2, 0, -1, 2 ** 33])
                 + chance.choice([0] * 6 + [1]) * (key != "cpus")
                 for key in chance.sample(list(ceiling), chance.randint(1, 3))}
        wider = dict(chance.sample(list(grants.items()), chance.random() < 0.2))
        limits = {key: chance.choice([value, f"{value:.1f}".removesuffix(".0")])
                  for key, value in asked.items()}
        jobs.append({"command": ["true"], "limits": limits, **wider})
        within.append(not wider and all(0 < asked[key] <= ceiling[key] for key in asked) and asked)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in ceiling.items()]
    _, results = batch(caller, jobs, *flags)
    for asked, result in zip(within, results, strict=True):
        if "record" in result:
            applied = {key: result["record"]["limits"][key]["value"] for key in ceiling}
            assert asked and applied == {**ceiling, **asked} and result["record"]["grants"] == []
        else:
            # Some limits have a floor above 1.
            assert not asked or (1 in asked.values() and "out of range" in result["error"])
    assert 50 < sum("record" in result for result in results) < 250


def test_a_result_repeats_its_lines_metadata_exactly(caller):
    exact = '{"n": [18446744073709551616, 0.12345678901234567890, 1.0], "s": "},\\"\\u0000"}'
    lines = [f'{{"metadata": {exact}, "command": ["true"]}}',
             '{"command": ["false"], "files": {"metadata": ""}, "metadata": "é\U0001f600"}',
             '{"command": [], "metadata": null}',
             '{"metadata": [1], "command": ["true"], "env": {"1": ""}}',
             '{"command": ["true"], "metadata": [1,]}']
    for count in 2, 5:
        caller.write("jobs.jsonl", "\n".join(lines[:count]))
        caller(*RESUMABLE, "--jobs=1")
    results, text = stored(caller), (caller.folder / "results.jsonl").read_text()
    assert [result.get("metadata", "none") for result in results] == [
        json.loads(exact), "é\U0001f600", None, [1], "none"]
    assert [result.get("status") for result in results] == [0, 1, None, None, None]
    assert exact in text and text.isascii() and len(caller.records()) == 2


def test_a_line_adds_variables_within_the_ceiling(caller):
    policy = caller.write("policy.yaml", "version: 1\nenv: {allow: [SET, KEY, 'OWN*']}\n")
    refused = [({"SET": "mine"}, "cannot replace"), ({"KEY": "mine"}, "secrets"),
               ({"OWN": fake_token()}, "credential"), ({"OTHER": ""}, "policy"),
               ({"OWN=1": ""}, "needs a name"), ({"OWN": None}, "object of strings")]
    show = "echo $SET ${OWN-unset}"
    jobs = [sh(show, env={"OWN": "a=b"}, limits={"pids": 20}), sh(show),
            *(sh(show, env=env) for env, _ in refused)]
    ran = caller("batch", "-", "--jobs=1", "-e", "SET=kept", "--secret", "KEY@api.example.test",
                 input=text_of(*jobs),
                 env={"CORDON_POLICY": str(policy), "KEY": "a-long-enough-value", "OWN": "callers"})
    assert ran.returncode == 1, ran.stderr
    own, plain, *rest = results_in(ran.stdout)
    assert (own["stdout"], plain["stdout"]) == ("kept a=b\n", "kept unset\n")
    assert own["record"]["grants"] == [*plain["record"]["grants"],
                                       {"kind": "env", "what": "OWN", "why": "batch line"}]
    for result, (_, cause) in zip(rest, refused, strict=True):
        assert cause in result["error"] and "record" not in result
    assert rest[0]["code"] == "refused" and fake_token() not in ran.stdout
    LINE.validate(jobs[0])


def test_a_program_can_write_a_line_and_wait_while_another_job_runs(cordon):
    with cordon.start("batch", "-", "--jobs=2", stdin=subprocess.PIPE) as server:
        server.stdin.write(text_of(sh("sleep 30", id="slow")))
        for job in echoes(3):
            server.stdin.write(text_of(job))
            server.stdin.flush()
            assert json.loads(server.stdout.readline())["stdout"] == f"{job['id']}\n"
        assert cordon("kill", running(cordon)[0]["id"]).returncode == 0
        killed, later = results_in(server.communicate(text_of(*echoes(1)))[0])
    assert (killed["id"], killed["record"]["outcome"]["status"]) == ("slow", "killed")
    assert (later["status"], server.returncode) == (0, 0)


@pytest.mark.parametrize("flags, most", [(["--jobs=3"], 3), (["--jobs=3", "--concurrency=2"], 2)])
def test_so_many_jobs_run_at_once(caller, flags, most):
    caller.write("jobs.jsonl", text_of(*[sh("sleep 30")] * 6))
    with caller.start("batch", "jobs.jsonl", *flags) as process:
        running(caller, most)
        process.terminate()
        output, words = process.communicate()
    assert (process.returncode, output, len(caller.records())) == (143, "", most)
    assert ("raise it with --concurrency" in words) == (most == 2)


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: ("\ufeff" + text).encode("utf-16-be"),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.rstrip().encode(),
], ids=["bom-crlf", "utf-16", "utf-16-be", "cr", "no-last-newline"])
def test_a_file_gives_the_same_results_however_it_is_saved(caller, save):
    # In UTF-16, these have the bytes of line ends in them.
    text = text_of(sh("echo \u0a0d\u010a 😀"), " \t", "", sh("echo two"))
    caller.write("jobs.jsonl", save(text))
    assert caller(*RESUMABLE).returncode == 0
    assert [(each["line"], each["stdout"]) for each in stored(caller)] == [
        (1, "\u0a0d\u010a 😀\n"), (4, "two\n")]
    caller.write("jobs.jsonl", text)
    assert "(2 from before)" in said(caller(*RESUMABLE))[-1]


def test_an_interrupted_batch_resumes_with_no_result_lost_or_doubled(cordon):
    cordon.write("jobs.jsonl", text_of(*(sh(f"sleep 0.01; echo {n}", id=n) for n in range(100))))
    path = cordon.folder / "results.jsonl"
    for send, number in [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL),
                         (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGTERM)]:
        before = count_lines(path)
        with cordon.start(*RESUMABLE, "--jobs=2", start_new_session=True) as process:
            wait_for(lambda: count_lines(path) > before + 3)
            send(process.pid, number)
            words = process.communicate()[1]
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number and "run the same command" in words
            assert leases(cordon) == []
        os.truncate(path, path.stat().st_size - 100)
    kept = path.read_text().rpartition("\n")[0]
    ran = cordon(*RESUMABLE)
    assert (ran.returncode, ran.stdout, leases(cordon)) == (0, "", [])
    assert path.read_text().startswith(kept)
    assert [(each["id"], each["stdout"], each["status"]) for each in stored(cordon)] == [
        (number, f"{number}\n", 0) for number in range(100)]


@pytest.mark.parametrize("damage, reruns", [
    (lambda data: data[:-1], 0), (lambda data: data[:-2], 1), (lambda data: data + bytes(99), 0),
    (lambda data: data.split(b"\n", 1)[1], 1),
], ids=["no-newline", "torn", "power-cut", "deleted"])
def test_only_what_has_no_result_runs_again(caller, damage, reruns):
    caller.write("jobs.jsonl", text_of(*echoes(3)))
    caller(*RESUMABLE)
    caller.write("results.jsonl", damage((caller.folder / "results.jsonl").read_bytes()))
    assert caller("batch", "-", *RESUMABLE[2:], input=text_of(*echoes(4))).returncode == 0
    assert [each["id"] for each in stored(caller)] == [0, 1, 2, 3]
    assert len(list(caller.state.glob("records/*"))) == 4 + reruns


def test_a_full_disk_stops_the_batch_and_loses_nothing(caller):
    caller.write("jobs.jsonl", text_of(*echoes(20)))
    (caller.folder / "small").mkdir()
    own_user = [] if caller.is_root else ["--map-current-user", "--keep-caps"]
    ran = caller.bare("unshare", "--mount", *own_user, "sh", "-c",
                      'mount -t tmpfs -o size=16k none small; "$0" batch jobs.jsonl --results '
                      'small/results.jsonl; echo $?; cp small/results.jsonl .', caller.program)
    assert ran.stdout == "125\n" and "No space left on device" in said(ran)[-1]
    assert 0 < count_lines(caller.folder / "results.jsonl") < 20
    assert caller(*RESUMABLE).returncode == 0
    assert [each["id"] for each in stored(caller)] == list(range(20))


@pytest.mark.parametrize("name, content, cause", [
    ("jobs.jsonl", text_of(*echoes(1), sh("other"), sh("new")), "line 2 has changed"),
    ("jobs.jsonl", text_of(*echoes(1)), "1 line that this batch does not have"),
    ("results.jsonl", "my notes", "line 1 of"),
    ("results.jsonl", text_of(*echoes(2)), "is not a result"),
], ids=["changed", "shortened", "notes", "jobs"])
def test_results_of_something_else_are_refused_and_left_alone(caller, name, content, cause):
    caller.write("jobs.jsonl", text_of(*echoes(2)))
    caller(*RESUMABLE)
    caller.write(name, content)
    before = (caller.folder / "results.jsonl").read_bytes()
    ran = caller(*RESUMABLE)
    assert ran.returncode == 125 and cause in "".join(said(ran))
    assert ((caller.folder / "results.jsonl").read_bytes(), len(caller.records())) == (before, 2)


TERMS = ["--in=.", "--exclude=lib", "--mount=lib:/opt/lib", "-eA=1", "--timeout=9s"]


@pytest.mark.parametrize("edited, flags, change", [
    ("data/a", [], "the input . has changed"),
    ("data/new", [], "the input . has changed"),
    ("lib/a", [], "the mount lib has changed"),
    (None, ["--timeout=8s"], "--timeout was 9s and is 8s"),
    (None, ["-eA=2"], "the variable A has changed"),
    (None, ["--allow-host=a.test"], "the network grant a.test is new"),
    (None, ["--require=a"], "--require was not given and is a"),
])
def test_results_of_other_inputs_or_limits_are_refused(caller, edited, flags, change):
    def run(lines, *more):
        caller.write("jobs.jsonl", text_of(*echoes(lines)))
        return caller(*RESUMABLE, *TERMS, *more)

    caller.write("lib/a", "old")
    caller.write("data/a", "old")
    run(1)
    caller.write("data/a", "old")
    assert run(2, "--jobs=1", "--concurrency=3").returncode == 0
    if edited:
        caller.write(edited, "new")
    ran = run(3, *flags)
    assert ran.returncode == 125 and change in said(ran)[0] and len(stored(caller)) == 2
    assert run(3, *flags, "--mix-results").returncode == 0 and len(stored(caller)) == 3


@pytest.mark.parametrize("out", [".", "deep/out"])
def test_a_batchs_own_outputs_are_no_change_to_its_inputs(caller, out):
    caller.write("jobs.jsonl", text_of(sh("echo > made")))
    words = *RESUMABLE, "--in=.", f"--out={out}"
    assert [caller(*words).returncode for _ in range(2)] == [0, 0]
    assert (caller.folder / out / "1/made").exists()
    caller.write("new")
    assert "the input . has changed" in caller(*words).stderr


def test_an_input_that_changes_while_the_batch_runs_is_named(caller):
    caller.write("data/a", "old")
    caller.write("jobs.jsonl", text_of(sh("sleep 50")))
    with caller.start(*RESUMABLE, "--in=data") as process:
        job, = running(caller)
        caller.write("data/a", "new")
        caller("kill", job["id"])
        assert "the input data has changed while the batch ran" in process.communicate()[1]


def test_a_wildcard_that_is_open_to_all_is_said_once_for_the_batch(caller):
    ran, _ = batch(caller, echoes(2), "--allow-host=*.github.io")
    assert ran.stderr.count("anyone can get a name under github.io") == 1


def test_results_that_state_no_terms_are_resumed_with_a_notice(caller):
    caller.write("results.jsonl", batch(caller, echoes(1))[0].stdout)
    caller.write("jobs.jsonl", text_of(*echoes(2)))
    ran = caller(*RESUMABLE)
    assert ran.returncode == 0 and "unknown whether the inputs" in said(ran)[0]
    assert ["batch_terms" in each["record"] for each in stored(caller)] == [False, True]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_line_whose_release_was_interrupted_runs_again(caller, number):
    caller.write("jobs.jsonl", text_of(sh("seq 3000 | split -l1 -a4")))
    out = caller.folder / "out/1"
    with caller.start(*RESUMABLE, "--out=out") as process:
        while not any(out.glob("x*")):
            assert process.poll() is None
        process.send_signal(number)
        process.communicate()
    assert process.returncode == 128 + number
    assert len(stored(caller)) == (len(list(out.glob("x*"))) == 3000)
    assert caller(*RESUMABLE, "--out=out").returncode == 0
    assert [each["status"] for each in stored(caller)] == [0] and len(list(out.iterdir())) == 3000


def test_a_line_whose_outputs_did_not_fit_runs_again(caller):
    caller.write("jobs.jsonl", text_of(sh("echo > a; seq 20000 > b")))
    (caller.folder / "out").mkdir()
    own_user = [] if caller.is_root else ["--map-current-user", "--keep-caps"]
    ran = caller.bare("unshare", "--mount", *own_user, "sh", "-c",
                      'mount -t tmpfs -o size=16k none out; "$@"; echo $?; '
                      'mount -o remount,size=1m out; "$@"; echo $?; ls out/1',
                      "sh", caller.program, *RESUMABLE, "--out=out")
    assert ran.stdout.split() == ["125", "0", "a", "b"] and "No space left" in said(ran)[0]
    assert [each["status"] for each in stored(caller)] == [0]


def test_a_second_batch_is_kept_out_and_a_dead_worker_costs_one_line(caller):
    caller.write("jobs.jsonl", text_of(sh("sleep 30", id="lost"), *echoes(1)))
    with caller.start(*RESUMABLE, "--jobs=1") as first:
        worker = running(caller)[0]["pid"]
        assert "another batch is writing" in said(caller(*RESUMABLE))[0]
        os.kill(worker, signal.SIGKILL)
        first.communicate()
    lost, later = stored(caller)
    assert lost["id"] == "lost" and "supervisor died" in lost["error"]
    assert (later["stdout"], first.returncode) == ("0\n", 1)


def test_a_pause_stops_the_batch_and_uses_up_no_line(caller):
    with caller.start("batch", "-", *RESUMABLE[2:], stdin=subprocess.PIPE) as process:
        process.stdin.write(text_of(*echoes(1)))
        process.stdin.flush()
        wait_for(lambda: count_lines(caller.folder / "results.jsonl"))
        assert caller("pause", "--why", "drill").returncode == 0
        words = process.communicate(text_of(*echoes(5)))[1]
    assert (process.returncode, len(stored(caller))) == (125, 1) and "cordon resume" in words


def test_what_would_refuse_every_job_refuses_the_batch(caller):
    caller.write("jobs.jsonl", text_of(*echoes(2)))
    for words, cause in [
        (["jobs.jsonl", "--strict"], "--strict"), (["jobs.jsonl", "--image=absent"], "absent"),
        (["jobs.jsonl", "--jobs=0"], "--jobs"), (["absent"], "No such file"), (["."], "folder"),
        (["jobs.jsonl", "--results=/dev/null"], "not a regular file"),
        (["jobs.jsonl", "--shards=2"], "--engine slurm"),
        (["-", "--engine=slurm"], "save the lines in a file"),
        (["jobs.jsonl", "--engine=slurm", "--in=."], "keep --shared, --results and --out outside"),
        (["jobs.jsonl", "--engine=slurm", "-eA=b"], "put it in the profile with a why"),
    ]:
        ran = caller("batch", *words, env={"CORDON_CGROUP": "none"})
        assert (ran.returncode, ran.stdout) == (125, "") and cause in said(ran)[0]
    assert caller.records() == []


def test_a_missing_slurm_is_a_refusal_and_doctor_agrees(caller):
    caller.write("jobs.jsonl", text_of(*echoes(1)))
    env = {"PATH": str(caller.home)}
    ran = caller("batch", "jobs.jsonl", "--engine=slurm", env=env)
    checks = json.loads(caller("doctor", "--json", env=env).stdout)["checks"]
    (row,) = [check for check in checks if check["id"] == "slurm"]
    assert (ran.returncode, said(ran)) == (125, [f"cordon: {row['observed']}"])
    assert (row["verdict"], row["required"]) == ("fail", False) and "slurm-client" in ran.stderr


def test_a_reader_that_leaves_stops_the_batch(caller):
    caller.write("jobs.jsonl", text_of(*echoes(1000)))
    with caller.start("batch", "jobs.jsonl") as process:
        process.stdout.readline()
        process.stdout.close()
        assert "cannot write the results to stdout" in process.stderr.read()
    assert process.returncode == 125 and leases(caller) == []
    assert len(list(caller.state.glob("records/*"))) < 100


def test_outputs_pass_the_gate_and_no_job_sees_those_of_another(cordon):
    cordon.write("jobs.jsonl", text_of(sh("echo 1 > made; echo =1+1 > a.csv"), sh("ls -A")))
    assert cordon(*RESUMABLE, "--jobs=1", "--in=.", "--out=out").returncode == 0
    first, second = stored(cordon)
    assert first["status"] == 123 and any("held a.csv" in line for line in first["notices"])
    assert (second["status"], second["stdout"]) == (0, "")
    out = cordon.folder / "out"
    assert sorted(out.rglob("*")) == [out / "1", out / "1/made"]


def test_a_terminal_gets_a_bar(caller):
    caller.write("jobs.jsonl", text_of(sh("true"), sh("sleep 0.6")))
    _, shown = at_terminal(caller, *RESUMABLE, "--jobs=1", streams=["stderr"])
    assert "] 100%  2 of 2 lines\r\033[Kcordon: 2 results in" in shown


def test_memory_stays_flat_from_ten_to_a_hundred_thousand_lines(caller):
    """These lines start no job. `make bench BENCH=batch-memory` does the same with jobs."""
    def peak_kib(pid):
        proc = pathlib.Path("/proc")
        pids = [str(pid), *(proc / f"{pid}/task/{pid}/children").read_text().split()]
        return sum(int((proc / each / "status").read_text().split("VmHWM:")[1].split()[0])
                   for each in pids)

    line = text_of(sh("true", id="a", files={"b": "c"}, limits={"timeout": "1h"}))
    peaks, answered = [], 0
    # AddressSanitizer would keep what is freed.
    env = {"ASAN_OPTIONS": "quarantine_size_mb=0:malloc_context_size=0"}
    with caller.start("batch", "-", "--jobs=4", "--prepare", "0", stdin=subprocess.PIPE,
                      env=env) as process:
        for total in 10_000, 100_000:
            with subprocess.Popen(["cat", caller.write("part", line * (total - answered))],
                                  stdout=process.stdin):
                for answered in range(answered + 1, total + 1):
                    assert "above the batch's" in process.stdout.readline()
            peaks.append(peak_kib(process.pid))
        process.communicate()
    assert peaks[1] - peaks[0] < 512


def test_a_file_that_is_also_an_input_names_both(caller):
    caller.write("common/main.py")
    _, (result,) = batch(caller, [sh("true", files={"main.py": ""})], "--in=common")
    assert '"main.py" in files and the input common both bring main.py' in result["error"]


def test_jobs_that_time_out_waiting_for_a_cpu_say_so(caller):
    caller.write("jobs", text_of(sh("sleep 9"), *[sh("while :; do :; done")] * 4))
    ran = caller.bare("taskset", "-c", str(min(os.sched_getaffinity(0))), caller.program, "batch",
                      "jobs", "--jobs=5", "--timeout=1500ms")
    assert ["waiting for a CPU" in each["notices"][0] for each in results_in(ran.stdout)] == \
        [False] + [True] * 4
