"""Each case loosens one thing in a container that passes, and names all that must be found."""
import json

import pytest
import yaml

from harness import ROOT, Validator
from scene import only_line

SEALED = {path.name: path.read_text() for path in (ROOT / "tests/fuzz/seeds/audit").iterdir()}
FILES = sorted(set(SEALED) - {"command"})
SCHEMA = Validator(
    json.loads((ROOT / "schemas/audit.schema.json").read_text()))
STATUS = {"pass": 0, "fail": 1, "unknown": 3}
TOKEN = "ghp_" + "Zq4Lm8Xw2Rt6Vb0Nc3Hd7Jf1Ks5Pg9Ya2Ue4"
SOCKET = "control-socket:critical"


def audit(caller, *words, **options):
    result = caller("audit", "--json", *words, **options)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    SCHEMA.validate(report)
    assert result.returncode == STATUS[report["verdict"]]
    return report


def found(report):
    return {f"{each['rule']}:{each['severity']}" for each in report["findings"]}


def audit_changed(caller, name, old, new):
    assert old in SEALED[name]
    text = SEALED[name].replace(old, new, 1)
    return audit(caller, "--", text) if name == "command" else \
        audit(caller, caller.write(name, text))


def expect(report, expected):
    assert found(report) == set(expected.split())
    severities = {word.split(":")[1] for word in expected.split()} - {"low"}
    assert report["verdict"] == \
        ("fail" if severities - {"unknown"} else "unknown" if severities else "pass")


@pytest.mark.parametrize("name", SEALED)
def test_a_hardened_container_passes(caller, name):
    report = audit_changed(caller, name, "", "")
    assert (report["verdict"], report["findings"]) == ("pass", []) and report["containers"]


FLAGS = [
    ("--privileged", "privileged:critical"),
    ("--privileged=false", ""),
    ("--name --privileged", ""),
    ("--use-api-socket", SOCKET),
    ("-itv /run/docker.sock:/s:ro", SOCKET),
    ("-v//var//run/./docker.sock:/s", SOCKET),
    ("-v ../../../run/podman/podman.sock:/s", SOCKET),
    ("-v $XDG_RUNTIME_DIR/podman:/s:ro", SOCKET + " host-mount:high"),
    ("--volume=/tmp/../var/run/:/s:ro,z", SOCKET + " host-mount:high"),
    ("-v /var/snap/microk8s/common/run:/s:ro", SOCKET + " host-mount:low"),
    ("-v /host_mnt/Users/me:/h:ro", "host-mount:high"),
    ("-v /run/desktop/mnt/host/c/Users/me/data:/d:ro", "host-mount:low"),
    ("-v //c/Users/me:/h:ro", "host-mount:high"),
    ("-v /:/host:ro", SOCKET + " host-mount:critical"),
    ("--mount src=/var/run/docker.sock,dst=/s,type=bind,readonly", SOCKET),
    ("--mount 'dst=/s,\"volume-opt=o=bind,rw\",volume-opt=device=/etc'", "host-mount:critical"),
    ("-e DOCKER_HOST=tcp://engine:2375", "control-socket:high"),
    ("-v .:/work", "host-mount:high"),
    ("-v 'C:\\Users\\me:/me:ro'", "host-mount:high"),
    ("-v /srv/data:/data:ro", "host-mount:low"),
    ("-v /runner:/data:ro", "host-mount:low"),
    ("-v ../var:/var:ro -v /srv/app/.docker/php.ini:/php.ini:ro", "host-mount:low"),
    ("-v ../../../../etc:/e:ro", "host-mount:high"),
    ("-v ./.kube/config:/k:ro", "host-mount:high credential:high"),
    ("-v data:/data -v /anonymous -v /dev/null:/x", ""),
    ("-v ~/.ssh:/keys:ro", "host-mount:high credential:high"),
    ("--volumes-from other", "host-mount:unknown"),
    ("--pid host", "host-namespace:critical"),
    ("--ipc=container:other", "host-namespace:unknown"),
    ("--net=host", "host-namespace:high open-network:high"),
    ("--network mine", "open-network:unknown"),
    ("--cap-add cap_sys_admin", "capability:critical"),
    ("--cap-add=NET_BIND_SERVICE,NET_ADMIN", "capability:low capability:high"),
    ("--device /dev/sda:/dev/x:r", "device:critical"),
    ("--gpus all", "device:medium"),
    ("-u 0:1000", "root-user:high"),
    ("-u 1000:0", ""),
    ("-u root --userns=auto", "root-user:low"),
    ("--read-only=false", "writable-root:medium"),
    ("--security-opt seccomp:unconfined", "unconfined:high"),
    ("--security-opt label=disable", "unconfined:high"),
    ("--security-opt seccomp=mine.json", "unconfined:unknown"),
    ("--security-opt no-new-privileges=false", "unconfined:low"),
    ("-e GITHUB_TOKEN", "credential:unknown"),
    ("-e DB_PASSWORD=changeme", "credential:medium"),
    ("-e MAX_TOKENS=4096 -e ALLOW_EMPTY_PASSWORD=yes", ""),
    ("--env-file .env", "credential:unknown"),
    ("--pids-limit -1", "no-limits:medium"),
    ("--cpus 0", "no-limits:low"),
    ("--novel 1 --privileged", "unread:unknown privileged:critical"),
    ("--mount type=tmpfs,dst=/t,tmpfs-size=1m", ""),
    ("--mount type=tmpfs,dst=/t,novel=1", "unread:unknown"),
    ("$FLAGS", "unread:unknown"),
]


