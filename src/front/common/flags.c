#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "front/common/cli.h"
#include "supervisor/plan/fields.h"

/* A flag of the command itself or of its request, seen the same way. */
struct known_flag {
    struct request_flag shape;
    const struct flag *own;
    const struct request_flag *grant;
};

struct parser {
    const struct command_line *line;
    VECTOR(struct known_flag) flags;
};

static bool is_taken(const struct command_line *line, const struct request_flag *flag)
{
    for (size_t i = 0; i < ARRAY_LEN(line->takes) && line->takes[i]; i++)
        if (fnmatch(line->takes[i], flag->name, 0) == 0)
            return true;
    return !line->takes[0];
}

static void list_flags(struct parser *parser)
{
    const struct command_line *line = parser->line;
    for (const struct flag *flag = line->flags; flag && flag->name; flag++)
        *VECTOR_ADD(&parser->flags) = (struct known_flag){
            .shape = { .name = flag->name, .argument = flag->argument, .help = flag->help },
            .own = flag,
        };
    const struct request_flag *grant;
    for (size_t i = 0; line->request && (grant = request_flag_at(i)); i++)
        if (is_taken(line, grant))
            *VECTOR_ADD(&parser->flags) = (struct known_flag){ .shape = *grant, .grant = grant };
}

static void print_example(const char *example)
{
    print_line("%s", "");
    print_line("Example:");
    print_line("  %s", example);
}

static void print_help(const struct parser *parser)
{
    const struct command_line *line = parser->line;
    print_line("Usage: cordon %s [flags]%s%s", line->name, line->operands ? " " : "",
               line->operands ? line->operands : "");
    print_line("%s", "");
    print_line("%s", line->summary);
    print_line("%s", "");
    VECTOR_EACH (flag, &parser->flags) {
        const struct request_flag *shape = &flag->shape;
        char letter[] = { '-', shape->letter, ',', ' ', '\0' };
        AUTO_FREE char *usage = xformat("%s%s %s", shape->letter ? letter : "", shape->name,
                                        shape->argument ? shape->argument : "");
        print_line("  %-31s %s", usage, shape->help);
    }
    print_line("  %-31s %s", "-h, --help", "Print this help.");
    print_example(line->example);
}

static int unknown_flag(const struct parser *parser, const char *name, struct error *err)
{
    const char *nearest = NULL;
    size_t best = strlen(name) / 3 + 1;
    VECTOR_EACH (flag, &parser->flags) {
        size_t distance = spelling_distance(name, flag->shape.name);
        if (distance < best) {
            best = distance;
            nearest = flag->shape.name;
        }
    }
    if (nearest)
        return error_set(err, "unknown flag %s; did you mean %s?", name, nearest);
    return error_set(err, "unknown flag %s; see cordon %s --help", name, parser->line->name);
}

static const struct known_flag *find_flag(const struct parser *parser, const char *name)
{
    VECTOR_EACH (flag, &parser->flags)
        if (name[1] == flag->shape.letter || strcmp(name, flag->shape.name) == 0)
            return flag;
    return NULL;
}

/* Takes "--name", "--name=value", "--name value", "-x value" or "-xvalue", moving `words` on. */
static int take_flag(const struct parser *parser, char ***words, struct error *err)
{
    const char *word = **words;
    size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    AUTO_FREE char *name = xstrndup(word, length);
    const char *value = !word[length] ? NULL : word + length + (word[length] == '=');
    const struct known_flag *flag = find_flag(parser, name);
    if (!flag)
        return unknown_flag(parser, name, err);
    if (!flag->shape.argument && value)
        return error_set(err, "%s takes no value", name);
    if (flag->shape.argument && !value && (*words)[1] && !starts_with((*words)[1], "--"))
        value = *++*words;
    if (flag->shape.argument && (!value || !*value))
        return error_set(err, "%s needs a value: %s %s", name, name, flag->shape.argument);
    if (flag->grant)
        return request_add(parser->line->request, flag->grant, value, err);
    if (flag->own->values) {
        strings_add(flag->own->values, value);
        return 0;
    }
    if (value && *flag->own->value)
        return error_set(err, "%s is given twice; keep one", name);
    *flag->own->value = value ? value : flag->own->name;
    return 0;
}

