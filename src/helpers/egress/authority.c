/* Issues certificates as the job's own authority. The extensions are those that strict clients ask
 * for. */
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>

#include "base/fd.h"
#include "helpers/egress/broker.h"
#include "supervisor/network/job_authority.h"
#include "supervisor/network/trust.h"

#define DAY ((long)86400)
#define VALID_DAYS 390
#define LONGEST_AUTHORITY 4096

struct issued {
    char *host;
    X509 *certificate;
};

static EVP_PKEY *authority_key, *server_key;
static X509 *authority;
static VECTOR(struct issued) issued; /* at most one for each name that the resolver knows */
static pthread_mutex_t issuing = PTHREAD_MUTEX_INITIALIZER;

static bool extend(X509 *certificate, int kind, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, authority, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool set_subject(X509 *certificate, const char *name)
{
    X509_NAME *subject = X509_NAME_new();
    bool done = subject &&
                X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)name,
                                           -1, -1, 0) &&
                X509_set_subject_name(certificate, subject);
    X509_NAME_free(subject);
    return done;
}

static X509 *begin(EVP_PKEY *key, const char *name)
{
    X509 *certificate = X509_new();
    uint64_t serial = 0;
    if (certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), VALID_DAYS * DAY) &&
        set_subject(certificate, name) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(authority)) &&
        X509_set_pubkey(certificate, key) &&
        extend(certificate, NID_subject_key_identifier, "hash"))
        return certificate;
    X509_free(certificate);
    return NULL;
}

/* Takes a key and then a certificate. */
static bool adopt(const struct buffer *der)
{
    const unsigned char *at = (const unsigned char *)buffer_text(der), *end = at + der->size;
    authority_key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &at, end - at);
    authority = d2i_X509(NULL, &at, end - at);
    server_key = EVP_EC_gen("P-256");
    return authority_key && authority && server_key;
}

bool authority_read(int fd)
{
    AUTO_CLOSE int file = fd;
    AUTO_BUFFER struct buffer der = { 0 };
    return read_all(file, LONGEST_AUTHORITY, &der) == 0 && adopt(&der);
}

bool authority_create(struct buffer *pem)
{
    AUTO_JOB_AUTHORITY struct job_authority made = { 0 };
    job_authority_make(&made);
    trust_write_pem(&made.certificate, pem);
    buffer_add(&made.key, made.certificate.data, made.certificate.size);
    return adopt(&made.key);
}

static X509 *issue(const char *host)
{
    struct address literal;
    AUTO_FREE char *name = xformat("%s:%s", address_parse(host, &literal) ? "IP" : "DNS", host);
    X509 *certificate = begin(server_key, "a host that cordon stands in for");
    if (certificate && extend(certificate, NID_subject_alt_name, name) &&
        extend(certificate, NID_authority_key_identifier, "keyid") &&
        extend(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
        extend(certificate, NID_key_usage, "critical,digitalSignature") &&
        extend(certificate, NID_ext_key_usage, "serverAuth") &&
        X509_sign(certificate, authority_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

bool authority_certify(SSL *session, const char *host)
{
    X509 *certificate = NULL;
    pthread_mutex_lock(&issuing);
    VECTOR_EACH (earlier, &issued)
        if (strcmp(earlier->host, host) == 0)
            certificate = earlier->certificate;
    if (!certificate && (certificate = issue(host)))
        *VECTOR_ADD(&issued) = (struct issued){ xstrdup(host), certificate };
    pthread_mutex_unlock(&issuing);
    return certificate && SSL_use_certificate(session, certificate) == 1 &&
           SSL_use_PrivateKey(session, server_key) == 1;
}