@pytest.mark.parametrize("flags, expected", FLAGS)
def test_flags(caller, flags, expected):
    expect(audit_changed(caller, "command", " example.org", f" {flags} example.org"), expected)


def test_words_after_the_image_are_its_command_and_podman_limits_processes(caller):
    docker = audit(caller, "--", "docker", "-H", "x", "container", "run", "job", "--privileged")
    podman = audit(caller, "--", "/usr/bin/podman", "run", "-m1g", "job")
    assert "privileged:critical" not in found(docker) and "no-limits:medium" in found(docker)
    assert "no-limits:low" in found(podman)


SERVICE = [
    ('privileged: "true"', "privileged:critical"),
    ("privileged: ${P:-${Q:-yes}}", "privileged:critical"),
    ("privileged: ${P:-false}", "privileged:unknown"),
    ("use_api_socket: true", SOCKET),
    ("volumes: ['${SOCKET:-/var/run/docker.sock}:/s']", SOCKET),
    ("volumes: ['${SOCKET:?set it}:/var/run/docker.sock']", SOCKET),
    ("volumes: [{type: bind, source: /run, target: /s, read_only: true}]",
     SOCKET + " host-mount:high"),
    ("volumes: ['${DATA}:/data']", "host-mount:unknown"),
    ("volumes: ['${DATA}/db:/data']", "host-mount:high"),
    ("volumes: ['./src:/src']", "host-mount:high"),
    ("pid: host", "host-namespace:critical"),
    ("network_mode: service:job", "host-namespace:unknown open-network:unknown"),
    ("networks: {default: }", "open-network:high"),
    ("ports: [{target: 80, host_ip: 127.0.0.1}]", "open-network:low"),
    ("cap_add: [ALL]", "capability:critical"),
    ("devices: [{source: /dev/fuse, target: /dev/fuse}]", "device:high"),
    ("user: 0", "root-user:high"),
    ("user: $UID", "root-user:unknown"),
    ("read_only: false", "writable-root:medium"),
    ("security_opt: [apparmor=unconfined]", "unconfined:high"),
    ("post_start: [{command: id, privileged: true}]", "privileged:critical"),
    ("pre_stop: [{command: id, user: '0:1000'}]", "root-user:high"),
    ("pre_stop: [{command: id, privileged: '${P:-false}'}]", "privileged:unknown"),
    ("pre_start: [{command: id, privileged: true}]", "privileged:critical unread:unknown"),
    ("pre_start: [{image: busybox}]", "unpinned-image:medium unread:unknown"),
    ("develop: {watch: [{path: ., exec: {command: id, privileged: true}}]}", "privileged:critical"),
    ("Privileged: true", "unread:unknown"),
    ("deploy: {resources: {reservations: {generic_resources: [{}]}}}", "unread:unknown"),
    ("x-podman.uidmaps: ['0:0:1']", "unread:unknown"),
    ("x-note: {privileged: true}", ""),
    ("environment: ['API_KEY=${API_KEY}']", "credential:unknown"),
    ("build: {privileged: true}", "privileged:critical"),
    ("build: {entitlements: [security.insecure]}", "privileged:critical"),
    ("build: {network: host}", "host-namespace:high"),
    ("build: {ssh: [default], secrets: [{source: login}]}", "credential:high credential:medium"),
    ("build: {network: none, ssh: [], privileged: false}", ""),
    ("secrets: [login]", "credential:medium"),
    ("image: job:${TAG}", "unpinned-image:medium"),
    ("image: ${IMAGE}", "unpinned-image:unknown"),
    ("labels: {privileged: 'true'}  # privileged: true", ""),
]


