/* RTF: objects, templates and fields, read as a stream of control words. */
#include <ctype.h>
#include <string.h>

#include "helpers/inspect/office.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/words.h"

static const char object_words[] = "object objdata objemb objlink objautlink objocx objupdate";

struct rtf {
    enum {
        IN_TEXT,
        IN_WORD,
        IN_NUMBER,
        IN_HEX
    } state;
    char word[36];
    size_t length;
    bool in_field;
    char field[32]; /* the start of its instruction */
    size_t field_length;
    struct inspection *inspection;
};

static void find(struct rtf *rtf, const char *danger)
{
    if (danger)
        inspection_find(rtf->inspection, FINDING_ACTIVE, "%s in RTF", danger);
}

static void field_add(struct rtf *rtf, char character)
{
    if (!rtf->in_field || strchr("{}\r\n", character) || (character == ' ' && !rtf->field_length))
        return;
    rtf->field[rtf->field_length++] = character;
    rtf->field[rtf->field_length] = '\0';
    rtf->in_field = rtf->field_length < sizeof(rtf->field) - 1;
    if (!isalpha((unsigned char)character) || begins_with(rtf->field, "dde"))
        find(rtf, field_danger(rtf->field));
}

static void end_word(struct rtf *rtf)
{
    rtf->word[rtf->length] = '\0';
    if (listed(object_words, rtf->word))
        find(rtf, "an embedded object");
    else if (is_word(rtf->word, "template"))
        find(rtf, "an attached template");
    if (listed("fldinst fldrslt", rtf->word)) {
        rtf->in_field = is_word(rtf->word, "fldinst");
        rtf->field_length = 0;
    }
}

/* Whether the character belongs to the control word or symbol that is being read. */
static bool continue_control(struct rtf *rtf, char character)
{
    if (rtf->state == IN_HEX) {
        rtf->word[rtf->length++] = character;
        rtf->word[rtf->length] = '\0';
        if (rtf->length == 2)
            field_add(rtf, (char)strtol(rtf->word, NULL, 16));
        if (rtf->length == 2 || !isxdigit((unsigned char)character))
            rtf->state = IN_TEXT;
        return isxdigit((unsigned char)character);
    }
    if (rtf->state == IN_WORD && isalpha((unsigned char)character)) {
        if (rtf->length < sizeof(rtf->word) - 1)
            rtf->word[rtf->length++] = character;
        return true;
    }
    if (!rtf->length) {
        rtf->state = character == '\'' ? IN_HEX : IN_TEXT;
        return true;
    }
    if (rtf->state == IN_WORD)
        end_word(rtf);
    rtf->state = isdigit((unsigned char)character) || character == '-' ? IN_NUMBER : IN_TEXT;
    return rtf->state == IN_NUMBER || character == ' ';
}

static bool receive(void *context, const char *text, size_t size)
{
    struct rtf *rtf = context;
    for (size_t i = 0; i < size; i++) {
        if (rtf->state != IN_TEXT && continue_control(rtf, text[i]))
            continue;
        if (text[i] == '\\') {
            rtf->state = IN_WORD;
            rtf->length = 0;
        } else {
            field_add(rtf, text[i]);
        }
    }
    return !inspection_found(rtf->inspection, FINDING_ACTIVE);
}

void inspect_rtf(struct inspection *inspection, const struct subject *subject)
{
    struct rtf rtf = { .inspection = inspection };
    read_text(inspection, subject, plain_bytes, receive, &rtf);
}
