/* A repository's settings that a job wrote. */
#include <string.h>

#include "base/buffer.h"
#include "base/formats/git_config.h"
#include "fuzz.h"

static bool same_text(const char *first, const char *second)
{
    return first && second ? strcmp(first, second) == 0 : first == second;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_GIT_CONFIG struct git_config config = { 0 }, longer = { 0 };
    AUTO_BUFFER struct buffer text = { 0 };
    if (!git_config_parse((const char *)data, size, &config) || config.count > 10000)
        return 0;
    /* A setting that follows an empty line is seen, and changes none before it. */
    buffer_add(&text, data, size);
    buffer_add_text(&text, size && data[size - 1] == '\r' ? "\r\n" : "\n");
    buffer_add_text(&text, "\n[Core]Pager = x\n");
    REQUIRE(git_config_parse(text.data, text.size, &longer) && longer.count == config.count + 1);
    REQUIRE(same_text(longer.items[config.count].name, "core.pager"));
    for (size_t i = 0; i < config.count; i++)
        REQUIRE(same_text(config.items[i].name, longer.items[i].name) &&
                same_text(config.items[i].value, longer.items[i].value));
    return 0;
}
