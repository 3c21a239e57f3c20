/* The flags of `docker run` and `podman run`. Every flag must be known, since only that tells its
 * value from the image's name. */
#include <string.h>

#include "base/word_list.h"
#include "judges/audit/readers.h"

#define IGNORED FACT_KIND_COUNT

struct run_flag {
    const char *names;
    enum fact_kind kind;
    bool is_switch;
    const char *when_on; /* what a switch stands for, if not "true" */
};

static const struct run_flag run_flags[] = {
    { "--privileged", FACT_PRIVILEGED, true },
    { "--use-api-socket", FACT_API_SOCKET, true },
    { "--read-only", FACT_READ_ONLY, true },
    { "-P --publish-all", FACT_PORT, true, "all that the image exposes" },
    { "--env-host", FACT_VARIABLES_FROM, true, "the caller's whole environment" },
    { "-u --user", FACT_USER },
    { "-m --memory", FACT_MEMORY },
    { "--cpus", FACT_CPUS },
    { "--cpu-quota --cpuset-cpus", FACT_CPU_SHARE },
    { "--pids-limit", FACT_PIDS },
    { "--pid", FACT_PID_MODE },
    { "--ipc", FACT_IPC_MODE },
    { "--uts", FACT_UTS_MODE },
    { "--userns", FACT_USER_MODE },
    { "--cgroupns", FACT_CGROUP_MODE },
    { "--runtime", FACT_RUNTIME },
    { "--net --network --pod --pod-id-file", FACT_NETWORK },
    { "-p --publish", FACT_PORT },
    { "--cap-add", FACT_CAP_ADD },
    { "--cap-drop", FACT_CAP_DROP },
    { "--device", FACT_DEVICE },
    { "--device-cgroup-rule", FACT_DEVICE_RULE },
    { "--gpus", FACT_GPU },
    { "--security-opt", FACT_SECURITY_OPTION },
    { "-v --volume", FACT_VOLUME },
    { "--mount", FACT_MOUNT },
    { "--volumes-from", FACT_VOLUMES_FROM },
    { "-e --env --env-merge", FACT_VARIABLE },
    { "--env-file", FACT_VARIABLES_FROM },
    { "--secret", FACT_SECRET },
    { "--entrypoint", FACT_WORD },
    { "-d --detach -i --interactive -t --tty -q --quiet --rm --rmi --init --help --no-healthcheck "
      "--oom-kill-disable --sig-proxy --disable-content-trust --http-proxy --no-hosts "
      "--no-hostname --passwd --read-only-tmpfs --replace --tls-verify --unsetenv-all",
      IGNORED, true },
    { "-a --attach -c --cpu-shares -h --hostname -l --label -w --workdir --add-host --annotation "
      "--arch --authfile --blkio-weight --blkio-weight-device --cert-dir --cgroup-parent "
      "--chrootdirs --cidfile --conmon-pidfile --cpu-count --cpu-percent --cpu-period "
      "--cpu-rt-period --cpu-rt-runtime --cpuset-mems --creds --decryption-key --detach-keys "
      "--device-read-bps --device-read-iops --device-write-bps --device-write-iops --dns --dns-opt "
      "--dns-option --dns-search --domainname --expose --gidmap --group-add --group-entry "
      "--health-cmd --health-interval --health-on-failure --health-retries --health-start-interval "
      "--health-start-period --health-startup-cmd --health-startup-interval "
      "--health-startup-retries --health-startup-success --health-startup-timeout --health-timeout "
      "--hosts-file --hostuser --image-volume --init-ctr --init-path --io-maxbandwidth "
      "--io-maxiops "
      "--ip --ip6 --isolation --kernel-memory --label-file --link --link-local-ip --log-driver "
      "--log-opt --mac-address --memory-reservation --memory-swap --memory-swappiness --name "
      "--net-alias --network-alias --oom-score-adj --os --passwd-entry --personality --pidfile "
      "--platform --pull --requires --restart --retry --retry-delay --sdnotify --shm-size "
      "--shm-size-systemd --stop-signal --stop-timeout --storage-opt --subgidname --subuidname "
      "--sysctl --systemd --timeout --tmpfs --tz --uidmap --ulimit --umask --unsetenv --variant "
      "--volume-driver",
      IGNORED },
};

/* -p and -P differ, so the case of letters counts. */
static const struct run_flag *find_flag(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(run_flags); i++)
        if (list_has(run_flags[i].names, name))
            return &run_flags[i];
    return NULL;
}

static void add_flag(struct container *container, const struct run_flag *flag, const char *name,
                     struct fact value)
{
    value.key = name;
    if (flag->when_on)
        value.text = fact_is_false(value) ? NULL : flag->when_on;
    /* A pod's network is the pod's, whatever it is called. */
    if (value.text && strncmp(name, "--pod", 5) == 0)
        value.text = source_text(container->source, "pod:%s", value.text);
    if (flag->kind != IGNORED)
        container_add(container, flag->kind, value);
}

/* An unknown flag may or may not take the next word, so what follows it is uncertain. */
static size_t skip_unknown(struct container *container, const char *name, bool has_value,
                           const struct fact *words, size_t count)
{
    finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, words->line,
                "Audit the running container: docker inspect ID | cordon audit -",
                "the flag %s is not one that cordon judges", source_quote(container->source, name));
    if (has_value)
        return 1;
    container->partial |= count > 1 && *words[1].text != '-';
    return count > 2 && *words[1].text != '-' && *words[2].text == '-' ? 2 : 1;
}

/* `attached` is the value in the flag's own word, or NULL. Gives the number of words used. */
static size_t take_flag(struct container *container, const char *name, const char *attached,
                        const struct fact *words, size_t count)
{
    const struct run_flag *flag = find_flag(name);
    if (!flag)
        return skip_unknown(container, name, attached != NULL, words, count);
    if (attached || flag->is_switch)
        add_flag(container, flag, name, fact_saying(*words, attached ? attached : "true"));
    else if (count > 1)
        add_flag(container, flag, name, words[1]);
    else
        source_refuse(container->source, words->line, "%s needs a value", name);
    return attached || flag->is_switch || count == 1 ? 1 : 2;
}

/* -it, -itv PATH, -u1000, -e=NAME */
static size_t take_letters(struct container *container, const struct fact *words, size_t count)
{
    for (const char *letter = words->text + 1;; letter++) {
        const char *name = source_text(container->source, "-%c", *letter), *rest = letter + 1;
        const struct run_flag *flag = find_flag(name);
        if (!*rest || *rest == '=' || !flag || !flag->is_switch ||
            !source_spend(container->source, 1000))
            return take_flag(container, name, *rest ? rest + (*rest == '=') : NULL, words, count);
        add_flag(container, flag, name, fact_saying(*words, "true"));
    }
}

static size_t take_word(struct container *container, const struct fact *words, size_t count)
{
    if (words->text[1] != '-')
        return take_letters(container, words, count);
    size_t length = strcspn(words->text, "= ");
    const char *name = source_text(container->source, "%.*s", (int)length, words->text);
    return take_flag(container, name, words->text[length] ? words->text + length + 1 : NULL, words,
                     count);
}

size_t read_run_flags(struct container *container, const struct fact *words, size_t count)
{
    size_t at = 0;
    while (at < count && *words[at].text == '-' && words[at].text[1]) {
        if (strcmp(words[at].text, "--") == 0)
            return at + 1;
        if (!source_spend(container->source, 1000))
            return count;
        at += take_word(container, words + at, count - at);
    }
    return at;
}
