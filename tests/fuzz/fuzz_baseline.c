/* Whatever an earlier report holds, its text stays text in the
 * page that shows how another differs from it. */
#include <string.h>

#include "fuzz.h"
#include "judges/verify/report/report.h"

static const char own[] =
    "{\"isolation\": \"native\", \"limits\": {\"memory\": 1024}, \"grants\": [{\"kind\": \"host\", "
    "\"what\": \"a\"}], \"safeguards\": [{\"kind\": \"keep\", \"what\": \"b\"}], "
    "\"budgets\": {\"max_size\": 9, \"max_depth\": 9}, \"verify\": {\"checks\": [{\"id\": \"udp\", "
    "\"verdict\": \"fail\"}]}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    json_auto_t *earlier = baseline_parse((const char *)data, size, &err);
    if (!earlier)
        return 0;
    json_auto_t *record = json_loads(own, 0, NULL);
    AUTO_BUFFER struct buffer page = { 0 };
    json_object_set_new(record, "changes", changes_json(earlier, record));
    json_object_set_new(record, "decide", decide_json(record));
    REQUIRE(json_is_object(json_object_get(record, "changes")));
    render_html(record, &page);
    render_junit(record, &page);
    REQUIRE(!strstr(page.data, "<script") && !strchr(page.data, '\033'));
    return 0;
}
