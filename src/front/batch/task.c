#include "front/batch/task.h"

#include <string.h>

#include "base/formats/base64.h"
#include "front/batch/metadata.h"
#include "supervisor/plan/fields.h"

#define EXAMPLE "[\"python3\", \"main.py\"]"
#define MOST_VARIABLES 1000

static const char *const keys[] = { "id",           "command", "files", "files_base64", "stdin",
                                    "stdin_base64", "limits",  "env",   "metadata",     NULL };

/* Null counts as missing. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* NULL for what is no string, or would be cut short at a NUL. */
static const char *word_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static int read_id(json_t *root, struct task *task, struct error *err)
{
    json_t *id = member(root, "id");
    if (id && !json_is_string(id) && !json_is_integer(id))
        return error_set(err, "id must be a string or a whole number");
    task->id = json_incref(id);
    return 0;
}

static int check_keys(json_t *root, struct error *err)
{
    const char *key;
    const json_t *value;
    json_object_foreach (root, key, value)
        if (choose("key", key, keys, err) < 0)
            return -1;
    return 0;
}

static int read_command(const json_t *list, struct strings *command, struct error *err)
{
    size_t index;
    const json_t *word;
    json_array_foreach (list, index, word) {
        if (!word_of(word))
            return error_set(err, "word %zu of command must be a string without NULs", index + 1);
        strings_add(command, word_of(word));
    }
    if (!command->count || !*command->items[0])
        return error_set(err, "command must be a list of words, such as " EXAMPLE);
    return 0;
}

static int read_bytes(const json_t *value, bool encoded, struct buffer *out, struct error *err)
{
    if (!json_is_string(value))
        return error_set(err, "it must be a string");
    if (!encoded)
        buffer_add(out, json_string_value(value), json_string_length(value));
    else if (!base64_read_whole(json_string_value(value), json_string_length(value), out))
        return error_set(err, "it is not base64, or lacks its end");
    return 0;
}

static int read_files(const json_t *root, bool encoded, struct job_files *files, struct error *err)
{
    const char *key = encoded ? "files_base64" : "files", *path;
    json_t *map = member(root, key), *value;
    if (map && !json_is_object(map))
        return error_set(err, "%s must be an object of paths and their contents", key);
    json_object_foreach (map, path, value) {
        AUTO_BUFFER struct buffer content = { 0 };
        if (read_bytes(value, encoded, &content, err) < 0)
            return error_context(err, "%s: %.200s", key, path);
        if (job_files_add(files, path, buffer_text(&content), content.size, err) < 0)
            return error_context(err, "%s", key);
    }
    return 0;
}

static int read_input(const json_t *root, struct buffer *input, struct error *err)
{
    const json_t *plain = member(root, "stdin"), *encoded = member(root, "stdin_base64");
    if (plain && encoded)
        return error_set(err, "it has both stdin and stdin_base64; keep one");
    if ((plain || encoded) && read_bytes(plain ? plain : encoded, !plain, input, err) < 0)
        return error_context(err, "%s", plain ? "stdin" : "stdin_base64");
    return 0;
}

/* No name is shown here, since one may be a credential. */
static int read_variables(json_t *map, struct task *task, struct error *err)
{
    bool fits = !map || json_is_object(map);
    const char *name;
    const json_t *value;
    json_object_foreach (map, name, value)
        fits &= word_of(value) != NULL;
    if (!fits)
        return error_set(err, "env must be an object of strings without NULs, such as "
                              "{\"SEED\": \"7\"}");
    if (json_object_size(map) > MOST_VARIABLES)
        return error_set(err, "env can have at most %d variables; put the rest in a file",
                         MOST_VARIABLES);
    task->variables = json_incref(map);
    return 0;
}

static int lower_limit(enum limit limit, const json_t *value, uint64_t *amount, struct error *err)
{
    AUTO_FREE char *number =
        json_is_number(value) ? xformat("%.16g", json_number_value(value)) : NULL;
    const char *text = number ? number : word_of(value);
    uint64_t wanted;
    if (!text)
        return error_set(err, "it must be a string or a number");
    if (limit_parse(limit, text, &wanted, err) < 0)
        return -1;
    if (wanted > *amount)
        return error_set(err, "%s is above the batch's %s; lower it, or raise that with %s",
                         limit_format(limit, wanted).text, limit_format(limit, *amount).text,
                         limit_kinds[limit].flag);
    *amount = wanted;
    return 0;
}

static int read_limits(json_t *map, struct limits *limits, struct error *err)
{
    /* Concurrency, the last limit, belongs to the batch and not to one job. */
    const char *names[LIMIT_CONCURRENCY + 1] = { 0 }, *key;
    const json_t *value;
    for (size_t i = 0; i < LIMIT_CONCURRENCY; i++)
        names[i] = limit_kinds[i].key;
    if (map && !json_is_object(map))
        return error_set(err, "limits must be an object, such as {\"timeout\": \"2s\"}");
    json_object_foreach (map, key, value) {
        int limit = choose("limit", key, names, err);
        if (limit < 0)
            return -1;
        if (!json_is_null(value) && lower_limit(limit, value, &limits->of[limit], err) < 0)
            return error_context(err, "limits: %s", key);
    }
    return 0;
}

int task_read(const struct batch_line *line, const struct limits *ceiling, struct task *task,
              struct error *err)
{
    json_error_t failure;
    if (line->fault)
        return error_set(err, "%s", line->fault);
    json_auto_t *root =
        metadata_load_rest(line->text, line->size,
                           JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &failure);
    if (!root)
        return error_set(err, "not valid JSON at column %d: %s; write each job on one line",
                         failure.column, failure.text);
    if (!json_is_object(root))
        return error_set(err, "it must be one object, such as {\"command\": " EXAMPLE "}");
    task->limits = *ceiling;
    if (read_id(root, task, err) < 0 || check_keys(root, err) < 0 ||
        read_command(member(root, "command"), &task->command, err) < 0 ||
        read_files(root, false, &task->files, err) < 0 ||
        read_files(root, true, &task->files, err) < 0 || read_input(root, &task->input, err) < 0 ||
        read_variables(member(root, "env"), task, err) < 0)
        return -1;
    return read_limits(member(root, "limits"), &task->limits, err);
}

void task_free(struct task *task)
{
    json_decref(task->id);
    json_decref(task->variables);
    strings_free(&task->command);
    job_files_free(&task->files);
    buffer_free(&task->input);
}
