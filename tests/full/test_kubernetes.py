"""The manifests and the batch engine, on a real API server. A stand-in runs the batch's pods."""
import contextlib
import json
import os
import re
import signal
import subprocess
import threading

import pytest

from batching import count_lines, results_in, sh, text_of
from control_plane import MANIFESTS, control_plane
from harness import ORDINARY_UID, ROOT, make_caller, wait_for
from sealed import sealed

PROFILE = """version: 1
threat: {attacker_controls: the lines, trusted_inputs: /usr, sensitivity: public, worst_case: none}
waive: [{check: pinned-image, why: a test}, {check: cgroup-limits, why: a test}]
"""
NAMED = "$(HOME) $$ é.yaml"
BATCH = ("batch", "jobs.jsonl", "--engine=kubernetes", "--profile", NAMED,
         "--results=results.jsonl")


@pytest.fixture(scope="module")
def plane(program):
    for caller in make_caller(program, ORDINARY_UID if os.geteuid() == 0 else None, "native"):
        with sealed(caller) as net, control_plane(net) as made:
            made.lend_kubectl(net)
            template = made.kubectl("kustomize", MANIFESTS / "batch")
            made.kubectl("apply", "-f-", input=template.replace("/shared", str(net.folder)))
            net.write(NAMED, PROFILE)
            yield made


class Kubelet:
    """Runs each pod of a batch as a process, and reports on it."""

    def __init__(self, plane):
        self.plane, self.running, self.seen, self.stop = plane, {}, [], threading.Event()

    def report(self, name, **status):
        self.plane.try_kubectl("patch", "pod", name, "--subresource=status", "--type=merge",
                               "-p", json.dumps({"status": status}))

    def start(self, pod):
        [container], name = pod["spec"]["containers"], pod["metadata"]["name"]
        assert container["workingDir"] == str(self.plane.net.folder)
        assert container["securityContext"]["runAsUser"] == self.plane.net.folder.stat().st_uid
        words = [re.sub(r"\$\$|\$\(\w+\)", lambda found: "$" * (found[0] == "$$"), word)
                 for word in container["args"]]
        index = pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]
        self.running[name] = self.plane.net.start(*words, env={
            "JOB_COMPLETION_INDEX": index, "CORDON_NODE": name,
            "CORDON_STATE": str(self.plane.net.base / name)})
        self.seen.append(name)
        self.report(name, phase="Running")

    def finish(self, name):
        process = self.running.pop(name)
        end = {"exitCode": abs(process.returncode), "message": process.communicate()[1]}
        phase = "Failed" if process.returncode else "Succeeded"
        self.report(name, phase=phase, containerStatuses=[{
            "name": "cordon", "image": "", "imageID": "", "ready": False, "restartCount": 0,
            "state": {"terminated": end}}])

    def run(self):
        while not self.stop.wait(1):
            pods = {pod["metadata"]["name"]: pod
                    for pod in self.plane.items("pods", "-lcordon-batch")
                    if "deletionTimestamp" not in pod["metadata"]}
            for name in pods.keys() - self.seen:
                self.start(pods[name])
            for name, process in list(self.running.items()):
                if process.poll() is not None:
                    self.finish(name)
                elif name not in pods:
                    process.terminate()


@contextlib.contextmanager
def kubelet(plane):
    made = Kubelet(plane)
    thread = threading.Thread(target=made.run)
    thread.start()
    try:
        yield made
    finally:
        made.stop.set()
        thread.join()
        for process in made.running.values():
            process.terminate()
            process.communicate()


def test_the_manifests_install_three_replicas_that_have_no_privilege(plane):
    plane.add_keys()
    for folder in MANIFESTS, MANIFESTS / "nodes":
        plane.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", folder)
    pods = wait_for(lambda: (found := plane.items("pods", "-lapp.kubernetes.io/component=server"))
                    and len(found) == 3 and found, 120)
    labels = pods[0]["metadata"]["labels"].items()
    selectors = [each["spec"]["selector"] for each in plane.items(
        "services", "-lapp.kubernetes.io/name=cordon")]
    [budget] = plane.items("poddisruptionbudgets")
    policy = json.loads(plane.kubectl("get", "networkpolicy", "cordon", "-ojson"))["spec"]
    selectors += [budget["spec"]["selector"]["matchLabels"], policy["podSelector"]["matchLabels"]]
    assert len(selectors) == 4 and all(selector.items() <= labels for selector in selectors)

    # Of the strictest standard for pods, only the two settings that the waivers explain are unmet.
    refusal = plane.try_kubectl("label", "--dry-run=server", "namespace", "default",
                                "pod-security.kubernetes.io/enforce=restricted").stderr
    assert re.search(r"pods\): (.*)", refusal)[1] == "forbidden AppArmor profile, procMount"


