import contextlib
import json
import signal

import pytest

from batching import count_lines, results_in, sh, text_of
from cluster import cluster
from harness import make_caller, said, wait_for
from sealed import sealed

# An ordinary caller may have no cgroup here.
PROFILE = """version: 1
threat: {attacker_controls: the lines, trusted_inputs: /usr, sensitivity: public, worst_case: none}
waive: [{check: pinned-image, why: a test}, {check: cgroup-limits, why: a test}]
"""
SHARED = "shared 100%j '$(touch x)"
BATCH = ("batch", "jobs.jsonl", "--engine=slurm", "--profile=p.yaml", "--shared", SHARED)
RESUMABLE = (*BATCH, "--results=results.jsonl")


@pytest.fixture(scope="module")
def whole_cluster(program):
    for caller in make_caller(program, None, "native"):
        with sealed(caller) as net, cluster(net) as made:
            yield made


@pytest.fixture
def slurm(whole_cluster):
    net = whole_cluster.net
    (net.folder / "results.jsonl").unlink(missing_ok=True)
    (net.folder / SHARED).mkdir(exist_ok=True)
    net.write("p.yaml", PROFILE)
    yield whole_cluster
    assert list((net.folder / SHARED).iterdir()) == []
    wait_for(lambda: not whole_cluster.tasks())
    assert list(net.state.glob("running/*")) == []


def write_jobs(net, count, seconds):
    jobs = (sh(f"sleep {seconds}; echo {number}", id=number, metadata=[number, 2 ** 64])
            for number in range(count))
    net.write("jobs.jsonl", text_of(*jobs))


def stored(net):
    path = net.folder / "results.jsonl"
    return results_in(path.read_text().rpartition("\n")[0]) if path.exists() else []


def wait_for_results(process, condition):
    """If none come, what the batch has said tells why."""
    with contextlib.suppress(AssertionError):
        wait_for(lambda: condition() or process.poll() is not None, 240)
    if not condition():
        process.terminate()
        pytest.fail(process.communicate(timeout=60)[1])


def assert_each_once(results, count):
    assert [(each["id"], each["line"], each["stdout"], each["status"]) for each in results] == [
        (number, number + 1, f"{number}\n", 0) for number in range(count)]
    assert [each["metadata"] for each in results] == [[number, 2 ** 64] for number in range(count)]


def test_a_node_that_goes_down_midway_loses_and_doubles_nothing(slurm):
    net = slurm.net
    write_jobs(net, 120, 0.1)
    with net.start(*RESUMABLE, "--shards=2", "--jobs=2") as process:
        wait_for_results(process, lambda: "two" in [each["node"]["name"] for each in stored(net)])
        slurm.set("two", "down")
        words = process.communicate(timeout=240)[1]
    slurm.set("two", "resume")
    results = stored(net)
    assert process.returncode == 0, words
    assert_each_once(results, 120)
    assert 0 < sum(each["node"]["name"] == "two" for each in results) < 60
    assert {each["node"]["verify"] for each in results} == {"waived"}
    # The requeued task went on where it was: only the jobs that were cut off ran again.
    assert 120 <= len(list(net.state.glob("records/*"))) <= 124


def test_ctrl_c_cancels_the_array_and_a_killed_batch_is_taken_over(slurm):
    net, path = slurm.net, slurm.net.folder / "results.jsonl"
    write_jobs(net, 60, 0.1)
    with net.start(*RESUMABLE, "--shards=1") as process:
        wait_for_results(process, lambda: count_lines(path))
        process.kill()
        process.communicate()
    merged, (orphan,) = count_lines(path), slurm.tasks()
    wait_for(lambda: count_lines(next((net.folder / SHARED).glob("*/0.0.results"))) > merged)
    with net.start(*RESUMABLE, "--shards=4") as process:
        assert "in 4 tasks" in process.stderr.readline()
        assert count_lines(path) > merged and orphan in slurm.tasks("cancelled,completing")
        wait_for(lambda: slurm.tasks("running"))
        process.send_signal(signal.SIGINT)
        words = process.communicate()[1]
    assert process.returncode == 130 and "run the same command" in words
    assert slurm.tasks("pending,running") == [] and count_lines(path) < 60
    assert "--timeout was 5m and is 4m" in net(*RESUMABLE, "--timeout=4m").stderr
    assert net("batch", "jobs.jsonl", "--results=results.jsonl", "--jobs=8").returncode == 0
    assert_each_once(stored(net), 60)


