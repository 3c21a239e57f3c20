"""A real Kubernetes API server with its controllers, in a sealed network. It has no node."""
import contextlib
import json
import subprocess

from harness import ORDINARY_UID, PATH, ROOT, wait_for
from optional import need
from replicas import PEER_KEY
from sealed import OWN
from serving import FIRST_KEY

PROGRAMS = ROOT / "build/kubernetes/bin"
MANIFESTS = ROOT / "packaging/kubernetes"
TOKEN = "only-for-a-test"


def kubeconfig(host):
    return json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {
            "server": f"https://{host}:6443", "insecure-skip-tls-verify": True}}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})


class ControlPlane:
    def __init__(self, net, stack):
        self.net, self.stack, self.folder = net, stack, net.base / "plane"
        self.enter = [word for word in net.enter if not word.startswith("--set")]
        self.folder.mkdir()
        self.config = self.folder / "kubeconfig"
        self.config.write_text(kubeconfig("127.0.0.1"))
        self.env = {"PATH": f"{PROGRAMS}:{PATH}", "KUBECONFIG": str(self.config),
                    "HOME": str(self.folder)}

    def start(self, name, *flags):
        log = self.stack.enter_context(open(self.folder / f"{name}.log", "w"))
        process = self.stack.enter_context(subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *self.enter, name, *flags], env=self.env,
            stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        self.stack.callback(process.kill)

    def try_kubectl(self, *words, input=None):
        return subprocess.run([*self.enter, "kubectl", *words], env=self.env, text=True,
                              input=json.dumps(input) if isinstance(input, dict) else input or "",
                              capture_output=True, timeout=300)

    def kubectl(self, *words, **options):
        result = self.try_kubectl(*words, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def items(self, *words):
        return json.loads(self.kubectl("get", *words, "-o", "json"))["items"]

    def add_keys(self):
        self.kubectl("create", "secret", "generic", "cordon-keys",
                     f"--from-literal=clients={FIRST_KEY}", f"--from-literal=replicas={PEER_KEY}")

    def lend_kubectl(self, caller):
        """So that an ordinary user can submit a batch."""
        folder = caller.base / "kubectl"
        folder.mkdir(exist_ok=True)
        subprocess.run(["cp", PROGRAMS / "kubectl", folder], check=True)
        caller.env.update(PATH=f"{folder}:{PATH}", KUBECONFIG=str(self.config))


@contextlib.contextmanager
def control_plane(net, schedules=False):
    need("kubernetes")
    with contextlib.ExitStack() as stack:
        plane = ControlPlane(net, stack)
        folder, key = plane.folder, plane.folder / "accounts.pem"
        (folder / "tokens").write_text(f"{TOKEN},admin,{ORDINARY_UID},system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
        plane.start("etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync")
        plane.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                    f"--cert-dir={folder}/certs", f"--token-auth-file={folder}/tokens",
                    f"--advertise-address={OWN}", "--service-cluster-ip-range=10.96.0.0/16",
                    "--authorization-mode=RBAC", "--allow-privileged=false",
                    "--service-account-issuer=test", f"--service-account-key-file={key}",
                    f"--service-account-signing-key-file={key}")
        wait_for(lambda: plane.try_kubectl("get", "--raw=/readyz").returncode == 0, 180)
        common = f"--kubeconfig={plane.config}", "--leader-elect=false", "--secure-port=0"
        plane.start("kube-controller-manager", *common, "--node-monitor-grace-period=10m")
        if schedules:
            plane.start("kube-scheduler", *common)
        wait_for(lambda: plane.items("serviceaccounts"), 120)
        yield plane
