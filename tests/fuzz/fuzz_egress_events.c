/* What a subverted broker could report: it always makes a record, of bounded size. */
#include <string.h>

#include "base/formats/json_text.h"
#include "fuzz.h"
#include "supervisor/network/journal.h"

static void ignore(void *context, const struct event *event)
{
    (void)context;
    AUTO_FREE char *text = event_sentence(event);
    REQUIRE(strlen(text) < 2048);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct journal journal = { 0 };
    struct egress_event event;
    for (size_t at = 0; at + sizeof(event) <= size; at += sizeof(event))
        journal_add(&journal, memcpy(&event, data + at, sizeof(event)));
    journal_close(&journal);
    json_auto_t *list = journal_json(&journal);
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(list, &text);
    REQUIRE(json_array_size(list) == journal.entries.count);
    journal_explain(&journal, &(struct notifier){ .receive = ignore });
    journal_free(&journal);
    return 0;
}
