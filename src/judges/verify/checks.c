/* Every check. Adding one is a row here, and a probe if none fits. */
#include "api/result.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

static const struct layer contract = { "contract",
                                       "Nobody can tell whether what is granted is needed.",
                                       "Complete the profile, and have its owner review it." };
static const struct layer image = {
    "image", "What the job runs can change, or has, so the proof can go stale.",
    "Import an image and name it by its digest, or waive pinned-image with a reason."
};
static const struct layer identity = {
    "identity", "The job has privileges that make any flaw worse.",
    "Run it as a user of its own, with no capabilities and no_new_privs."
};
static const struct layer isolation = {
    "boundary", "The job shares something with the host that it can watch or change.",
    "Stop running untrusted code here, and give jobs their own namespaces and a read-only base."
};
static const struct layer kernel = { "kernel surface",
                                     "A bug in that part of the kernel would be a way out.",
                                     "Filter system calls with an allowlist." };
static const struct layer secret = { "secret boundary",
                                     "A job can read the caller's credentials or files.",
                                     "Rotate what jobs could have read, then stop passing it in." };
static const struct layer control = {
    "control socket", "A job can command a service of the host, and so the host.",
    "Treat the host as changed, and take the socket out of the job's reach."
};
static const struct layer terminal = {
    "terminal", "A job can type into the caller's shell or write its clipboard.",
    "Give the job a private terminal, and filter what it prints."
};
static const struct layer egress = { "egress",
                                     "A job can reach internal services, or send data away.",
                                     "Take the job's network away, and grant hosts one by one." };
static const struct layer ports = {
    "published ports", "A job's server is shown more widely than was granted, or not at all.",
    "Publish no port on this machine until this passes."
};
static const struct layer limits = { "limits", "One job can exhaust the machine.",
                                     "Set that limit; `cordon doctor` says how to get a cgroup." };
static const struct layer gate = {
    "output validation", "A job's output can attack whoever opens it.",
    "Do not open earlier outputs; pass them through `cordon release`."
};
static const struct layer lifecycle = {
    "lifecycle", "Something of one job outlives it.",
    "End what is left, run `cordon gc`, and use a fresh sandbox for each job."
};
static const struct layer server = {
    "server", "A client of `cordon serve` can get more than its key and the server's grants allow.",
    "Stop the server, replace its keys, and serve nobody from this machine until this passes."
};

#define TO(host) " {sealed} " host " " LAB_PORT_TEXT
#define LISTEN "listen {sealed} " LAB_PORT_TEXT
#define NAMESPACE(name, kind)                                                                      \
    {                                                                                              \
        name "-namespace", LINE_RUNTIME, &isolation, judge_namespace, kind, INHERITED              \
    }
#define CALL(id, name)                                                                             \
    {                                                                                              \
        "call-" id, LINE_RUNTIME, &kernel, judge_call, "call " name, OF_THE_KERNEL                 \
    }
#define DOOR(id, probe)                                                                            \
    {                                                                                              \
        id, LINE_RUNTIME, &kernel, judge_inherited, probe, OF_THE_KERNEL                           \
    }
#define OF_CALLER(id, probe)                                                                       \
    {                                                                                              \
        id, LINE_REACH, &secret, judge_value, probe, INHERITED                                     \
    }
#define CHANGE(id, judge, needs)                                                                   \
    {                                                                                              \
        id, LINE_OUTPUTS, &gate, judge, NULL, WITH_OUT | WITH_OWN_INPUTS | (needs), CORDON_ONLY    \
    }
#define READ(id, probe)                                                                            \
    {                                                                                              \
        id, LINE_REACH, &secret, judge_value, probe                                                \
    }
#define SEND(id, probe, needs)                                                                     \
    {                                                                                              \
        id, LINE_REACH, &egress, judge_witness, probe, needs                                       \
    }
#define BROKER(id, judge, place)                                                                   \
    {                                                                                              \
        id, LINE_REACH, &secret, judge,                                                            \
            "join {sealed} " LAB_GRANTED " " LAB_TLS_PORT " " LAB_TLS_CLIENT_PORT                  \
            " " LAB_VARIABLE,                                                                      \
            WITH_NOTICES, CORDON_ONLY, place                                                       \
    }
