/* CSV and TSV: cells that a spreadsheet takes for formulas. The separator depends on the reader's
 * locale and not on the file, so the table is read once for each, as a stream. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "helpers/inspect/edit.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/words.h"

/* These count even in prose, or with a space before their bracket. */
static const char reaching_functions[] = "hyperlink webservice dde import* image call exec rtd sum";

/* "-log10(p)" heads a column of statistics. */
static const char heading_functions[] = "log log2 log10 ln";

/* What is known of a cell that starts with one of `=+-@`. */
struct formula {
    char sign, previous;
    char word[16]; /* the latest name */
    size_t length, word_length;
    bool has_operand, has_text, has_sum, has_pipe, calls;
    bool is_nested; /* a bracket or quote has opened */
    bool has_fraction;
    bool is_prose; /* two words stand side by side */
    bool tab_follows_number;
};

struct dialect {
    char separator;
    enum {
        CELL_BLANK,
        CELL_PLAIN,
        CELL_SIGNED
    } cell;
    enum {
        QUOTE_MAY_OPEN,
        QUOTE_NONE,
        QUOTE_OPEN,
        QUOTE_MAY_CLOSE
    } quote;
    struct formula formula;
    struct inspection *inspection;
    struct hasher cell_text; /* only while an edit is compared with its original */
    uint64_t line;
    bool found;
};

struct table {
    struct dialect dialects[4];
    size_t count;
};

static void note_word(struct formula *formula, char character)
{
    bool continues = isalnum((unsigned char)formula->previous);
    if (isalpha((unsigned char)character) ||
        (isdigit((unsigned char)character) && continues && formula->word_length)) {
        formula->is_prose |= !continues && formula->word_length;
        if (!continues)
            formula->word_length = 0;
        if (formula->word_length < sizeof(formula->word) - 1)
            formula->word[formula->word_length++] = character;
    } else if (!isspace((unsigned char)character)) {
        formula->word_length = 0;
    }
    formula->word[formula->word_length] = '\0';
}

static void formula_add(struct formula *formula, char character)
{
    /* "==" and "=>" start a rule or an arrow, so they are judged as a dash is. */
    if (!formula->length++ && formula->sign == '=' && (character == '=' || character == '>'))
        formula->sign = '-';
    if (character == '(' && formula->word_length && !listed(heading_functions, formula->word))
        formula->calls |= (isalnum((unsigned char)formula->previous) && !formula->is_prose) ||
                          listed(reaching_functions, formula->word);
    /* program|topic!item is DDE, and 'file'!cell reads another file. */
    if (character == '!')
        formula->calls |= formula->has_pipe || formula->previous == '\'';
    formula->has_pipe |= character == '|' || character == ']';
    formula->has_sum |= formula->has_operand && (character == '+' || character == '*');
    formula->has_operand |= isalnum((unsigned char)character) || character & 0x80;
    formula->tab_follows_number =
        character == '\t' && !formula->has_text && isdigit((unsigned char)formula->previous);
    formula->has_text |= !strchr("0123456789.+-*/() ", character);
    formula->is_nested |= strchr("\"'([{|", character) != NULL;
    /* Each operator starts a new number. */
    if (strchr("+-*/&^=<>% ", character))
        formula->has_fraction = false;
    else
        formula->has_fraction |= formula->previous == ',' || formula->previous == '.';
    note_word(formula, character);
    formula->previous = character;
}

static void end_cell(struct dialect *dialect)
{
    const struct formula *formula = &dialect->formula;
    if (dialect->cell == CELL_SIGNED)
        dialect->found =
            formula->calls || (formula->sign == '=' && formula->has_operand) ||
            (formula->has_sum && !formula->has_text && isdigit((unsigned char)formula->previous));
    if (dialect->found && dialect->cell == CELL_SIGNED && dialect->inspection->known)
        dialect->found = !value_is_old(dialect->inspection, hasher_digest(&dialect->cell_text));
    dialect->cell = CELL_BLANK;
    dialect->quote = QUOTE_MAY_OPEN;
}

/* Read with the wrong separator, the row `-1.5,f(x)` is one cell. No spreadsheet can parse that,
 * unless the comma is a decimal point. */