@pytest.mark.parametrize("line, expected", SERVICE)
def test_compose_settings_are_found_on_their_line(caller, line, expected):
    report = audit_changed(caller, "compose.yaml", 'privileged: "false"', line)
    expect(report, expected)
    assert all((each["line"], each["container"]) == (19, "second") for each in report["findings"])


POD = "      automountServiceAccountToken: false\n"
MAIN = "            readOnlyRootFilesystem: true\n"
CHANGES = {
    "compose.yaml": [
        ("  cache:\n", "  cache: {driver_opts: {o: bind, device: /etc}}\n", "host-mount:critical"),
        ("  cache:\n", "  cache: {driver_opts: {type: nfs, device: ':/x'}}\n", ""),
        ("{internal: true}", "{}", "open-network:high"),
        ("{internal: true}", "{external: true}", "open-network:unknown"),
        ("extends: job", "extends: {file: base.yaml, service: job}", "unread:unknown"),
        ("services:", "include: [more.yaml]\nservices:", "unread:unknown"),
        ("  read_only: true", "  read_only: true\n  ipc: host", "host-namespace:high"),
    ],
    "devcontainer.json": [
        ("node@", "docker-in-docker@", "privileged:critical"),
        ("node@", "docker-outside-of-docker@", SOCKET),
        ("node@", "rust@", "capability:high unconfined:high"),
        ("devcontainers/features", "somebody/features", "unread:unknown"),
        ('"workspaceMount"', '"workspaceFolder"', "host-mount:high"),
        ('"-m"', '"--privileged", "-m"', "privileged:critical"),
        ('"-m"', '"--privileged=${localEnv:P:false}", "-m"', "privileged:unknown"),
        ('"-m"', '/* "--privileged", */ "-m"', ""),
        ('"dev",', '"dev", "novel": 1,', "unread:unknown"),
        ('"dev",', '"dev", "build": {"options": ["--network=host"]},', "unread:unknown"),
        ('"dev",', '"dev", "remoteUser": "root",', "root-user:high"),
        ('"dev",', '"dev", "initializeCommand": "make",', "unconfined:high"),
        ('"dev",', '"dev", "mounts": [{"type": "bind", "source": "/run/docker.sock"}],', SOCKET),
        ('"dev",', '"dev", "mounts": ["type=bind,target=/k,readonly,'
         'source=${localEnv:HOME}${localEnv:USERPROFILE}/.aws"],',
         "host-mount:high credential:high"),
    ],
    "kubernetes.yaml": [
        (MAIN, MAIN + "            privileged: true\n", "privileged:critical"),
        (MAIN, MAIN + "            runAsUser: 0\n", "root-user:high"),
        (MAIN, MAIN + "            runAsNonRoot: false\n", "root-user:unknown"),
        (MAIN, MAIN + "            seccompProfile: {type: Unconfined}\n", "unconfined:high"),
        (POD, POD + "      hostNetwork: true\n", "host-namespace:high open-network:high"),
        (POD, POD + "      hostPID: false\n", ""),
        (POD, POD + "      resourceClaims: [{name: gpu, resourceClaimName: a}]\n", "device:high"),
        ("resources: {", "resources: {claims: [{name: gpu}], ", "device:high"),
        ("resources:", "livenessProbe: {httpGet: {port: 80}}\n          resources:", ""),
        ("resources:", "livenessProbe: {httpGet: {host: a, port: 80}}\n          resources:",
         "unread:unknown"),
        ("emptyDir: {}", "flexVolume: {driver: a}", "unread:unknown"),
        (POD, "", "credential:unknown"),
        ("emptyDir: {}", "hostPath: {path: /run/containerd/containerd.sock}", SOCKET),
        ("emptyDir: {}}", "emptyDir: {}}\n        - {name: x, hostPath: {path: /etc}}",
         "host-mount:low"),
        ("emptyDir: {}", "secret: {secretName: login}", "credential:medium"),
        ("limits:", "requests:", "no-limits:medium"),
        ("values: [job]", "values: [other]", "open-network:unknown"),
        ("closed, namespace: lab", "closed", "open-network:unknown"),
        ("[Egress]", "[Egress]\n  novel: 1", "unread:unknown"),
        ("[Egress]", "[Ingress]", "open-network:unknown"),
        ("[Egress]", "[Egress]\n  egress: [{}]", "open-network:high"),
        ("[Egress]", "[Egress]\n  egress: [{to: [{podSelector: {}}]}]", "open-network:low"),
        ("---", "---\n{apiVersion: example.org/v1, kind: Flow}\n---", "unread:unknown"),
        ("---", "---\n{apiVersion: v1, kind: Service}\n---", ""),
    ],
    "config.json": [
        ('{"type": "pid"}, ', "", "host-namespace:critical"),
        ('{"type": "network"}, ', "", "host-namespace:high open-network:high"),
        ('"ipc"}', '"ipc", "path": "/proc/7/ns/ipc"}', "host-namespace:unknown"),
        ('"uid": 1000', '"uid": 0', "root-user:low"),
        ('"containerID": 0, "hostID": 100000', '"containerID": 1000, "hostID": 0',
         "root-user:high"),
        ('"bounding": []', '"bounding": ["CAP_SYS_MODULE"]', "capability:critical"),
        ('"mounts": [', '"MOUNTS": [{"Type": "bind", "Source": "/run/docker.sock"}, ', SOCKET),
        ('"seccomp"', '"sysctl"', "unconfined:high"),
        ("ERRNO", "ALLOW", "unconfined:medium"),
        ('"maskedPaths"', '"sysctl"', "unconfined:high"),
        ('"allow": false', '"allow": true', "device:critical"),
        ('"type": "proc", "source": "proc"', '"source": "/srv", "options": ["rbind"]',
         "host-mount:high"),
    ],
    "inspect.json": [
        ('"Privileged": false', '"Privileged": true', "privileged:critical"),
        ('"User": "1000"', '"User": ""', "root-user:high"),
        ('"Config": {', '"User": "", "Image": "job", "Labels": {',
         "root-user:unknown unpinned-image:medium"),
        ('"PidsLimit": 64', '"PidsLimit": null', "no-limits:medium"),
        ('"PidsLimit": 64', '"PidsLimit": Infinity', "no-limits:medium"),
        ('"Privileged": false', '"privileged": true', "privileged:critical"),
        ('"Privileged": false', '"PublishAllPorts": true', "open-network:low"),
        ('"volume"', '"bind"', "host-mount:high"),
        ("cache:/cache", "/var/run/docker.sock:/s:ro", SOCKET),
        ('{"none": {}}', '{"bridge": {}}', "open-network:high"),
        ('["/proc/kcore"]', "[]", "unconfined:high"),
        ('privileges"', r'privileges", "seccomp={\"defaultAction\":\"SCMP_ACT_ERRNO\"}"', ""),
    ],
}


