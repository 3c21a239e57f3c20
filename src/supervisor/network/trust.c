#include "supervisor/network/trust.h"

#include <stdio.h>
#include <string.h>

#include "base/cursor.h"
#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/digest.h"
#include "base/text.h"
#include "base/units.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

static const char *const bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

static struct cursor cursor_over(const struct buffer *der)
{
    return (struct cursor){ (const uint8_t *)der->data, der->size, false };
}

/* Takes one sequence with its header. It is empty if none comes next. */
static struct cursor take_sequence(struct cursor *rest)
{
    struct cursor sequence = *rest;
    uint32_t tag = cursor_number(rest, 1), form = cursor_number(rest, 1);
    if (tag != 0x30 || form < 0x81 || form > 0x83)
        return (struct cursor){ 0 };
    cursor_counted(rest, form - 0x80);
    sequence.left = rest->failed ? 0 : sequence.left - rest->left;
    return sequence;
}

/* One sequence, as long as it says. That shows a line that was lost or pasted twice. */
static bool is_whole(const struct buffer *der)
{
    struct cursor all = cursor_over(der);
    return take_sequence(&all).left && !all.left;
}

/* Gives the next certificate's DER, which is empty if it is damaged, and moves `*text` on. False
 * when there is no more. */
static bool next_certificate(const char **text, struct buffer *der)
{
    const char *start = strstr(*text, BEGIN);
    if (!start)
        return false;
    *text = start += strlen(BEGIN);
    size_t length = strcspn(start, "-");
    der->size = 0;
    if (!starts_with(start + length, END) || !base64_read(start, length, der) || !is_whole(der))
        der->size = 0;
    return true;
}

/* OpenSSL drops a whole bundle for one damaged certificate, so none is passed on to the job. */
static int add_bundle(struct buffer *trusted, const char *path, bool skips_damaged,
                      struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 }, der = { 0 };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read_all(fd, 4 * MIB, &text) < 0)
        return error_errno(err, "read the certificates in %s", path);
    size_t before = trusted->size;
    unsigned number = 1;
    for (const char *rest = text.data; next_certificate(&rest, &der); number++) {
        if (der.size)
            buffer_add(trusted, der.data, der.size);
        else if (!skips_damaged)
            return error_set(err, "certificate %u of %s is cut short or damaged; copy it again",
                             number, path);
    }
    /* Windows exports DER: a sequence that holds a sequence that starts with a version. */
    if (trusted->size == before && text.size > 10 && !memcmp(text.data, "\x30\x82", 2) &&
        !memcmp(text.data + 4, "\x30\x82", 2) && !memcmp(text.data + 8, "\xa0\x03", 2)) {
        struct cursor all = cursor_over(&text);
        size_t size = take_sequence(&all).left;
        if (!size && !skips_damaged)
            return error_set(err, "certificate 1 of %s is cut short or damaged; copy it again",
                             path);
        buffer_add(trusted, text.data, size);
    }
    if (trusted->size == before)
        return error_set(err, "%s holds no certificate; give one in PEM or DER", path);
    return 0;
}

int trust_add_file(struct buffer *pem, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer trusted = { 0 };
    if (add_bundle(&trusted, path, false, err) < 0)
        return -1;
    trust_write_pem(&trusted, pem);
    return 0;
}

void trust_add_pem(struct buffer *trusted, const char *pem)
{
    AUTO_BUFFER struct buffer der = { 0 };
    while (next_certificate(&pem, &der))
        buffer_add(trusted, der.data, der.size);
}

void trust_add_system(struct buffer *trusted)
{
    struct error unusable;
    const char *chosen = getenv("SSL_CERT_FILE");
    if (chosen && add_bundle(trusted, chosen, true, &unusable) == 0)
        return;
    for (size_t i = 0; i < ARRAY_LEN(bundles); i++)
        if (add_bundle(trusted, bundles[i], true, &unusable) == 0)
            return;
}

void trust_write_pem(const struct buffer *trusted, struct buffer *pem)
{
    for (struct cursor rest = cursor_over(trusted), der; (der = take_sequence(&rest)).left;) {
        AUTO_FREE char *coded = base64_text(der.at, der.left);
        buffer_add_text(pem, BEGIN "\n");
        for (size_t at = 0, length = strlen(coded); at < length; at += 64) {
            buffer_add(pem, coded + at, length - at < 64 ? length - at : 64);
            buffer_add(pem, "\n", 1);
        }
        buffer_add_text(pem, END "\n");
    }
}

static void add_number(struct buffer *store, uint64_t value, int size)
{
    while (size--)
        buffer_add(store, &(uint8_t){ (uint8_t)(value >> 8 * size) }, 1);
}

static void add_counted(struct buffer *store, const void *data, size_t size, int length_size)
{
    add_number(store, size, length_size);
    buffer_add(store, data, size);
}

/* JKS: a header, entries, and a SHA-1 of the password in UTF-16, a fixed phrase, and all before. */
void trust_write_java_store(const struct buffer *trusted, struct buffer *store)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    enum {
        VERSION = 2,
        TRUSTED_CERTIFICATE = 2
    };
    unsigned count = 0;
    for (struct cursor rest = cursor_over(trusted); take_sequence(&rest).left;)
        count++;
    add_number(store, 0xfeedfeed, 4);
    add_number(store, VERSION, 4);
    add_number(store, count, 4);
    count = 0;
    for (struct cursor rest = cursor_over(trusted), der; (der = take_sequence(&rest)).left;
         count++) {
        char alias[16];
        add_number(store, TRUSTED_CERTIFICATE, 4);
        add_counted(store, alias, (size_t)snprintf(alias, sizeof(alias), "ca%u", count), 2);
        add_number(store, 0, 8);
        add_counted(store, "X.509", 5, 2);
        add_counted(store, der.at, der.left, 4);
    }
    uint8_t sum[SHA1_DIGEST_SIZE];
    sha1_with_prefix(salt, sizeof(salt) - 1, store->data, store->size, sum);
    buffer_add(store, sum, sizeof(sum));
}
