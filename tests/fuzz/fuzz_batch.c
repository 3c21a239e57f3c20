/* A batch gives the same lines however it is cut into reads, and no line passes the ceiling. */
#include <string.h>
#include <sys/param.h>

#include "base/path.h"
#include "base/text.h"
#include "front/batch/line_plan.h"
#include "front/batch/result.h"
#include "front/batch/terms.h"
#include "fuzz.h"

static const struct limits ceiling = { { 2000, 2000, 1500, 64 * MIB, 16, MIB, 100, MIB, KIB, 4 } };

static void check_task(const struct batch_line *line)
{
    AUTO_TASK struct task task = { 0 };
    struct error err;
    if (task_read(line, &ceiling, &task, &err) < 0)
        return;
    REQUIRE(task.command.count);
    AUTO_LINE_PLAN struct line_plan own = { 0 };
    struct plan batch = { .env = { &(struct env_grant){ (char[]){ "SET" } }, 1 } };
    if (line_plan_make(&batch, &task, &own, &err) == 0)
        for (size_t i = 1; i < own.plan.env.count; i++) {
            const struct env_grant *added = &own.plan.env.items[i];
            REQUIRE(added->value && strcmp(added->name, "SET") != 0 && !strchr(added->name, '='));
        }
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        REQUIRE(task.limits.of[i] >= limit_kinds[i].least && task.limits.of[i] <= ceiling.of[i]);
    VECTOR_EACH (file, &task.files) {
        AUTO_FREE char *normal = path_normal(file->path);
        REQUIRE(normal && *normal && *normal != '/' && strcmp(normal, file->path) == 0);
    }
}

static void check_result(const struct batch_line *line)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *result = result_without_job(NULL);
    struct answered_line read, written = result_write(result, line, &text);
    json_auto_t *again = result_read(text.data, text.size, &read);
    REQUIRE(again);
    json_auto_t *given = json_loadb(line->text, line->size, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *whole = json_loadb(text.data, text.size, 0, NULL);
    const json_t *metadata = json_object_get(given, "metadata");
    REQUIRE(!metadata || json_equal(metadata, json_object_get(whole, "metadata")));
    REQUIRE(read.number == line->number && digest_equal(&read.digest, &written.digest));
    REQUIRE(result_is_torn(text.data, line->size % text.size));
    json_auto_t *stranger = result_read(line->text, line->size, &read);
    REQUIRE(!stranger || read.number);
    AUTO_FREE char *changes = terms_changes(stranger, stranger);
    REQUIRE(!changes);
}

static struct digest read_in_pieces(const char *data, size_t size, size_t piece, bool check)
{
    struct line_reader reader = { 0 };
    struct hasher seen;
    hasher_start(&seen);
    for (size_t at = 0; !reader.ended; at += MIN(piece, size - at)) {
        line_reader_add(&reader, data + at, MIN(piece, size - at));
        reader.ended = at == size;
        for (struct batch_line line; line_reader_next(&reader, &line);) {
            REQUIRE(utf8_valid(line.text, line.size) && strcspn(line.text, "\r\n") == line.size);
            hasher_add(&seen, &line.number, sizeof(line.number));
            hasher_add(&seen, line.text, line.size + 1);
            if (check) {
                check_task(&line);
                check_result(&line);
            }
        }
    }
    line_reader_free(&reader);
    return hasher_digest(&seen);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct digest whole = read_in_pieces((const char *)data, size, size, true);
    struct digest cut = read_in_pieces((const char *)data, size, 1 + size % 7, false);
    REQUIRE(digest_equal(&whole, &cut));
    return 0;
}
