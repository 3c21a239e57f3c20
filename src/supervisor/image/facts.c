#include "supervisor/image/facts.h"

#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/units.h"
#include "supervisor/image/store.h"

static bool take_facts(json_t *stored, struct image_facts *facts)
{
    static const char *const kinds[] = { IMAGE_KIND_OCI, IMAGE_KIND_DOCKER, IMAGE_KIND_FILES };
    const char *digest, *listing, *kind, *name, *imported;
    json_int_t size, entries;
    json_t *variables;
    if (json_unpack(stored, "{ss ss ss ss ss sI sI so}", "digest", &digest, "listing", &listing,
                    "kind", &kind, "name", &name, "imported", &imported, "size", &size, "entries",
                    &entries, "env", &variables) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            facts->kind = kinds[i];
    facts->name = xstrdup(name);
    facts->size = (uint64_t)size;
    facts->entries = (uint64_t)entries;
    snprintf(facts->imported.text, sizeof(facts->imported.text), "%s", imported);
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *variable = json_string_value(json_array_get(variables, i));
        if (!variable || !strchr(variable, '='))
            return false;
        strings_add(&facts->variables, variable);
    }
    return facts->kind && digest_parse(digest, &facts->digest) &&
           digest_parse(listing, &facts->listing);
}

int image_facts_read(int folder_fd, struct image_facts *facts, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(folder_fd, IMAGE_FACTS_FILE, 32 * MIB, &text) < 0) {
        error_errno(err, "read its " IMAGE_FACTS_FILE);
        return error_advise(err, STORE_REPAIR);
    }
    json_auto_t *stored = json_loadb(buffer_text(&text), text.size, 0, NULL);
    const char *schema = json_field(stored, "schema");
    if (schema && strcmp(schema, IMAGE_SCHEMA) != 0)
        return error_set(err, "it is stored as %s, which this version cannot read; " STORE_REPAIR,
                         schema);
    if (!schema || !take_facts(stored, facts))
        return error_set(err, "its " IMAGE_FACTS_FILE " is damaged; " STORE_REPAIR);
    return 0;
}

void image_facts_free(struct image_facts *facts)
{
    free(facts->name);
    strings_free(&facts->variables);
}
