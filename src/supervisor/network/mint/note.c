#include "supervisor/network/mint/note.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/network/mint/command.h"

#define NOTE_VERSION 1
/* A holder may be in one command and have another to run. */
#define HOLDER_PATIENCE_MS (2 * COMMAND_TIMEOUT_MS + 5000)

static const char *const status_names[] = {
    [SECRET_UNREVOKED] = "unrevoked", [SECRET_UNUSED] = "unused",   [SECRET_ACTIVE] = "active",
    [SECRET_WITHDRAWN] = "withdrawn", [SECRET_REVOKED] = "revoked",
};

const char *secret_status_name(enum secret_status status)
{
    return status_names[status];
}

static int add_line(int fd, json_t *facts)
{
    AUTO_BUFFER struct buffer line = { 0 };
    json_write_line(facts, &line);
    json_decref(facts);
    return write_all(fd, line.data, line.size);
}

/* Its whole lines, merged. */
static json_t *read_note(int fd)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, 16 * MIB, &text) < 0)
        return NULL;
    json_t *all = json_object();
    for (const char *line = buffer_text(&text), *end; (end = strchr(line, '\n')); line = end + 1) {
        json_auto_t *facts = json_loadb(line, (size_t)(end - line), 0, NULL);
        json_object_update(all, facts);
    }
    return all;
}

static enum secret_status status_of(const json_t *note)
{
    for (size_t i = 0; i < ARRAY_LEN(status_names); i++)
        if (strcmp(json_field_or(note, "status", ""), status_names[i]) == 0)
            return (enum secret_status)i;
    return SECRET_UNREVOKED;
}

int note_create(const struct state *state, const char *id, const struct secret_grant *grant,
                const char *project, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, MINTED_FOLDER, err);
    if (folder < 0)
        return -1;
    AUTO_FREE char *name = xformat("%s.%s", id, grant->name);
    AUTO_CLOSE int fd =
        openat(folder, name, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* A minted secret outlives a power cut, so its note must too. */
    if (fd >= 0 && flock(fd, LOCK_EX) == 0 &&
        add_line(fd, json_pack("{si ss ss ss si so ss so*}", "version", NOTE_VERSION, "id", id,
                               "name", grant->name, "host", grant->host, "port", grant->port,
                               "revoke", json_texts(&grant->revoke), "status", "active", "project",
                               project ? json_text(project) : NULL)) == 0 &&
        fsync(fd) == 0)
        return take_fd(&fd);
    error_errno(err, "note the secret %s in %s", grant->name, state->path);
    if (fd >= 0)
        unlinkat(folder, name, 0);
    return state_advise(state, err);
}

void note_set_status(int fd, enum secret_status status, const char *trouble)
{
    add_line(fd,
             json_pack("{ss so}", "status", status_names[status], "trouble", json_text(trouble)));
}

enum secret_status note_revoke(int fd, const struct buffer *value)
{
    json_auto_t *note = read_note(fd);
    const json_t *revoke = json_object_get(note, "revoke");
    if (!json_is_string(json_array_get(revoke, 0)))
        return SECRET_UNREVOKED;
    AUTO_STRINGS struct strings words = { 0 };
    for (size_t i = 0; json_is_string(json_array_get(revoke, i)); i++)
        strings_add(&words, json_string_value(json_array_get(revoke, i)));
    struct host_command command = {
        json_field_or(note, "id", ""),
        json_field_or(note, "name", ""),
        words.items,
        value,
        .hurry_fd = -1,
        .project = json_field(note, "project"),
    };
    struct error err = { 0 };
    enum secret_status status =
        host_command_run(&command, &err) < 0 ? SECRET_UNREVOKED : SECRET_REVOKED;
    note_set_status(fd, status, err.text);
    return status;
}

int note_list(const struct state *state, const char *id, struct strings *names)
{
    AUTO_FREE char *start = xformat("%s.", id);
    AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, MINTED_FOLDER);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (starts_with(entry->d_name, start))
            strings_add(names, entry->d_name + strlen(start));
    return errno && errno != ENOENT ? -1 : 0;
}

static bool outwait_holder(int fd)
{
    uint64_t deadline = clock_steady_ms() + HOLDER_PATIENCE_MS;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_steady_ms() >= deadline)
            return false;
        sleep_ms(2);
    }
    return true;
}

static struct settlement settle(int fd, const struct buffer *value, bool again)
{
    json_auto_t *note = read_note(fd);
    /* Nothing is minted until the first line is whole. */
    if (note && !json_object_size(note))
        return (struct settlement){ SECRET_UNUSED };
    if (json_count(note, "version") != NOTE_VERSION)
        return (struct settlement){ .trouble = "its note is not one that this cordon can read" };
    struct settlement settlement = {
        .status = status_of(note),
        .port = (uint16_t)json_count(note, "port"),
    };
    if (settlement.status == SECRET_ACTIVE || (again && settlement.status == SECRET_UNREVOKED))
        settlement.status = note_revoke(fd, value);
    json_auto_t *after = read_note(fd);
    snprintf(settlement.host, sizeof(settlement.host), "%s", json_field_or(note, "host", ""));
    snprintf(settlement.trouble, sizeof(settlement.trouble), "its revoke command %s",
             *json_field_or(after, "trouble", "") ? json_field_or(after, "trouble", "") : "failed");
    return settlement;
}

struct settlement note_settle(const struct state *state, const char *id, const char *name,
                              const struct buffer *value, bool again)
{
    AUTO_FREE char *path = xformat(MINTED_FOLDER "/%s.%s", id, name);
    AUTO_CLOSE int fd = openat(state->fd, path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return (struct settlement){ .trouble = "its note cannot be opened" };
    if (!outwait_holder(fd))
        return (struct settlement){ .trouble = "its cordon-mint has not ended" };
    struct settlement settlement = settle(fd, value, again);
    if (settlement.status != SECRET_UNREVOKED)
        unlinkat(state->fd, path, 0);
    return settlement;
}
