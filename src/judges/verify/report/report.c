#include "judges/verify/report/report.h"

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/places.h"
#include "base/host/staging.h"

static const struct {
    const char *name;
    void (*render)(const json_t *record, struct buffer *out);
} files[] = {
    { "report.json", json_write_line },
    { "report.md", render_markdown },
    { "report.xml", render_junit },
    { "report.html", render_html },
};

int report_open(const char *given, struct error *err)
{
    AUTO_FREE char *canonical = place_resolve(given, err);
    AUTO_CLOSE int folder_fd = canonical ? place_open_destination(canonical, err) : -1;
    if (folder_fd < 0)
        return error_context(err, "--report");
    AUTO_CLOSE int probed = nameless_file(folder_fd);
    return probed < 0 ? error_errno(err, "write the report in %s", given) : take_fd(&folder_fd);
}

static int write_whole(int folder_fd, const char *name, const struct buffer *text,
                       struct error *err)
{
    AUTO_STAGED struct staged staged = NOT_STAGED;
    if (staged_create(&staged, folder_fd, 0666) < 0 ||
        write_all(staged.fd, text->data, text->size) < 0 || fsync(staged.fd) < 0 ||
        staged_commit(&staged, folder_fd, name, true) < 0)
        return error_errno(err, "write %s", name);
    return 0;
}

int report_write(int folder_fd, const struct verification *verification, struct error *err)
{
    json_auto_t *record = handoff_json(verification);
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_LEN(files); i++) {
        AUTO_BUFFER struct buffer text = { 0 };
        files[i].render(record, &text);
        result = write_whole(folder_fd, files[i].name, &text, err);
    }
    return result;
}
