"""The manifests on a real node: a kubelet, containerd, kube-proxy and CoreDNS in the guest.

The control plane runs beside it. The pods ask for less than is shipped, so that three fit.
"""
import json
import os
import subprocess
import time

import pytest

from batching import results_in, sh, text_of
from containers import NODE_PORT
from control_plane import MANIFESTS, control_plane, kubeconfig
from harness import PATH, ROOT, wait_for
from replicas import Replica

SERVERS = "-lapp.kubernetes.io/component=server"
CONTAINER = "/spec/template/spec/containers/0"
SLOW = 1500


@pytest.fixture(scope="module")
def plane(node):
    net, guest = node
    with control_plane(net, schedules=True) as made:
        made.node = guest.root
        guest.root.output(f"echo '{kubeconfig('10.0.2.2')}' > /root/kubeconfig\n"
                          "sh /opt/cordon/tests/engines/node.sh", 2 * SLOW)
        made.add_keys()
        made.kubectl("apply", "-k", MANIFESTS / "nodes")
        yield made


def patch(kind, name, *changes):
    return {"target": {"kind": kind, "name": name}, "patch": json.dumps(
        [{"op": "replace" if path[-1].isdigit() else "add", "path": path, "value": value}
         for path, value in changes])}


def apply(plane, base, *patches):
    folder = plane.folder / "overlay"
    folder.mkdir(exist_ok=True)
    (folder / "kustomization.yaml").write_text(json.dumps(
        {"resources": [os.path.relpath(base, folder)], "patches": patches}))
    plane.kubectl("apply", "-k", folder)


def install(plane, count, *flags):
    apply(plane, MANIFESTS,
          patch("Deployment", "cordon", (f"{CONTAINER}/resources/requests", {
              "cpu": "100m", "memory": "200Mi", "ephemeral-storage": "100Mi"}),
              (f"{CONTAINER}/startupProbe/failureThreshold", SLOW),
              *((f"{CONTAINER}/args/-", flag) for flag in flags)),
          patch("HorizontalPodAutoscaler", "cordon", ("/spec/minReplicas", count)),
          patch("Service", "cordon", ("/spec/type", "NodePort"),
                ("/spec/ports/0/nodePort", NODE_PORT)))
    await_rollout(plane, count)


def await_rollout(plane, count):
    def is_done():
        time.sleep(2)
        [deployment] = plane.items("deployments")
        status = deployment["status"]
        return (status["observedGeneration"] == deployment["metadata"]["generation"] and
                [status.get(key) for key in ("replicas", "updatedReplicas", "readyReplicas")]
                == [count] * 3)

    wait_for(is_done, SLOW)


def service(plane):
    server = Replica(plane.net, "127.0.0.1")
    server.port, url = NODE_PORT, f"http://127.0.0.1:{NODE_PORT}"
    server.variables.update(E2B_API_URL=url, E2B_SANDBOX_URL=url)
    return server


def logs(plane, pod="*"):
    return plane.node.output(f"cat /var/log/pods/default_{pod}_*/cordon/*.log")


def test_a_replica_passes_verify_as_it_starts(plane):
    install(plane, 1)
    assert "verify says waived for the profile replica" in logs(plane)
    box = service(plane).create()
    assert box.sh("echo up") == "up\n"
    assert box.server.api("DELETE", box.path)[0] == 204


def test_three_replicas_are_one_server_through_a_death_and_an_update(plane):
    server = service(plane)
    install(plane, 3, "--no-verify")
    subprocess.run([*plane.enter, "node", ROOT / "tests/e2b_client.cjs", ROOT / "build/e2b-newest",
                    "files", "terminal"], env={"PATH": PATH, **server.variables}, check=True)

    by_replica = {}
    while len(by_replica) < 3:
        box = server.create(timeout=3000)
        if by_replica.setdefault(box.id[27:], box) is not box:
            assert server.api("DELETE", box.path)[0] == 204
    boxes = list(by_replica.values())
    assert len(server.api("GET", "/sandboxes")[1]) == 3
    for box in boxes:
        box.sh(f"echo {box.id} > name")

    victim = plane.items("pods", SERVERS)[0]["status"]["containerStatuses"][0]["containerID"]
    plane.node.output(f"ctr -n k8s.io tasks kill -s KILL {victim.rsplit('/', 1)[1]}")
    wait_for(lambda: plane.items("pods", SERVERS)[0]["status"]["containerStatuses"][0][
        "restartCount"], SLOW)
    await_rollout(plane, 3)
    alive = [box for box in boxes if server.api("GET", box.path)[0] != 404]
    assert len(alive) == 2

    plane.kubectl("rollout", "restart", "deployment/cordon")
    await_rollout(plane, 3)
    assert sum("deletionTimestamp" in pod["metadata"] for pod in plane.items("pods", SERVERS)) >= 2
    for box in alive:
        assert box.sh("cat name") == f"{box.id}\n"
        assert server.api("DELETE", box.path)[0] == 204
    wait_for(lambda: len(plane.items("pods", SERVERS)) == 3, SLOW)
    plane.kubectl("delete", "-k", plane.folder / "overlay")


def test_a_batch_runs_as_an_indexed_job(plane):
    apply(plane, MANIFESTS / "batch", patch("PodTemplate", "cordon-batch", (
        "/template/spec/volumes/0", {"name": "shared", "hostPath": {"path": "/shared"}})))
    lines = text_of(*(sh(f"echo {number}", id=number) for number in range(20)))
    printed = plane.node.output(f"""
install -d -o tester /shared && cd /shared
cp /opt/cordon/packaging/kubernetes/profile.yaml . && install -m 644 /root/kubeconfig .
cat > jobs.jsonl <<'END'
{lines}END
setpriv --reuid tester --regid tester --clear-groups env HOME=/home/tester KUBECONFIG=kubeconfig \\
    PATH=/opt/cordon/build/node:$PATH cordon batch jobs.jsonl --engine kubernetes \\
    --profile profile.yaml""", 2 * SLOW)
    results = results_in(printed)
    assert [each["stdout"] for each in results] == [f"{number}\n" for number in range(20)]
    assert {tuple(each["node"].values()) for each in results} == {("guest", "waived")}
