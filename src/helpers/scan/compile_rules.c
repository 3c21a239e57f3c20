/* Runs when cordon is built: writes the rules' Vectorscan database as C source on stdout. */
#include <hs/hs.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/secrets/rules.h"

#define MOST_RULES 512

static hs_database_t *compile(void)
{
    static const char *patterns[MOST_RULES];
    static unsigned ids[MOST_RULES];
    if (secret_rule_count > MOST_RULES)
        abort();
    for (unsigned i = 0; i < secret_rule_count; i++) {
        patterns[i] = secret_rules[i].pattern;
        ids[i] = i;
    }
    /* No features of the building machine: the program may run on another. */
    const hs_platform_info_t any_cpu = { .tune = HS_TUNE_FAMILY_GENERIC };
    hs_database_t *database = NULL;
    hs_compile_error_t *error = NULL;
    if (hs_compile_multi(patterns, NULL, ids, (unsigned)secret_rule_count, HS_MODE_BLOCK, &any_cpu,
                         &database, &error) != HS_SUCCESS) {
        fprintf(stderr, "rule %d: %s\n", error->expression, error->message);
        hs_free_compile_error(error);
    }
    return database;
}

int main(void)
{
    hs_database_t *database = compile();
    char *bytes = NULL;
    size_t size = 0;
    if (!database || hs_serialize_database(database, &bytes, &size) != HS_SUCCESS)
        return EXIT_FAILURE;
    printf("#include \"helpers/scan/matcher.h\"\nconst size_t secret_database_size = %zu;\n"
           "const unsigned char secret_database[] = {",
           size);
    for (size_t i = 0; i < size; i++)
        printf("%s%u,", i % 32 ? "" : "\n", (unsigned char)bytes[i]);
    puts("};");
    free(bytes);
    hs_free_database(database);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
