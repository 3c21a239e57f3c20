/* The authorities that a server's certificate may come from. OpenSSL takes tens of milliseconds to
 * parse all that a machine has, so only their names are read until a chain names one. */
#include <openssl/err.h>
#include <openssl/x509.h>
#include <pthread.h>

#include "base/fd.h"
#include "base/units.h"
#include "helpers/egress/broker.h"

#define MOST_BYTES (256 * MIB)
/* Between a certificate's version and its subject: serial number, algorithm, issuer, validity. */
#define FIELDS_BEFORE_SUBJECT 4

struct authority {
    const unsigned char *der;
    long size;
    X509_NAME *subject; /* NULL once it is in the store */
};

static struct buffer file;
static VECTOR(struct authority) authorities;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

bool trusted_read(int fd)
{
    AUTO_CLOSE int owned = fd;
    return read_all(owned, MOST_BYTES, &file) == 0;
}

/* Moves `*at` past an element's header, and returns the size of its content. If it is damaged,
 * that is 0 at `end`. */
static long enter(const unsigned char **at, const unsigned char *end)
{
    long size = 0;
    int tag, class;
    if (*at < end && !(ASN1_get_object(at, &size, &tag, &class, end - *at) & 0x80))
        return size;
    *at = end;
    return 0;
}

static void skip(const unsigned char **at, const unsigned char *end)
{
    long size = enter(at, end);
    *at += size;
}

static X509_NAME *subject_of(const unsigned char *at, const unsigned char *end)
{
    enter(&at, end);
    enter(&at, end);
    /* A certificate of version 1 does not state its version. */
    if (at < end && *at == (V_ASN1_CONTEXT_SPECIFIC | V_ASN1_CONSTRUCTED))
        skip(&at, end);
    for (int i = 0; i < FIELDS_BEFORE_SUBJECT; i++)
        skip(&at, end);
    return d2i_X509_NAME(NULL, &at, end - at);
}

static void read_names(void)
{
    const unsigned char *at = (const unsigned char *)buffer_text(&file), *end = at + file.size;
    while (at < end) {
        const unsigned char *start = at;
        skip(&at, end);
        *VECTOR_ADD(&authorities) = (struct authority){ start, at - start, subject_of(start, at) };
    }
}

/* With their own issuers, since OpenSSL follows a chain as far as the store allows. */
static void load_named(X509_STORE *store, const X509_NAME *name)
{
    VECTOR_EACH (authority, &authorities) {
        if (!authority->subject || X509_NAME_cmp(authority->subject, name) != 0)
            continue;
        X509_NAME_free(authority->subject);
        authority->subject = NULL;
        X509 *certificate = d2i_X509(NULL, &authority->der, authority->size);
        if (certificate && X509_STORE_add_cert(store, certificate))
            load_named(store, X509_get_issuer_name(certificate));
        X509_free(certificate);
    }
}

/* A certificate that the server sends may itself be trusted, so its subject counts too. */
int trusted_verify(X509_STORE_CTX *check, void *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)unused;
    X509_STORE *store = X509_STORE_CTX_get0_store(check);
    const STACK_OF(X509) *sent = X509_STORE_CTX_get0_untrusted(check);
    ERR_set_mark();
    pthread_once(&once, read_names);
    pthread_mutex_lock(&loading);
    for (int i = 0; i < sk_X509_num(sent); i++) {
        load_named(store, X509_get_subject_name(sk_X509_value(sent, i)));
        load_named(store, X509_get_issuer_name(sk_X509_value(sent, i)));
    }
    pthread_mutex_unlock(&loading);
    ERR_pop_to_mark();
    return X509_verify_cert(check) > 0;
}