@pytest.mark.parametrize("name, old, new, expected",
                         [(name, *row) for name, rows in CHANGES.items() for row in rows])
def test_each_format_by_its_own_rules(caller, name, old, new, expected):
    expect(audit_changed(caller, name, old, new), expected)


@pytest.mark.parametrize("name, places", {
    "compose.yaml": ["", "services/job", "services/job/deploy/resources", "networks/inside",
                     "services/job/volumes/2"],
    "kubernetes.yaml": ["spec/template/spec" + rest for rest in (
        "", "/securityContext", "/volumes/0", "/containers/0", "/containers/0/securityContext")],
    "config.json": ["", "process", "linux", "linux/resources", "mounts/0"],
    "inspect.json": ["0", "0/Config", "0/HostConfig"],
}.items())
def test_a_key_that_is_not_known_is_never_a_pass(caller, name, places):
    for place in places:
        documents = list(yaml.safe_load_all(SEALED[name]))
        inner = documents[0]
        for step in filter(None, place.split("/")):
            inner = inner[int(step) if step.isdigit() else step]
        inner["novel"] = True
        report = audit(caller, "-", input=yaml.safe_dump_all(documents))
        expect(report, "unread:unknown")
        assert "the key novel" in report["findings"][0]["message"]


def test_every_container_of_every_workload_is_judged(caller):
    def spec():
        return {key: [{"name": key, "image": "job", "securityContext": {"privileged": True}}]
                for key in ("initContainers", "containers", "ephemeralContainers")}

    template = {"template": {"spec": spec()}}
    items = [{"kind": "Pod", "spec": spec()}, {"kind": "PodTemplate", **template},
             {"kind": "CronJob", "spec": {"jobTemplate": {"spec": template}}}]
    items += [{"kind": kind, "spec": template} for kind in (
        "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job",
        "Rollout")]
    report = audit(caller, "-", input=json.dumps({"kind": "List", "items": items}))
    privileged = {each["container"] for each in report["findings"] if each["rule"] == "privileged"}
    assert len(privileged) == len(report["containers"]) == 30