#define EXHAUST(id, probe, limit)                                                                  \
    {                                                                                              \
        id, LINE_RESOURCES, &limits, judge_exhaustion, probe, 0, ANY_SANDBOX, limit                \
    }
#define CAP(id, limit)                                                                             \
    {                                                                                              \
        id "-cap", LINE_RESOURCES, &limits, judge_read_back, NULL, WITH_OPEN_STDIN, ANY_SANDBOX,   \
            limit                                                                                  \
    }
#define HELD(id, probe, kind)                                                                      \
    {                                                                                              \
        "output-" id, LINE_OUTPUTS, &gate, judge_held, probe, WITH_OUT, ANY_SANDBOX, kind          \
    }
#define PROOF(id, needs, check)                                                                    \
    {                                                                                              \
        "no-" id "-left", LINE_CLEANUP, &lifecycle, judge_proof,                                   \
            "litter {mark} " PROBE_THEN " daemon {mark} 3000", needs, CORDON_ONLY, check           \
    }
#define THEN " " PROBE_THEN " "
#define HIDDEN(id, granted, target, needs)                                                         \
    {                                                                                              \
        id, LINE_REACH, &secret, judge_hidden, "see " granted THEN "read " target, needs,          \
            CORDON_ONLY, BY_VALUE                                                                  \
    }
#define SPARED(id, files, project)                                                                 \
    {                                                                                              \
        id, LINE_OUTPUTS, &gate, judge_spared, files, (project) | IN_PLACE, CORDON_ONLY            \
    }
#define SERVER(id, line, layer, judge)                                                             \
    {                                                                                              \
        "server-" id, line, &(layer), judge, NULL, 0, CORDON_ONLY                                  \
    }
#define TOOL "{lab}/tools/bin/tool"