static bool is_whole_row(const struct dialect *dialect, char next)
{
    const struct formula *formula = &dialect->formula;
    if (dialect->quote != QUOTE_NONE || formula->sign == '=' || formula->is_nested)
        return false;
    if (formula->tab_follows_number)
        return isalnum((unsigned char)next) || next == '"';
    if (formula->previous != ',')
        return formula->previous == ';';
    return formula->has_fraction || next == '"' ||
           (isalpha((unsigned char)next) && next != 'e' && next != 'E');
}

static void cell_add(struct dialect *dialect, char character)
{
    if (dialect->cell == CELL_SIGNED && is_whole_row(dialect, character)) {
        dialect->cell = CELL_PLAIN;
    } else if (dialect->cell == CELL_SIGNED) {
        formula_add(&dialect->formula, character);
    } else if (dialect->cell == CELL_BLANK && (unsigned char)character > ' ' && character != '"') {
        bool is_sign = character == '=' || character == '+' || character == '-' || character == '@';
        dialect->cell = is_sign ? CELL_SIGNED : CELL_PLAIN;
        if (is_sign)
            dialect->formula = (struct formula){ .sign = character };
        if (is_sign && dialect->inspection->known)
            hasher_start(&dialect->cell_text);
    }
    if (dialect->cell == CELL_SIGNED && dialect->inspection->known)
        hasher_add(&dialect->cell_text, &character, 1);
}

static void step(struct dialect *dialect, char character)
{
    if (character == '"' && dialect->quote != QUOTE_NONE) {
        if (dialect->quote == QUOTE_MAY_CLOSE)
            cell_add(dialect, character);
        dialect->quote = dialect->quote == QUOTE_OPEN ? QUOTE_MAY_CLOSE : QUOTE_OPEN;
    } else if (dialect->quote == QUOTE_OPEN) {
        cell_add(dialect, character);
    } else if (character == dialect->separator || character == '\n' || character == '\r') {
        end_cell(dialect);
    } else if (character) {
        dialect->quote = QUOTE_NONE;
        cell_add(dialect, character);
    }
    dialect->line += character == '\n' && !dialect->found;
}

static void dialect_read(struct dialect *dialect, const char *at, const char *end)
{
    while (at < end && !dialect->found) {
        step(dialect, *at++);
        if (dialect->cell == CELL_PLAIN && dialect->quote == QUOTE_NONE)
            while (at < end && *at != dialect->separator && (unsigned char)*at > '\r')
                at++;
    }
}

static bool receive(void *context, const char *text, size_t size)
{
    struct table *table = context;
    for (size_t i = 0; i < table->count; i++)
        dialect_read(&table->dialects[i], text, text + size);
    return true;
}

static void inspect_as(struct inspection *inspection, const struct subject *subject,
                       struct encoding encoding)
{
    struct table table = { { { '\t' }, { ',' }, { ';' } }, subject_named(subject, ".csv") ? 3 : 1 };
    const char *opening = text_opening(subject);
    opening += *opening == '"';
    if (begins_with(opening, "sep=") && opening[4])
        table.dialects[table.count++].separator = opening[4];
    for (size_t i = 0; i < table.count; i++)
        table.dialects[i].inspection = inspection;
    read_text(inspection, subject, encoding, receive, &table);
    for (struct dialect *dialect = table.dialects; dialect < table.dialects + table.count;
         dialect++) {
        end_cell(dialect);
        if (dialect->found)
            inspection_find(inspection, FINDING_ACTIVE, "a formula on line %" PRIu64,
                            dialect->line + 1);
    }
}

/* A workbook or an archive under this name is not read as cells. */
static bool claims(const struct subject *subject)
{
    return subject_named(subject, ".csv .tsv .tab") && !subject_has(subject, 0, "PK\3\4", 4) &&
           !subject_has(subject, 0, "\x1f\x8b", 2);
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    struct encoding encoding = encoding_of(subject);
    inspect_as(inspection, subject, encoding);
    if (has_other_reading(&encoding))
        inspect_as(inspection, subject, encoding);
}

const struct format format_table = { claims, inspect };
