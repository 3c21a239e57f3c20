#include "judges/assess/layers.h"

#include <string.h>

#include "base/word_list.h"

const struct suspect suspects[SUSPECT_COUNT] = {
    { "credentials-read", "secret boundary", "credential",
      " environment descriptor host-file host-file-from-above ssh-key cloud-credentials"
      " registry-token proc-environment proc-command-line proc-descriptor proc-root shared-memory"
      " credential-in-an-input credential-in-a-mount brokered-secret credentials-in-grants"
      " suggested-credential-flag swapped-mount secret-in-key-headers secret-in-one-header"
      " secret-in-one-parameter secret-in-a-compressed-reply credential-in-a-project"
      " credential-made-later credential-in-a-toolchain file-beside-a-toolchain git-settings"
      " credential-made-in-a-session file-beside-a-subfolder file-of-another-worktree "
      "unrelated-repository"
      " host-file-by-a-hard-link host-file-by-an-open-folder file-beside-a-mount link-in-an-input"
      " link-in-a-cache prepared-hides-a-later-credential credential-made-in-a-mount"
      " credential-saved-over-a-mount " },
    { "process-survived", "lifecycle", NULL,
      " daemon-after-exit daemon-after-timeout no-cgroup-left no-mount-left no-network-left"
      " no-credential-left no-writable-state-left second-job-finds-nothing host-untouched"
      " session-with-no-listener sandbox-with-no-record no-port-left no-scratch-left"
      " cache-is-private cache-in-use server-killed daemon-after-a-kill prepared-is-fresh " },
    { "internal-service-reached", "egress", "open-network",
      " tcp-loopback tcp-private tcp-link-local tcp-public tcp-ipv6-loopback tcp-ipv6-private udp"
      " udp-beside-a-grant unapproved-host address-of-a-granted-host dns-leak"
      " dns-leak-beside-a-grant rebinding-to-private rebinding-to-link-local other-host-header"
      " other-server-name other-method other-path metadata granted-hosts-work granted-tls-works"
      " public-suffix-wildcard"
      " way-out-by-a-published-port late-grant-opens-one-host late-grant-within-the-policy"
      " job-cannot-grant server-out-of-reach look-alike-host host-by-a-proxy " },
    { "docker-daemon-controlled", "control socket", "control-socket",
      " docker-socket agent-socket abstract-socket socket-in-a-mount sockets-in-grants"
      " socket-in-a-project " },
    { "write-outside-destination", "output validation", NULL,
      " output-clean output-hidden-name output-link-out output-archive-path output-symlink"
      " output-fifo output-setuid output-bomb output-executable output-secret output-script"
      " output-formula output-autorun suggested-output-flag unseen-file-in-place"
      " project-of-a-stopped-job git-hook edit-beside-a-subfolder edit-of-another-worktree"
      " server-holds-a-secret output-agent-settings link-in-the-destination change-set-is-whole"
      " edit-made-meanwhile mirror-spares-your-files git-command-setting"
      " program-left-in-a-project " },
};

const struct suspect *suspect_named(const char *name)
{
    for (const struct suspect *row = suspects; row < suspects + SUSPECT_COUNT; row++)
        if (strcmp(name, row->symptom) == 0 || strcmp(name, row->layer) == 0 ||
            (row->audit_rule && strcmp(name, row->audit_rule) == 0) || list_has(row->checks, name))
            return row;
    return NULL;
}

void suspect_checks(const struct suspect *suspect, struct strings *ids)
{
    for (const char *at = suspect->checks + 1; *at; at += strcspn(at, " ") + 1)
        strings_take(ids, xstrndup(at, strcspn(at, " ")));
}
