/* The job's own certificate authority. Its key exists only in this process. The extensions are
 * those that strict clients ask for. */
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>

#include "helpers/egress/broker.h"

#define DAY ((long)86400)
#define VALID_DAYS 390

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
    X509V3_set_ctx(&context, authority ? authority : certificate, certificate, NULL, NULL, 0);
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

/* X509_set_pubkey() would set up all of OpenSSL's encoders and decoders, which takes longer than
 * the rest of making an authority. Without it, the certificate can be written but not used. */
static bool state_public_key(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t size = EVP_PKEY_get1_encoded_public_key(key, &point);
    if (size && X509_PUBKEY_set0_param((X509_PUBKEY *)X509_get_X509_PUBKEY(certificate),
                                       OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                       OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)size))
        return true;
    OPENSSL_free(point);
    return false;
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
        X509_set_issuer_name(certificate,
                             X509_get_subject_name(authority ? authority : certificate)) &&
        (authority ? X509_set_pubkey(certificate, key) : state_public_key(certificate, key)) &&
        extend(certificate, NID_subject_key_identifier, "hash"))
        return certificate;
    X509_free(certificate);
    return NULL;
}

bool authority_create(struct buffer *pem)
{
    authority_key = EVP_EC_gen("P-256");
    X509 *certificate =
        authority_key ? begin(authority_key, "cordon, for one job") : NULL;
    BIO *text = BIO_new(BIO_s_mem());
    char *data = NULL;
    bool made = certificate &&
                extend(certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                extend(certificate, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                X509_sign(certificate, authority_key, EVP_sha256()) &&
                PEM_write_bio_X509(text, certificate);
    long size = made ? BIO_get_mem_data(text, &data) : 0;
    buffer_add(pem, data, (size_t)size);
    BIO_free(text);
    authority = certificate;
    return made;
}

static X509 *issue(const char *host)
{
    struct address literal;
    AUTO_FREE char *name = xformat("%s:%s", address_parse(host, &literal) ? "IP" : "DNS", host);
    if (!server_key)
        server_key = EVP_EC_gen("P-256");
    X509 *certificate = server_key ? begin(server_key, "a host that cordon stands in for") : NULL;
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