static enum parsed parse_words(const struct parser *parser, char **words, struct strings *operands,
                               struct error *err)
{
    enum parsed result = PARSED_OK;
    struct error later;
    for (bool flags_ended = false; *words; words++) {
        if (flags_ended || **words != '-' || !(*words)[1]) {
            strings_add(operands, *words);
            flags_ended |= operands->count == parser->line->stops_at_operand;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            print_help(parser);
            return PARSED_HELP;
        } else if (take_flag(parser, &words, result == PARSED_OK ? err : &later) < 0) {
            /* Parsing goes on after an error, so that the refusal still honours --json and
             * --record. */
            result = PARSED_WRONG;
        }
    }
    return result;
}

static enum parsed parse_line(const struct command_line *line, char **argv,
                              struct strings *operands, struct error *err)
{
    struct parser parser = { .line = line };
    list_flags(&parser);
    enum parsed result = parse_words(&parser, argv + 1, operands, err);
    free(parser.flags.items);
    if (result != PARSED_OK)
        return result;
    if (operands->count < line->least_operands)
        return error_set(err, "cordon %s needs %s; for example: %s", line->name, line->operands,
                         line->example);
    if (operands->count > line->most_operands)
        return error_set(err, "cordon %s does not expect \"%s\"; see cordon %s --help", line->name,
                         operands->items[line->most_operands], line->name);
    return PARSED_OK;
}

enum parsed cli_parse(const struct command_line *line, char **argv, struct strings *operands,
                      struct error *err)
{
    AUTO_STRINGS struct strings unexpected = { 0 };
    enum parsed result = parse_line(line, argv, operands ? operands : &unexpected, err);
    if (result == PARSED_WRONG && err->code == ERROR_FAILED)
        err->code = ERROR_USAGE;
    return result;
}

bool cli_read(const struct command_line *line, char **argv, struct strings *operands, int *status)
{
    struct error err;
    enum parsed result = cli_parse(line, argv, operands, &err);
    *status = result == PARSED_WRONG ? fail(&err, EXIT_USAGE) : EXIT_YES;
    return result == PARSED_OK;
}

int cli_report(struct command_line line, char **argv,
               int (*report)(const struct state *state, bool json))
{
    const char *json = NULL;
    const struct flag flags[] = { JSON_FLAG(&json), { 0 } };
    struct error err;
    int status;
    line.flags = flags;
    if (!cli_read(&line, argv, NULL, &status))
        return status;
    AUTO_STATE struct state state;
    return state_open(&state, &err) < 0 ? fail(&err, EXIT_USAGE) : report(&state, json);
}

int cli_dispatch(const struct subcommand *subcommands, const char *example, char **argv,
                 int usage_status)
{
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_BUFFER struct buffer choices = { 0 };
    const char *word = argv[1];
    struct error err;
    for (const struct subcommand *each = subcommands; each->name; each++) {
        strings_add(&names, each->name);
        buffer_format(&choices, "%s%s", each == subcommands ? "" : "|", each->name);
    }
    if (!word) {
        say("cordon %s needs %s; see cordon %s --help", argv[0], choices.data, argv[0]);
        return usage_status;
    }
    if (strcmp(word, "--help") != 0 && strcmp(word, "-h") != 0) {
        AUTO_FREE char *what = xformat("%s command", argv[0]);
        int found = choose(what, word, (const char *const *)names.items, &err);
        return found < 0 ? fail(&err, usage_status) : subcommands[found].run(argv + 1);
    }
    print_line("Usage: cordon %s %s [flags]", argv[0], choices.data);
    print_line("%s", "");
    for (const struct subcommand *each = subcommands; each->name; each++)
        print_line("  %-9s %s", each->name, each->summary);
    print_example(example);
    return EXIT_YES;
}
