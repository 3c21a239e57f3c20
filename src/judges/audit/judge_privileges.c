/* privileged, root-user, capability and device. */
#include <string.h>

#include "base/text.h"
#include "judges/audit/judges.h"

/* Any other is of medium severity. */
static const struct {
    const char *names;
    enum severity severity;
} capability_grades[] = {
    { "ALL SYS_ADMIN SYS_MODULE SYS_RAWIO DAC_READ_SEARCH", SEVERITY_CRITICAL },
    { "SYS_PTRACE NET_ADMIN BPF PERFMON SYS_BOOT SYS_TIME SYSLOG MAC_ADMIN MAC_OVERRIDE "
      "AUDIT_CONTROL CHECKPOINT_RESTORE",
      SEVERITY_HIGH },
    { "NET_BIND_SERVICE KILL AUDIT_WRITE", SEVERITY_LOW },
};

static const char *const default_capabilities[] = {
    "AUDIT_WRITE",      "CHOWN",   "DAC_OVERRIDE", "FOWNER", "FSETID",  "KILL",   "MKNOD",
    "NET_BIND_SERVICE", "NET_RAW", "SETFCAP",      "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
};

static void judge_privileged(const struct container *container)
{
    struct fact fact = container_last(container, FACT_PRIVILEGED);
    if (fact_is_true(fact))
        finding_add(container, RULE_PRIVILEGED, SEVERITY_CRITICAL, fact.line,
                    remedy_remove(container, fact),
                    "it is privileged, so it has every capability and device, and no filter");
    else if (!judge_doubt(container, RULE_PRIVILEGED, fact) && fact.text && !fact_is_false(fact))
        source_refuse(container->source, fact.line, "expected true or false in %s", fact.key);
}

/* "root", "0", "00:1000" */
bool user_is_root(struct fact user)
{
    if (!user.text)
        return false;
    size_t length = strcspn(user.text, ":"), sign = *user.text == '+' || *user.text == '-';
    return (length == 4 && starts_with(user.text, "root")) ||
           (length > sign && sign + strspn(user.text + sign, "0") == length);
}

static bool names_user(struct fact user)
{
    return user.text && strcspn(user.text, ":");
}

static void report_root(const struct container *container, struct fact user)
{
    const char *mode = container_last(container, FACT_USER_MODE).text;
    bool mapped = mode && (starts_with(mode, "auto") || starts_with(mode, "nomap"));
    finding_add(container, RULE_ROOT_USER, mapped ? SEVERITY_LOW : SEVERITY_HIGH, user.line,
                remedy(container, REMEDY_USER), "it runs as root%s",
                mapped ? " of a user namespace" : "");
}

/* Gives whether it surely does not run as root. */
static bool judge_user(const struct container *container)
{
    struct fact user = container_last(container, FACT_USER);
    struct fact login = container_last(container, FACT_LOGIN_USER);
    struct fact non_root = container_last(container, FACT_NON_ROOT);
    const char *mode = container_last(container, FACT_USER_MODE).text;
    if (user_is_root(user) || user_is_root(login)) {
        report_root(container, user_is_root(user) ? user : login);
        return false;
    }
    if (fact_is_true(non_root) && !non_root.variable)
        return true;
    if (judge_doubt(container, RULE_ROOT_USER, user) ||
        judge_doubt(container, RULE_ROOT_USER, login))
        return false;
    if (names_user(user) || (mode && starts_with(mode, "keep-id") && !strstr(mode, "uid=0")))
        return true;
    if (!container->partial)
        finding_add(container, RULE_ROOT_USER, SEVERITY_UNKNOWN, user.line,
                    remedy(container, REMEDY_USER),
                    "no user is set, so it runs as root unless its image names another");
    return false;
}

static bool drops(const struct container *container, const char *name)
{
    VECTOR_EACH (dropped, &container->facts[FACT_CAP_DROP])
        if (!dropped->variable && strcasecmp(dropped->text, name) == 0)
            return true;
    return false;
}

static enum severity grade_capability(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(capability_grades); i++)
        if (is_one_of(name, capability_grades[i].names))
            return capability_grades[i].severity;
    return SEVERITY_MEDIUM;
}

/* An OCI file lists the same one in each of five sets. */
static bool is_repeated(const struct container *container, const struct fact *added)
{
    for (const struct fact *other = container->facts[FACT_CAP_ADD].items; other < added; other++)
        if (!source_spend(container->source, 1 + strlen(added->text) / 16) ||
            strcasecmp(other->text, added->text) == 0)
            return true;
    return false;
}

