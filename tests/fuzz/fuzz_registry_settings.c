/* Any text is an npmrc, a TOML file, a netrc or an address. A login never stays in an address. */
#include <string.h>

#include "fuzz.h"
#include "helpers/registry/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    json_auto_t *settings = json_object();
    settings_read_npmrc(text, settings);
    settings_read_toml(text, settings);
    AUTO_URL struct url given = { 0 }, known = { 0 };
    struct error err;
    if (url_parse(text, &given, &err) == 0)
        REQUIRE(!strchr(given.site, '@') && *given.path == '/' && !strchr(given.text, '\n'));
    REQUIRE(url_parse("https://mirror/path", &known, &err) == 0);
    netrc_log_in(text, &known);
    REQUIRE(!known.authorization || strcasestr(text, "mirror"));
    return 0;
}
