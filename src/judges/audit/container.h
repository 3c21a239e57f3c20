/* One container, whatever described it. Readers put their format into Docker's words, so that each
 * rule is written once. */
#pragma once

#include <stdbool.h>

#include "judges/audit/finding.h"

enum dialect {
    DIALECT_COMMAND,
    DIALECT_COMPOSE,
    DIALECT_DEVCONTAINER,
    DIALECT_KUBERNETES,
    DIALECT_OCI,
    DIALECT_INSPECT,
    DIALECT_COUNT,
};

enum fact_kind {
    /* Of these, the last one counts. */
    FACT_IMAGE,
    FACT_BUILD,
    FACT_USER,
    FACT_LOGIN_USER, /* whom an editor's processes run as */
    FACT_NON_ROOT,   /* the engine refuses to start it as root */
    FACT_PRIVILEGED,
    FACT_API_SOCKET,
    FACT_READ_ONLY,
    FACT_NO_NEW_PRIVILEGES,
    FACT_SECCOMP,
    FACT_APPARMOR,
    FACT_MEMORY,
    FACT_CPUS,
    FACT_PIDS,
    FACT_PID_MODE,
    FACT_IPC_MODE,
    FACT_UTS_MODE,
    FACT_USER_MODE,
    FACT_CGROUP_MODE,
    FACT_RUNTIME,
    /* Of these, all do. */
    FACT_CPU_SHARE, /* a quota or a set of CPUs */
    FACT_NETWORK,
    FACT_PORT,
    FACT_CAP_ADD,
    FACT_CAP_DROP,
    FACT_DEVICE,
    FACT_DEVICE_RULE,
    FACT_GPU,
    FACT_LABEL,    /* SELinux */
    FACT_UNMASK,   /* parts of /proc and /sys */
    FACT_VARIABLE, /* NAME=VALUE, or NAME for the caller's */
    FACT_BUILD_ARGUMENT,
    FACT_VARIABLES_FROM,
    FACT_SECRET,
    FACT_VOLUMES_FROM,
    FACT_WORD, /* of the command */
    FACT_KIND_COUNT,
    /* container_add() takes these apart. */
    FACT_SECURITY_OPTION, /* seccomp=unconfined */
    FACT_VOLUME,          /* SOURCE:TARGET:ro */
    FACT_MOUNT,           /* type=bind,source=... */
};

struct fact {
    const char *text; /* NULL if nothing is said. A variable is its default, or else ${NAME}. */
    const char *key;  /* as the file spells it: "hostPID", "--pid" */
    unsigned line;
    const char *variable; /* the first that the text depends on, or NULL */
    bool open;            /* one of them has no default */
    bool rewritten;       /* the text is not as it was written */
};

/* A path of the host. Named volumes and scratch space are not listed. */
struct host_mount {
    struct fact source;
    const char *target;
    bool read_only;
    bool unused; /* it is declared, and nothing mounts it */
};

struct container {
    const struct source *source;
    enum dialect dialect;
    const char *name;
    unsigned line;
    /* The rest of it is described elsewhere, so what is not said here is not held against it. */
    bool partial;
    bool runs; /* false for a holder of findings about something else */
    VECTOR(struct fact) facts[FACT_KIND_COUNT];
    VECTOR(struct host_mount) mounts;
};

struct container *container_new(const struct source *source, enum dialect dialect, const char *name,
                                unsigned line);
/* A stand-in container, to hold findings about something that is not a container. */
struct container *container_holder(const struct source *source, enum dialect dialect,
                                   const char *name, unsigned line);
void container_free(struct container *container);
/* Ignores a fact with no text. */
void container_add(struct container *container, enum fact_kind kind, struct fact fact);
/* It replaces an earlier mount at the same target. */
void container_mount(struct container *container, struct host_mount mount);
/* With no text, and the container's line, if there is none. */
struct fact container_last(const struct container *container, enum fact_kind kind);

/* The same place, saying something else. */
static inline struct fact fact_saying(struct fact fact, const char *text)
{
    fact.text = text;
    return fact;
}

bool fact_is(struct fact fact, const char *words);
bool fact_is_true(struct fact fact);
bool fact_is_false(struct fact fact);

/* expand.c rewrites the fact's text as its dialect would where no variable is set. None is looked
 * up, so a file gets the same findings anywhere. */
struct fact fact_expand(const struct source *source, enum dialect dialect, struct fact fact);