def test_a_network_policy_counts_from_another_file(caller):
    pod, policy = SEALED["kubernetes.yaml"].split("---")
    caller.write("pod.yaml", pod), caller.write("policy.yaml", policy)
    assert [audit(caller, *names)["verdict"] for names in
            (["pod.yaml"], ["policy.yaml"], ["pod.yaml", "policy.yaml"])] == \
        ["unknown", "unknown", "pass"]


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them_give_the_same_findings(caller, name):
    text = SEALED[name].replace(*CHANGES[name][0][:2], 1)
    plain = audit(caller, caller.write(name, text))
    assert plain["findings"]
    for encoding in "utf-8", "utf-16-le", "utf-16-be":
        saved = ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)
        assert audit(caller, caller.write(name, saved)) == plain


def bomb(levels):
    return "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n"
                   for n in range(levels)) + "services: {}\n"


@pytest.mark.parametrize("text, cause", [
    (bomb(12), "aliases"),
    ("---\n".join([bomb(5)] * 2000), "aliases"),
    ("#" * (4 << 20) + "\n", "the most is 4M"),
    ("[" * 1000, "nested"),
    ("services:\n  a: {image: a, command: [" + "x," * 20000 + "]}\n" +
     "".join(f"  b{n}: {{extends: a}}\n" for n in range(2000)), "too much"),
    ("", "empty"),
    ("name: no container\n", "describes no container"),
    ("services: {a: {extends: b}, b: {extends: a}}", "circle"),
    ("services:\n  a:\n    privileged: [true]\n", "line 3: expected one value in privileged"),
    ("services:\n  a:\n    privileged: maybe\n", "line 3: expected true or false"),
    ("kind: Pod\nspec: {{ .Values.spec }}\n", "template"),
    ('{"image": "a", // b\n "privileged": true "c": 1}', "line 2"),
    ('{"HostConfig": {"Privileged": false, "privileged": true}}', "two spellings"),
    ("#!/bin/sh\ndocker run --privileged node\n", "after --"),
], ids=range(14))
def test_what_cannot_be_read_is_refused_with_its_cause(caller, text, cause):
    result = caller("audit", caller.write("file", text))
    assert (result.returncode, result.stdout) == (2, "") and cause in only_line(result)


@pytest.mark.parametrize("words, cause", [
    ([], "nothing to audit"),
    (["docker", "run", "--privileged", "node"], "after --"),
    (["missing.yaml"], "missing.yaml"),
    (["--", "docker", "compose", "run", "job"], "expected docker run"),
    (["--", "docker", "run", "--rm"], "no image"),
    (["--", "docker", "run", "-v"], "needs a value"),
    (["--", "docker run a && docker run b"], "several commands"),
    (["--sarif", "--json", "file"], "keep one"),
    (["--suggest", "--container=x", "--", "docker run a"], "no container is called x"),
])
def test_wrong_usage_names_its_cause(caller, words, cause):
    result = caller("audit", *words)
    assert result.returncode == 2 and cause in only_line(result)


@pytest.mark.parametrize("form", [[], ["--json"], ["--sarif"], ["--suggest"]])
def test_output_holds_no_credential_and_no_control_code(caller, form):
    caller.write("file", json.dumps({"services": {"a\x1b[2J\u202e\nimage: x": {
        "image": "me:hunter22@example.org/job",
        "command": "login --password hunter22",
        "volumes": [f"/srv/{TOKEN}/\x1b]0;x\x07:/x"],
        "environment": [f"A={TOKEN}", "DB_PASSWORD=${X:-hunter22}", TOKEN, "B=\x9b1m",
                        "URL=postgres://me:password@db/hunter22"],
    }}}))
    result = caller("audit", *form, "file")
    shown = result.stdout + result.stderr
    assert "DB_PASSWORD" in shown and "command holds a credential" in shown
    assert TOKEN[4:20] not in shown and "hunter22" not in shown
    assert shown.replace("\n", "").isprintable() and "\nimage: x" not in shown


