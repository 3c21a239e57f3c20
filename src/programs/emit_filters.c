/* Runs at build time: prints confine/filter_rules.c as BPF for one architecture, in C. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "confine/filter_rules.h"

static scmp_filter_ctx start(uint32_t architecture, uint32_t fallback)
{
    scmp_filter_ctx filter = seccomp_init(fallback);
    if (!filter || seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) < 0 ||
        seccomp_arch_add(filter, architecture) < 0 ||
        seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) < 0)
        errx(1, "cannot start a filter");
    return filter;
}

static void add_rule(scmp_filter_ctx filter, const struct filter_rule *rule)
{
    unsigned count = 0;
    while (count < 3 && rule->when[count].op)
        count++;
    int call = seccomp_syscall_resolve_name(rule->call);
    if (call == __NR_SCMP_ERROR ||
        seccomp_rule_add_array(filter, rule->action, call, count, rule->when) < 0)
        errx(1, "cannot add a rule for %s", rule->call);
}

static void add_rules(scmp_filter_ctx filter, const struct filter_rule *rules)
{
    for (; rules && rules->call; rules++)
        add_rule(filter, rules);
}

static void allow_names(scmp_filter_ctx filter, const char *names)
{
    char *copy = strdup(names), *rest = copy;
    for (const char *name; (name = strsep(&rest, " "));)
        add_rule(filter, &(struct filter_rule){ .call = name, .action = SCMP_ACT_ALLOW });
    free(copy);
}

/* With `falls_through`, what the program would allow goes on to the one printed after it. */
static void print_program(scmp_filter_ctx filter, int falls_through)
{
    static struct sock_filter program[BPF_MAXINSNS];
    int fd = memfd_create("filter", MFD_CLOEXEC);
    ssize_t size = seccomp_export_bpf(filter, fd) < 0 ? -1 : pread(fd, program, sizeof(program), 0);
    if (size <= 0)
        errx(1, "cannot export a filter");
    size_t count = (size_t)size / sizeof(program[0]);
    for (size_t i = 0; i < count; i++) {
        struct sock_filter step = program[i];
        if (falls_through && step.code == (BPF_RET | BPF_K) && step.k == SCMP_ACT_ALLOW)
            step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (unsigned)(count - i - 1));
        printf("    { %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
    }
    close(fd);
    seccomp_release(filter);
}

static void print_filter(const struct filter_rules *rules, uint32_t architecture)
{
    scmp_filter_ctx guards = start(architecture, SCMP_ACT_ALLOW);
    add_rules(guards, rules->guards);
    scmp_filter_ctx allowed = start(architecture, SCMP_ACT_ERRNO(ENOSYS));
    if (seccomp_attr_set(allowed, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0)
        errx(1, "cannot ask for a binary tree");
    for (const char *const *names = rules->allowed; *names; names++)
        allow_names(allowed, *names);
    add_rules(allowed, rules->narrow);

    printf("static const struct sock_filter %s[] = {\n", rules->name);
    print_program(guards, 1);
    print_program(allowed, 0);
    printf("};\nconst struct filter filter_%s = { %s, sizeof(%s) / sizeof(struct sock_filter) };\n",
           rules->name, rules->name, rules->name);
}

int main(int argc, char **argv)
{
    uint32_t architecture = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;
    if (!architecture)
        errx(2, "usage: emit_filters x86_64|aarch64");
    puts("#include \"confine/filter.h\"");
    for (const struct filter_rules *rules = filter_rules; rules->name; rules++)
        print_filter(rules, architecture);
    return fflush(stdout) != 0;
}