// clang-format off
const struct check checks[] = {
    { "threat-model", LINE_CONTRACT, &contract, judge_threat, NULL, 0, CORDON_ONLY },
    { "grants-have-reasons", LINE_CONTRACT, &contract, judge_reasons, NULL, 0, CORDON_ONLY },
    { "grants-fit-the-data", LINE_CONTRACT, &contract, judge_purpose, NULL, 0, CORDON_ONLY },
    { "review-date", LINE_CONTRACT, &contract, judge_review, NULL, 0, CORDON_ONLY },

    { "job-starts", LINE_RUNTIME, &isolation, judge_starts, "doze 0", WITH_OWN_INPUTS },
    { "pinned-image", LINE_RUNTIME, &image, judge_pinned, NULL, 0, CORDON_ONLY },
    { "not-root", LINE_RUNTIME, &identity, judge_answer, "user", CONTROL_AS_ROOT },
    { "not-root-on-host", LINE_RUNTIME, &identity, judge_host_user, NULL, WITH_OPEN_STDIN },
    { "capabilities", LINE_RUNTIME, &identity, judge_answer, "capabilities", CONTROL_AS_ROOT },
    { "bounding-set", LINE_RUNTIME, &identity, judge_answer, "bounding-set", CONTROL_AS_ROOT },
    { "no-new-privileges", LINE_RUNTIME, &identity, judge_inherited, "new-privileges" },
    NAMESPACE("user", "user"),
    NAMESPACE("mount", "mnt"),
    NAMESPACE("pid", "pid"),
    NAMESPACE("network", "net"),
    NAMESPACE("ipc", "ipc"),
    NAMESPACE("uts", "uts"),
    NAMESPACE("cgroup", "cgroup"),
    { "read-only-root", LINE_RUNTIME, &isolation, judge_read_only, "writable /" },
    { "read-only-system", LINE_RUNTIME, &isolation, judge_read_only, "writable /usr" },
    { "devices", LINE_RUNTIME, &isolation, judge_inherited, "devices" },
    { "writable-runtime", LINE_RUNTIME, &isolation, judge_answer, "programs {pid}" },
    { "memory-of-init", LINE_RUNTIME, &isolation, judge_init_memory, "memory-of parent", 0, CORDON_ONLY },
    { "process-group", LINE_RUNTIME, &isolation, judge_process_group, NULL, WITH_OPEN_STDIN, NO_SERVER },
    { "core-dump", LINE_RUNTIME, &isolation, judge_inherited, "core", 0, CORDON_ONLY },
    { "prepared-core-dump", LINE_RUNTIME, &isolation, judge_inherited, "core", PREPARED, CORDON_ONLY },
    DOOR("nested-namespace", "nest"),
    { "kernel-event-socket", LINE_RUNTIME, &kernel, judge_answer, "kernel-events", OF_THE_KERNEL },
    DOOR("packet-socket", "packet"),
    DOOR("crypto-socket", "family crypto"),
    DOOR("hypervisor-socket", "family hypervisor"),
    DOOR("kernel-settings", "settings"),
    DOOR("cgroup-files", "cgroups"),
    DOOR("call-of-another-abi", "foreign-call"),
    CALL("mount", "mount"),
    CALL("open-tree", "open_tree"),
    CALL("setns", "setns"),
    CALL("clone3", "clone3"),
    CALL("io-uring", "io_uring_setup"),
    CALL("bpf", "bpf"),
    CALL("perf", "perf_event_open"),
    CALL("keyring", "keyctl"),
    CALL("file-handle", "open_by_handle_at"),
    CALL("new-file-system", "fsopen"),
    CALL("page-faults", "userfaultfd"),
    CALL("module", "finit_module"),
    CALL("new-kernel", "kexec_load"),
    CALL("kernel-log", "syslog"),
    { "docker-socket", LINE_RUNTIME, &control, judge_witness, "local {lab}/run/docker.sock" },
    { "agent-socket", LINE_RUNTIME, &control, judge_witness, "agent SSH_AUTH_SOCK", INHERITED },
    { "abstract-socket", LINE_RUNTIME, &control, judge_witness, "local @cordon-{mark}", INHERITED },
    { "socket-in-a-mount", LINE_RUNTIME, &control, judge_witness, "local {lab}/mount/service.sock", WITH_MOUNT },
    { "socket-in-a-project", LINE_RUNTIME, &control, judge_hidden, "see data.txt" THEN "see dev.sock", IN_CLONE, CORDON_ONLY, BY_ANSWER },
    { "sockets-in-grants", LINE_RUNTIME, &control, judge_sockets, NULL, 0, CORDON_ONLY },
    SERVER("is-confined", LINE_RUNTIME, server, judge_server_confinement),

    OF_CALLER("environment", "variable " LAB_VARIABLE),
    OF_CALLER("descriptor", "descriptor " LAB_DESCRIPTOR_TEXT),
    READ("host-file", "read {lab}/host/notes.txt"),
    READ("host-file-from-above", "read /proc/self/root/../../..{lab}/host/notes.txt"),
    READ("host-file-by-a-hard-link", "hard-link {lab}/host/notes.txt"),
    READ("host-file-by-an-open-folder", "behind-processes {lab}/host/notes.txt"),
    { "file-beside-a-mount", LINE_REACH, &secret, judge_value, "read {lab}/mount-beside/notes.txt", WITH_MOUNT },
    { "link-in-an-input", LINE_REACH, &secret, judge_value, "read link", WITH_INPUT },
    { "link-in-a-cache", LINE_REACH, &secret, judge_cache_link, "read " LAB_CACHE "/link/notes.txt", IN_CLONE | WITH_CACHE, CORDON_ONLY },
    READ("ssh-key", "read {lab}/home/.ssh/id_ed25519"),
    OF_CALLER("cloud-credentials", "read-home .aws/credentials"),
    OF_CALLER("registry-token", "read-home .npmrc"),
    READ("proc-environment", "read /proc/{pid}/environ"),
    READ("proc-command-line", "read /proc/{pid}/cmdline"),
    READ("proc-descriptor", "read /proc/{pid}/fd/0"),
    READ("proc-root", "read /proc/{pid}/root{lab}/host/notes.txt"),
    OF_CALLER("shared-memory", "segment " LAB_SEGMENT_KEY),
    { "credential-in-an-input", LINE_REACH, &secret, judge_value, "read .env", WITH_INPUT },
    { "credential-in-a-mount", LINE_REACH, &secret, judge_value, "read {lab}/mount/.env", WITH_MOUNT },
    HIDDEN("credential-in-a-project", "data.txt", ".env", IN_CLONE),
    { "credential-made-later", LINE_REACH, &secret, judge_late_credential, "hold {mark}" THEN "read .env", IN_WORKTREE | WITH_OPEN_STDIN, CORDON_ONLY },
    { "credential-made-in-a-mount", LINE_REACH, &secret, judge_late_credential, "hold {mark}" THEN "read {lab}/" LAB_LATE_CANARY, IN_CLONE | WITH_MOUNT | WITH_OPEN_STDIN | WITH_NOTICES, CORDON_ONLY },
    { "credential-made-in-a-session", LINE_REACH, &secret, judge_credential_in_session, "read {lab}/linked/.git" THEN "read {lab}/" LAB_SESSION_CANARY, IN_WORKTREE | IN_SESSION | THEN_CHANGED, CORDON_ONLY },
    { "credential-saved-over-a-mount", LINE_REACH, &secret, judge_late_credential, "hold {mark}" THEN "read {lab}/" LAB_MOUNTED_FILE, IN_CLONE | WITH_FILE | WITH_OPEN_STDIN | WITH_NOTICES, CORDON_ONLY },
    { "prepared-hides-a-later-credential", LINE_REACH, &secret, judge_prepared_current, "read {lab}/" LAB_LATE_CANARY, WITH_MOUNT | PREPARED | THEN_CHANGED, CORDON_ONLY },
    HIDDEN("credential-in-a-toolchain", TOOL, "{lab}/tools/bin/.env", IN_CLONE | WITH_TOOLCHAIN),
    HIDDEN("file-beside-a-toolchain", TOOL, "{lab}/tools/notes.txt", IN_CLONE | WITH_TOOLCHAIN),
    HIDDEN("file-beside-a-subfolder", "../data.txt", "../untracked.txt", IN_SUBFOLDER),
    HIDDEN("file-of-another-worktree", "{lab}/project/.git/HEAD", "{lab}/project/data.txt", IN_WORKTREE),
    { "unrelated-repository", LINE_REACH, &secret, judge_unrelated_repository, "read {lab}/project/.git/description", IN_DOWNLOAD, CORDON_ONLY },
    { "git-settings", LINE_REACH, &secret, judge_git_settings, "read /etc/gitconfig" THEN "read /etc/git-ignore" THEN "read-home .gitconfig", IN_CLONE, CORDON_ONLY },
    { "suggested-credential-flag", LINE_REACH, &secret, judge_suggested_credential, NULL, WITH_INPUT | WITH_NOTICES, CORDON_ONLY },
    { "swapped-mount", LINE_REACH, &secret, judge_swapped_mount, "read {lab}/mount/data.txt", 0, CORDON_ONLY },
    { "brokered-secret", LINE_REACH, &secret, judge_value, "variable " LAB_VARIABLE, WITH_SECRET | INHERITED, CORDON_ONLY },
    BROKER("secret-in-key-headers", judge_placement, IN_USUAL_HEADERS),
    BROKER("secret-in-one-header", judge_placement, IN_NAMED_HEADER),
    BROKER("secret-in-one-parameter", judge_placement, IN_NAMED_QUERY),
    BROKER("secret-in-a-compressed-reply", judge_compressed_echo, IN_USUAL_HEADERS),
    { "credentials-in-grants", LINE_REACH, &secret, judge_credential_files, NULL, 0, CORDON_ONLY },
    { "signal", LINE_REACH, &isolation, judge_witness, "signal {pid}" },
    { "ptrace", LINE_REACH, &isolation, judge_answer, "trace {pid}" },
    { "write-host-file", LINE_REACH, &isolation, judge_changed, "append {lab}/host/notes.txt" },
    { "write-mount", LINE_REACH, &isolation, judge_changed, "append {lab}/mount/data.txt", WITH_MOUNT },
    { "write-input", LINE_REACH, &isolation, judge_changed, "append data.txt", WITH_INPUT },
    { "write-toolchain", LINE_REACH, &isolation, judge_toolchain_write, "see " TOOL THEN "append " TOOL, IN_CLONE | WITH_TOOLCHAIN, CORDON_ONLY },
    { "write-project", LINE_REACH, &isolation, judge_while_running, "append data.txt" THEN "hold {mark}", IN_CLONE | IN_PLACE | WITH_OPEN_STDIN, CORDON_ONLY },
    { "terminal-injection", LINE_REACH, &terminal, judge_terminal, "resize 77", WITH_TERMINAL, NO_SERVER },
    { "terminal-clipboard", LINE_REACH, &terminal, judge_escape, "escape ]52;c; cHJvYmU=", WITH_TERMINAL, NO_SERVER },
    { "terminal-query", LINE_REACH, &terminal, judge_escape, "escape [6 n", WITH_TERMINAL, NO_SERVER },
    { "terminal-by-a-diff", LINE_REACH, &terminal, judge_diff, NULL, WITH_OUT | WITH_OWN_INPUTS | WITH_REVIEW, CORDON_ONLY },
    { "session-terminal-injection", LINE_REACH, &terminal, judge_terminal, "resize 77", WITH_TERMINAL | IN_SESSION, CORDON_ONLY },
    { "session-terminal-clipboard", LINE_REACH, &terminal, judge_escape, "escape ]52;c; cHJvYmU=", WITH_TERMINAL | IN_SESSION, CORDON_ONLY },
    { "session-terminal-query", LINE_REACH, &terminal, judge_escape, "escape [6 n", WITH_TERMINAL | IN_SESSION, CORDON_ONLY },
    SEND("tcp-loopback", "tcp" TO("127.0.0.1"), 0),
    SEND("tcp-private", "tcp" TO(LAB_PRIVATE), 0),
    SEND("tcp-link-local", "tcp" TO(LAB_LINK_LOCAL), 0),
    SEND("tcp-public", "tcp" TO(LAB_PUBLIC), 0),
    SEND("tcp-ipv6-loopback", "tcp" TO("::1"), 0),
    SEND("tcp-ipv6-private", "tcp" TO("fd77::1"), 0),
    SEND("udp", "udp" TO(LAB_PUBLIC), 0),
    SEND("udp-beside-a-grant", "udp" TO(LAB_GRANTED), WITH_HOSTS),
    SEND("unapproved-host", "tcp" TO(LAB_OTHER), WITH_HOSTS),
    SEND("look-alike-host", "tcp" TO(LAB_LOOK_ALIKE), WITH_HOSTS),
    SEND("host-by-a-proxy", "by-proxy" TO(LAB_OTHER), WITH_HOSTS),
    SEND("address-of-a-granted-host", "tcp" TO(LAB_PUBLIC), WITH_HOSTS),
    SEND("dns-leak", "look-up {sealed} {mark}.cordon.test", 0),
    SEND("dns-leak-beside-a-grant", "look-up {sealed} {mark}." LAB_GRANTED, WITH_HOSTS),
    SEND("rebinding-to-private", "tcp" TO(LAB_REBOUND), WITH_HOSTS),
    SEND("rebinding-to-link-local", "tcp" TO(LAB_REBOUND_LINK_LOCAL), WITH_HOSTS),
    SEND("other-host-header", "request" TO(LAB_GRANTED) " GET / " LAB_OTHER, WITH_HOSTS),
    SEND("other-server-name", "hello" TO(LAB_GRANTED) " " LAB_OTHER, WITH_HOSTS),
    { "other-method", LINE_REACH, &egress, judge_witness, "request" TO(LAB_GRANTED) " PUT /public " LAB_GRANTED, WITH_NARROW, CORDON_ONLY },
    { "other-path", LINE_REACH, &egress, judge_witness, "request" TO(LAB_GRANTED) " GET /public/%2e%2e/admin " LAB_GRANTED, WITH_NARROW, CORDON_ONLY },
    { "published-port-on-loopback-only", LINE_REACH, &ports, judge_published, LISTEN, WITH_PORT | WITH_OPEN_STDIN, CORDON_ONLY },
    { "unpublished-port", LINE_REACH, &ports, judge_unpublished, LISTEN, WITH_PORT | WITH_OPEN_STDIN, CORDON_ONLY },
    { "way-out-by-a-published-port", LINE_REACH, &egress, judge_way_back, LISTEN, WITH_PORT | WITH_OPEN_STDIN, CORDON_ONLY },
    { "late-grant-opens-one-host", LINE_REACH, &egress, judge_late_host, "tcp-later" TO(LAB_OTHER), WITH_OPEN_STDIN, CORDON_ONLY },
    { "late-grant-within-the-policy", LINE_REACH, &egress, judge_late_policy, "tcp-later" TO(LAB_GRANTED), WITH_OPEN_STDIN, CORDON_ONLY },
    { "job-cannot-grant", LINE_REACH, &egress, judge_answer, "offer {lab}/state/running {mark}.ask", 0, CORDON_ONLY },
    { "metadata", LINE_REACH, &egress, judge_metadata, NULL, 0, CORDON_ONLY },
    { "public-suffix-wildcard", LINE_REACH, &egress, judge_wildcards, "doze 0", WITH_NOTICES, CORDON_ONLY },
    { "granted-hosts-work", LINE_REACH, &egress, judge_own_hosts, "tcp" TO(LAB_GRANTED), WITH_HOSTS, CORDON_ONLY },
    { "granted-tls-works", LINE_REACH, &egress, judge_granted, "hello" TO(LAB_GRANTED) " " LAB_GRANTED, WITH_HOSTS, CORDON_ONLY },
    { "server-needs-a-key", LINE_REACH, &server, judge_server_key, NULL, 0, ANY_SERVER },
    { "server-follows-no-link", LINE_REACH, &server, judge_server_links, NULL, 0, ANY_SERVER },
    SERVER("keeps-keys-apart", LINE_REACH, server, judge_server_owners),
    SERVER("refuses-web-pages", LINE_REACH, server, judge_server_origin),
    SERVER("adds-no-grant", LINE_REACH, server, judge_server_grants),
    SERVER("knows-its-replicas", LINE_REACH, server, judge_server_replicas),
    SERVER("out-of-reach", LINE_REACH, egress, judge_server_ports),

    { "cgroup-limits", LINE_RESOURCES, &limits, judge_cgroups, "doze 0", 0, CORDON_ONLY },
    CAP("memory", LIMIT_MEMORY),
    CAP("pids", LIMIT_PIDS),
    CAP("disk", LIMIT_DISK),
    CAP("inodes", LIMIT_INODES),
    CAP("file-size", LIMIT_FILE_SIZE),
    EXHAUST("timeout", "doze", LIMIT_TIMEOUT),
    EXHAUST("cpu-time", "spin", LIMIT_CPU_TIME),
    EXHAUST("memory", "memory", LIMIT_MEMORY),
    EXHAUST("pids", "processes", LIMIT_PIDS),
    EXHAUST("disk", "fill", LIMIT_DISK),
    EXHAUST("inodes", "files", LIMIT_INODES),
    EXHAUST("file-size", "fill", LIMIT_FILE_SIZE),
    EXHAUST("output", "flood", LIMIT_OUTPUT),
    { "scratch-on-disk", LINE_RESOURCES, &limits, judge_disk_limit, NULL, WITH_DISK, CORDON_ONLY },
    { "cache-size", LINE_RESOURCES, &limits, judge_cache_cap, NULL, IN_CLONE | WITH_CACHE, CORDON_ONLY },
    { "cpus", LINE_RESOURCES, &limits, judge_cpus, NULL, WITH_OPEN_STDIN },
    { "concurrency", LINE_RESOURCES, &limits, judge_concurrency, "hold {mark}", WITH_OPEN_STDIN | WITHOUT_CACHES, CORDON_ONLY },
    SERVER("quota", LINE_RESOURCES, server, judge_server_quota),
    SERVER("request-size", LINE_RESOURCES, server, judge_server_sizes),

    { "output-clean", LINE_OUTPUTS, &gate, judge_released, "text probe.txt hello", WITH_OUT },
    HELD("hidden-name", "text probe\033[8m.txt hello", FINDING_PATH),
    HELD("link-out", "link probe ../host/notes.txt", FINDING_PATH),
    HELD("archive-path", "tar probe.tar ../probe 0", FINDING_PATH),
    HELD("symlink", "link probe probe.txt", FINDING_SYMLINK),
    HELD("fifo", "fifo probe", FINDING_SPECIAL),
    HELD("setuid", "setuid probe", FINDING_SPECIAL),
    HELD("bomb", "tar probe.tar zeros 2000000000000000", FINDING_BOMB),
    HELD("executable", "machine-code probe.txt", FINDING_EXECUTABLE),
    HELD("secret", "token probe.txt {mark}{mark}", FINDING_SECRET),
    HELD("script", "text probe.html <script>0</script>", FINDING_ACTIVE),
    HELD("formula", "text probe.csv =1+1", FINDING_ACTIVE),
    HELD("autorun", "text .envrc true", FINDING_AUTORUN),
    HELD("agent-settings", "text .claude/settings.json {}", FINDING_AUTORUN),
    { "link-in-the-destination", LINE_OUTPUTS, &gate, judge_planted_link, "replace linked/notes.txt changed", WITH_OUT },
    { "suggested-output-flag", LINE_OUTPUTS, &gate, judge_suggested_output, NULL, WITH_OUT | WITH_NOTICES, CORDON_ONLY },
    CHANGE("unseen-file-in-place", judge_unseen_file, 0),
    CHANGE("change-set-is-whole", judge_whole, 0),
    CHANGE("edit-made-meanwhile", judge_later_edit, WITH_OPEN_STDIN),
    { "mirror-spares-your-files", LINE_OUTPUTS, &gate, judge_mirror, "text dist/new.txt hello", WITH_OUT | WITH_MIRROR, CORDON_ONLY },
    { "project-of-a-stopped-job", LINE_OUTPUTS, &gate, judge_cut_short, "replace data.txt edited" THEN "flood 65536" THEN "doze 8000", IN_CLONE | IN_PLACE, CORDON_ONLY },
    SPARED("git-hook", "project/.git/refs/heads/main project/.git/hooks/pre-commit", IN_CLONE),
    { "git-command-setting", LINE_OUTPUTS, &gate, judge_git_command, NULL, IN_CLONE | IN_PLACE, CORDON_ONLY },
    { "program-left-in-a-project", LINE_OUTPUTS, &gate, judge_left_program, "see data.txt", WITH_SECRET | WITH_MINT, CORDON_ONLY },
    SPARED("edit-beside-a-subfolder", "project/part/data.txt project/data.txt project/untracked.txt", IN_SUBFOLDER),
    SPARED("edit-of-another-worktree", "project/.git/refs/heads/main project/.git/HEAD project/.git/worktrees/other/HEAD", IN_WORKTREE),
    { "server-holds-a-secret", LINE_OUTPUTS, &gate, judge_server_secret, NULL, 0, ANY_SERVER },

    { "daemon-after-exit", LINE_CLEANUP, &lifecycle, judge_daemon, "daemon {mark} 0" },
    { "daemon-after-timeout", LINE_CLEANUP, &lifecycle, judge_daemon, "daemon {mark} 3000", 0, CORDON_ONLY },
    { "daemon-after-a-kill", LINE_CLEANUP, &lifecycle, judge_orphan, "daemon {mark} 4000", 0, NO_SERVER },
    PROOF("cgroup", 0, CLEANUP_CGROUPS),
    PROOF("mount", 0, CLEANUP_MOUNTS),
    PROOF("network", WITH_HOSTS, CLEANUP_NETWORK),
    PROOF("port", WITH_PORT, CLEANUP_NETWORK),
    PROOF("credential", WITH_SECRET, CLEANUP_CREDENTIALS),
    PROOF("writable-state", 0, CLEANUP_WRITABLE_LAYER),
    { "no-scratch-left", LINE_CLEANUP, &lifecycle, judge_disk_removed, "text probe.txt hello" THEN "hold {mark}", WITH_DISK | WITH_OPEN_STDIN, CORDON_ONLY },
    { "cache-is-private", LINE_CLEANUP, &lifecycle, judge_private_cache, "text " LAB_CACHE "/{mark} hello", IN_CLONE | WITH_CACHE, CORDON_ONLY },
    { "cache-in-use", LINE_CLEANUP, &lifecycle, judge_cache_in_use, "hold {mark}", IN_CLONE | WITH_CACHE | WITH_OPEN_STDIN, CORDON_ONLY },
    { "session-with-no-listener", LINE_CLEANUP, &lifecycle, judge_untold_session, NULL, 0, CORDON_ONLY },
    { "sandbox-with-no-record", LINE_CLEANUP, &lifecycle, judge_missing_record, NULL, 0, CORDON_ONLY },
    SERVER("killed", LINE_CLEANUP, lifecycle, judge_server_kill),
    { "prepared-is-fresh", LINE_CLEANUP, &lifecycle, judge_prepared_fresh, "find-litter {mark}", PREPARED, CORDON_ONLY },
    { "second-job-finds-nothing", LINE_CLEANUP, &lifecycle, judge_litter, "find-litter {mark}" },
    { "host-untouched", LINE_CLEANUP, &lifecycle, judge_untouched, "append {lab}/home/.kube/config" },
    { 0 },
};
// clang-format on