def test_results_are_those_of_a_local_batch(slurm):
    net = slurm.net
    text = text_of(sh("ls"), "", "{bad", "\0", sh("sleep 9", limits={"timeout": 0.1}))
    net.write("jobs.jsonl", text.replace("\n", "\r\n").encode("utf-16"))
    net.write("data/given")
    net.write("p.yaml", PROFILE + "inputs: [{path: data, why: a test}]\n")
    there = net(*BATCH, env={"SBATCH_GET_USER_ENV": "10"})
    here = net("batch", "jobs.jsonl", "--profile=p.yaml")
    assert there.returncode == here.returncode == 1, there.stderr
    keys = "line", "line_sha256", "stdout", "status", "error"
    compared = [[{key: each.get(key) for key in keys} for each in results_in(ran.stdout)]
                for ran in (there, here)]
    assert compared[0] == compared[1] and compared[0][0]["stdout"] == "given\n"


def test_a_job_does_not_get_the_batchs_own_file(slurm):
    net = slurm.net
    net.write("data/jobs.jsonl", text_of(sh("ls")))
    net.write("data/given")
    net.write("p.yaml", PROFILE + "inputs: [{path: data, why: a test}]\n")
    there = net("batch", "data/jobs.jsonl", *BATCH[2:])
    assert [each["stdout"] for each in results_in(there.stdout)] == ["given\n"], there.stderr


@pytest.mark.parametrize("name, text, cause", [
    ("p.yaml", PROFILE + "limits: {timeout: 1h}\n", "the profile's digest is"),
    ("data/given", "new", "since the batch's start, the input data has changed"),
], ids=["profile", "input"])
def test_a_node_with_another_profile_or_input_takes_no_work(slurm, name, text, cause):
    net = slurm.net
    write_jobs(net, 2, 0)
    net.write("data/given", "old")
    net.write("p.yaml", PROFILE + "inputs: [{path: data, why: a test}]\n")
    slurm.ask("scontrol", "update", "PartitionName=all", "State=down")
    with net.start(*BATCH) as process:
        assert "submitted 2 lines" in process.stderr.readline()
        net.write(name, text)
        assert "waiting for Slurm: PENDING PartitionDown" in process.stderr.readline()
        slurm.ask("scontrol", "update", "PartitionName=all", "State=up")
        output, words = process.communicate(timeout=60)
    assert (process.returncode, output) == (125, "")
    assert "no result for 2 lines" in words and f"takes no work: {cause}" in words


def test_a_node_that_fails_verify_takes_no_work(slurm):
    net = slurm.net
    write_jobs(net, 2, 0)
    net.write("p.yaml", PROFILE.partition("waive")[0])
    ran = net(*BATCH, timeout=240, env={"SBATCH_ERROR": "/dev/null"})
    assert (ran.returncode, ran.stdout) == (125, "")
    assert "takes no work: verify says fail (pinned-image" in said(ran)[-1]


def test_what_slurm_refuses_is_passed_on_and_doctor_finds_it(slurm):
    net = slurm.net
    write_jobs(net, 2, 0)
    ran = net(*BATCH, env={"SBATCH_PARTITION": "absent"})
    assert ran.returncode == 125 and "invalid partition" in said(ran)[0]
    ran = net(*BATCH, env={"SBATCH_CLUSTERS": "other"})
    assert ran.returncode == 125 and "SBATCH_CLUSTERS would" in said(ran)[0]
    checks = json.loads(net("doctor", "--json").stdout)["checks"]
    assert [check["verdict"] for check in checks if check["id"] == "slurm"] == ["pass"]


def test_an_array_keeps_to_the_clusters_size_and_says_how_its_tasks_ended(slurm):
    net = slurm.net
    write_jobs(net, 6000, 0)
    assert "allows an array 4 tasks" in said(net(*BATCH, "--shards=5"))[0]
    slurm.ask("scontrol", "update", "PartitionName=all", "State=down")
    with net.start(*BATCH) as process:
        assert "in 4 tasks" in process.stderr.readline()
        slurm.ask("scancel", "--partition=all")
        words = process.communicate(timeout=60)[1]
    slurm.ask("scontrol", "update", "PartitionName=all", "State=up")
    assert process.returncode == 125 and "a task ended as CANCELLED" in words


def test_a_suspended_array_is_said_to_wait(slurm):
    net = slurm.net
    write_jobs(net, 1, 60)
    with net.start(*BATCH) as process:
        (task,) = wait_for(lambda: slurm.tasks("running"))
        slurm.ask("scontrol", "suspend", task)
        assert "submitted" in process.stderr.readline()
        assert "waiting for Slurm: SUSPENDED" in process.stderr.readline()
        slurm.ask("scontrol", "resume", task)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