@pytest.mark.parametrize("folder", [".", "batch", "nodes"])
def test_audit_finds_a_reason_for_each_exception_of_the_manifests(plane, caller, folder):
    objects = plane.kubectl("kustomize", MANIFESTS / folder)
    waivers = ROOT / "packaging/container/waivers.yaml"
    assert caller("audit", "-", input=objects).returncode == 1
    result = caller("audit", "--waive", waivers, "-", input=objects)
    assert result.returncode == 0 and "\nwaived: " in result.stdout, result.stdout


def test_a_batch_outlives_an_eviction_and_its_submitter_and_answers_each_line_once(plane):
    net, results = plane.net, plane.net.folder / "results.jsonl"
    net.write("jobs.jsonl", text_of(*(sh(f"sleep 0.2; echo {n}", id=n) for n in range(150))))
    with kubelet(plane) as node:
        with net.start(*BATCH, "--shards=2") as first:
            wait_for(lambda: count_lines(results) or first.poll() is not None, 240)
            assert first.poll() is None, first.stderr.read()
            [job] = plane.items("jobs")
            assert (job["spec"]["completionMode"], job["spec"]["completions"]) == ("Indexed", 2)
            evicted = results_in(results.read_text().splitlines()[0])[0]["node"]["name"]
            plane.kubectl("create", f"--raw=/api/v1/namespaces/default/pods/{evicted}/eviction",
                          "-f-", input={"apiVersion": "policy/v1", "kind": "Eviction",
                                        "metadata": {"name": evicted}})
            wait_for(lambda: len(node.seen) == 3 and node.seen[2] in results.read_text(), 240)
            first.send_signal(signal.SIGKILL)
        second = net(*BATCH, "--jobs=4", timeout=400)
    assert second.returncode == 0 and "as the Kubernetes Job cordon-batch-" in second.stderr
    found = results_in(results.read_text())
    assert [(each["id"], each["stdout"]) for each in found] == [(n, f"{n}\n") for n in range(150)]
    assert {each["node"]["verify"] for each in found} == {"waived"}
    assert job["metadata"]["name"] not in plane.kubectl("get", "jobs")
    assert list(net.folder.glob("cordon-batch-*")) == []
    results.unlink()


def test_a_batch_says_why_it_waits_and_why_its_pods_failed(plane):
    net = plane.net
    net.write("jobs.jsonl", text_of(sh("true")))
    with net.start(*BATCH) as batch:
        submitted = next(line for line in batch.stderr if "Job" in line)
        name = re.search(r"cordon-batch-\S+\w", submitted)[0]
        [pod] = wait_for(lambda: plane.items("pods", f"-lcordon-batch={name}"))
        node = Kubelet(plane)
        node.report(pod["metadata"]["name"], conditions=[
            {"type": "PodScheduled", "status": "False", "message": "no node has room"}])
        assert any("waiting for Kubernetes: no node has room" in line for line in batch.stderr)
        plane.kubectl("patch", "job", name, "--type=merge", "-p", '{"spec": {"backoffLimit": 0}}')
        node.seen.append(pod["metadata"]["name"])
        node.running[node.seen[0]] = subprocess.Popen(
            ["sh", "-c", "echo 'cordon: node a takes no work' >&2; exit 125"], text=True,
            stderr=subprocess.PIPE)
        node.running[node.seen[0]].wait()
        node.finish(node.seen[0])
        said = batch.stderr.read()
    assert batch.returncode == 125 and "task 0 said: node a takes no work" in said, said


@pytest.mark.parametrize("flags, words", [
    (["--engine=kubernetes", "--pod-template=other"], "install it from cordon's packaging"),
    (["--engine=kubernetes", "--shared=../home"], "the pods would not see the shared folder"),
    (["--engine=slurm", "--pod-template=other"], "is for --engine kubernetes"),
])
def test_a_batch_that_could_not_run_is_refused_before_it_is_submitted(plane, flags, words):
    plane.net.write("jobs.jsonl", text_of(sh("true")))
    result = plane.net("batch", "jobs.jsonl", *flags)
    assert result.returncode == 125 and words in result.stderr, result.stderr