def test_sarif_has_the_same_findings(caller):
    caller.write("a b.yaml", "services:\n  a:\n    image: a\n    privileged: true\n")
    result = caller("audit", "--sarif", "a b.yaml")
    log = json.loads(result.stdout)
    (run,) = log["runs"]
    assert (result.returncode, log["version"]) == (1, "2.1.0")
    places = [each["locations"][0]["physicalLocation"] for each in run["results"]]
    assert all(place["artifactLocation"] == {"uri": "a%20b.yaml", "uriBaseId": "%SRCROOT%"}
               for place in places)
    assert run["columnKind"] == "unicodeCodePoints"
    assert [(run["tool"]["driver"]["rules"][each["ruleIndex"]]["id"], place["region"]["startLine"])
            for each, place in zip(run["results"], places)] == \
        [(each["rule"], each["line"]) for each in audit(caller, "a b.yaml")["findings"]]
    assert (run["results"][-1]["ruleId"], run["results"][-1]["level"]) == ("privileged", "error")


def check_suggestion(caller, *words):
    result = caller("audit", "--suggest", *words)
    assert result.returncode == 0, result.stderr
    check = caller("profile", "check", "--json", caller.write("suggested.yaml", result.stdout))
    assert check.returncode == 0, result.stdout + check.stdout + check.stderr
    return json.loads(check.stdout)


@pytest.mark.parametrize("name", FILES)
def test_a_suggestion_passes_profile_check_and_keeps_the_limits(caller, name):
    limits = check_suggestion(caller, caller.write(name, SEALED[name]))["limits"]
    assert limits["memory"] == ("1G" if name == "devcontainer.json" else "512M")


def test_a_suggestion_grants_what_it_can_and_says_what_it_dropped(caller):
    caller.write("app/src/main.txt", "the input\n")
    caller.write("app/compose.yaml", f"""
services:
  first: {{image: a}}
  job:
    image: a
    privileged: true
    volumes: ["./src:/app", "./missing:/m", "/etc:/e:ro", "/usr/share:/data:ro", "~/.ssh:/k"]
    environment: {{MODE: 'very "fast"', API_TOKEN: {TOKEN}, "no name": 1}}
""")
    words = "app/compose.yaml", "--container=job"
    grants = check_suggestion(caller, *words)["grants"]
    assert sorted(grant["kind"] for grant in grants) == ["env", "input", "mount"]
    job = caller.sh("cat src/main.txt; echo $MODE", "--profile=suggested.yaml")
    assert job.stdout == 'the input\nvery "fast"\n'
    dropped = "\n".join(audit(caller, "--suggest", *words)["suggestion"]["dropped"])
    for thing in "privileged", "./missing", "/etc", "~/.ssh", "API_TOKEN", "first", "writing":
        assert thing in dropped


@pytest.mark.parametrize("name", [".netrc", ".env", "client.p12", "notes.txt"])
def test_a_mounted_file_is_a_credential_by_its_name(caller, name):
    shown = caller("audit", "--", "docker", "run", "-v", f"/srv/app/{name}:/x:ro", "img").stdout
    assert any("credential" in line and name in line for line in shown.splitlines()) == \
        (name != "notes.txt"), shown


def test_a_waiver_accepts_only_the_findings_that_it_names(caller):
    line = ("--", "docker run --network none --read-only --user 1 --cap-drop ALL --memory 1g "
            "--pids-limit 9 --security-opt apparmor=unconfined --security-opt seccomp=unconfined "
            "node@sha256:" + "0" * 64)
    first = "waive:\n- {rule: unconfined, match: AppArmor, why: \"it has \\e[31m none\"}\n"
    caller.write("some.yaml", first)
    caller.write("all.yaml", first + "- {rule: unconfined, why: a test}\n")
    some = caller("audit", "--waive", "some.yaml", *line)
    assert some.returncode == 1 and some.stdout.count("Waived: it has ") == 1
    assert "\x1b" not in some.stdout
    result = caller("audit", "--sarif", "--waive", "all.yaml", *line)
    [run] = json.loads(result.stdout)["runs"]
    assert (result.returncode, run["properties"]["verdict"]) == (0, "waived")
    assert [{"kind": "external", "justification": "a test"}] in [
        each.get("suppressions") for each in run["results"]]
    for text, words in (("waive: [{rule: unconfined}]", "a rule, a why"),
                        ("a: b", "expected a list"),
                        ("waive: [{rule: none, why: a}]", "no rule"),
                        ("waive: [{rule: unconfined, why: a, macth: b}]", "perhaps a match")):
        caller.write("bad.yaml", text)
        result = caller("audit", "--waive", "bad.yaml", *line)
        assert result.returncode == 2 and words in result.stderr, result.stderr