static void judge_added(const struct container *container, struct fact added)
{
    enum severity severity = grade_capability(added.text);
    if ((added.open || severity == SEVERITY_LOW) && judge_doubt(container, RULE_CAPABILITY, added))
        return;
    const char *name = source_quote(container->source, added.text);
    finding_add(container, RULE_CAPABILITY, severity, added.line,
                starts_with(added.key, "the feature")
                    ? remedy_remove(container, added)
                    : source_text(container->source, "Take %s out of %s.", name,
                                  container->dialect == DIALECT_OCI ? "every set" : added.key),
                fact_is(added, "ALL") ? "it is given %s capabilities"
                                      : "it is given the capability %s",
                name);
}

/* An ordinary user who cannot gain privileges never gets to use the defaults. */
static void judge_capabilities(const struct container *container, bool ordinary_user)
{
    VECTOR_EACH (added, &container->facts[FACT_CAP_ADD])
        if (!is_repeated(container, added))
            judge_added(container, *added);
    size_t kept = 0;
    for (size_t i = 0; i < ARRAY_LEN(default_capabilities); i++)
        kept += !drops(container, default_capabilities[i]);
    bool dormant = ordinary_user && fact_is_true(container_last(container, FACT_NO_NEW_PRIVILEGES));
    if (kept && !drops(container, "ALL") && !container->partial)
        finding_add(container, RULE_CAPABILITY, dormant ? SEVERITY_LOW : SEVERITY_MEDIUM,
                    container_last(container, FACT_CAP_DROP).line,
                    remedy(container, REMEDY_CAPABILITIES),
                    "it keeps %s of the engine's default capabilities",
                    kept == ARRAY_LEN(default_capabilities) ? "all" : "some");
}

/* Any other is of high severity. */
static const struct {
    const char *start;
    enum severity severity;
} device_grades[] = {
    { "/dev/sd", SEVERITY_CRITICAL },     { "/dev/vd", SEVERITY_CRITICAL },
    { "/dev/xvd", SEVERITY_CRITICAL },    { "/dev/nvme", SEVERITY_CRITICAL },
    { "/dev/mmcblk", SEVERITY_CRITICAL }, { "/dev/mapper", SEVERITY_CRITICAL },
    { "/dev/dm-", SEVERITY_CRITICAL },    { "/dev/disk", SEVERITY_CRITICAL },
    { "/dev/mem", SEVERITY_CRITICAL },    { "/dev/kmem", SEVERITY_CRITICAL },
};

void judge_device(const struct container *container, struct fact device)
{
    AUTO_FREE char *path = xstrndup(device.text, strcspn(device.text, ":"));
    bool harmless = is_one_of(path, "/dev/null /dev/zero /dev/full /dev/random /dev/urandom");
    if (harmless) {
        judge_doubt(container, RULE_DEVICE, device);
        return;
    }
    enum severity severity = strcmp(path, "/dev") == 0 ? SEVERITY_CRITICAL : SEVERITY_HIGH;
    for (size_t i = 0; i < ARRAY_LEN(device_grades); i++)
        if (starts_with(path, device_grades[i].start))
            severity = device_grades[i].severity;
    finding_add(container, RULE_DEVICE, severity, device.line, "Remove the device.",
                "it is given the host's device %s", source_quote(container->source, path));
}

static void judge_devices(const struct container *container)
{
    VECTOR_EACH (device, &container->facts[FACT_DEVICE])
        judge_device(container, *device);
    VECTOR_EACH (rule, &container->facts[FACT_DEVICE_RULE])
        finding_add(container, RULE_DEVICE, *rule->text == 'c' ? SEVERITY_HIGH : SEVERITY_CRITICAL,
                    rule->line, "Remove the rule.", "a rule lets it open the devices \"%s\"",
                    source_quote(container->source, rule->text));
    VECTOR_EACH (gpu, &container->facts[FACT_GPU])
        finding_add(container, RULE_DEVICE, SEVERITY_MEDIUM, gpu->line, "Remove the request.",
                    "it is given a GPU or another accelerator of the host");
    struct fact runtime = container_last(container, FACT_RUNTIME);
    if (fact_is(runtime, "nvidia"))
        finding_add(container, RULE_DEVICE, SEVERITY_MEDIUM, runtime.line,
                    remedy_remove(container, runtime), "its runtime hands out the host's GPUs");
}

void judge_privileges(const struct container *container)
{
    judge_privileged(container);
    judge_capabilities(container, judge_user(container));
    judge_devices(container);
}
