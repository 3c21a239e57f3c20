/* The job cannot start without this certificate, and loading OpenSSL takes nearly as long as the
 * rest of a start. So Nettle makes the key and the signature, and the fixed parts are written here.
 * The extensions are those that strict clients ask for. */
#include "supervisor/network/job_authority.h"

#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "base/formats/digest.h"

#define DAY ((time_t)86400)
#define VALID_DAYS 390
#define NUMBER_SIZE 32
#define POINT_SIZE (1 + 2 * NUMBER_SIZE)
#define KEY_ID_SIZE 20
#define SERIAL_SIZE 8

enum der_tag {
    DER_INTEGER = 0x02,
    DER_BITS = 0x03,
    DER_UTC_TIME = 0x17,
    DER_GENERAL_TIME = 0x18,
    DER_SEQUENCE = 0x30,
};

#define ADD_FIXED(out, bytes) buffer_add(out, bytes, sizeof(bytes) - 1)

// clang-format off
#define CURVE_P256 "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"
#define BEFORE_POINT "\x03\x42\x00"
static const char version_3[] = "\xa0\x03\x02\x01\x02";
static const char ecdsa_with_sha256[] = "\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
static const char own_name[] = "\x30\x1e\x31\x1c\x30\x1a\x06\x03\x55\x04\x03\x0c\x13" "cordon, for one job";
static const char before_public_key[] = "\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01" CURVE_P256 BEFORE_POINT;
static const char extensions_before_key_id[] = "\xa3\x45\x30\x43"
    "\x30\x12\x06\x03\x55\x1d\x13\x01\x01\xff\x04\x08\x30\x06\x01\x01\xff\x02\x01\x00" /* critical: CA, pathlen 0 */
    "\x30\x0e\x06\x03\x55\x1d\x0f\x01\x01\xff\x04\x04\x03\x02\x01\x06" /* critical: keyCertSign, cRLSign */
    "\x30\x1d\x06\x03\x55\x1d\x0e\x04\x16\x04\x14"; /* subjectKeyIdentifier */
/* A key as RFC 5915 has it. */
static const char before_private_key[] = "\x30\x77\x02\x01\x01\x04\x20";
static const char after_private_key[] = "\xa0\x0a" CURVE_P256 "\xa1\x44" BEFORE_POINT;
// clang-format on

static void fill_randomly(void *unused, size_t size, uint8_t *out)
{
    (void)unused;
    if (getrandom(out, size, 0) != (ssize_t)size)
        abort();
}

static void add_element(struct buffer *out, enum der_tag tag, const void *content, size_t size)
{
    uint8_t header[4] = { tag }, *at = header + 1;
    if (size >= 0x80)
        *at++ = size > 0xff ? 0x82 : 0x81;
    if (size > 0xff)
        *at++ = (uint8_t)(size >> 8);
    *at++ = (uint8_t)size;
    buffer_add(out, header, (size_t)(at - header));
    buffer_add(out, content, size);
}

static void add_integer(struct buffer *out, const mpz_t number)
{
    uint8_t bytes[NUMBER_SIZE + 1];
    size_t size = nettle_mpz_sizeinbase_256_s(number);
    nettle_mpz_get_str_256(size, bytes, number);
    add_element(out, DER_INTEGER, bytes, size);
}

/* RFC 5280 leaves out the century until 2050. */
static void add_time(struct buffer *out, time_t when)
{
    struct tm parts;
    char text[32];
    size_t size = strftime(text, sizeof(text), "%Y%m%d%H%M%SZ", gmtime_r(&when, &parts));
    if (parts.tm_year + 1900 < 2050)
        add_element(out, DER_UTC_TIME, text + 2, size - 2);
    else
        add_element(out, DER_GENERAL_TIME, text, size);
}

static void add_signed_part(struct buffer *out, const uint8_t point[POINT_SIZE])
{
    AUTO_BUFFER struct buffer fields = { 0 }, validity = { 0 };
    uint8_t serial[SERIAL_SIZE];
    fill_randomly(NULL, sizeof(serial), serial);
    /* Positive, and with no zero ahead of it. */
    serial[0] = serial[0] >> 2 | 0x40;
    add_time(&validity, time(NULL) - DAY);
    add_time(&validity, time(NULL) + VALID_DAYS * DAY);
    ADD_FIXED(&fields, version_3);
    add_element(&fields, DER_INTEGER, serial, sizeof(serial));
    ADD_FIXED(&fields, ecdsa_with_sha256);
    ADD_FIXED(&fields, own_name);
    add_element(&fields, DER_SEQUENCE, validity.data, validity.size);
    ADD_FIXED(&fields, own_name);
    ADD_FIXED(&fields, before_public_key);
    buffer_add(&fields, point, POINT_SIZE);
    ADD_FIXED(&fields, extensions_before_key_id);
    buffer_add(&fields, digest_of(point, POINT_SIZE).bytes, KEY_ID_SIZE);
    add_element(out, DER_SEQUENCE, fields.data, fields.size);
}

/* Signs all that `out` holds so far. */
static void add_signature(struct buffer *out, const struct ecc_scalar *key)
{
    AUTO_BUFFER struct buffer numbers = { 0 }, bits = { 0 };
    struct digest digest = digest_of(out->data, out->size);
    struct dsa_signature signature;
    dsa_signature_init(&signature);
    ecdsa_sign(key, NULL, fill_randomly, sizeof(digest.bytes), digest.bytes, &signature);
    add_integer(&numbers, signature.r);
    add_integer(&numbers, signature.s);
    dsa_signature_clear(&signature);
    ADD_FIXED(&bits, "\0"); /* the count of unused bits */
    add_element(&bits, DER_SEQUENCE, numbers.data, numbers.size);
    ADD_FIXED(out, ecdsa_with_sha256);
    add_element(out, DER_BITS, bits.data, bits.size);
}

static void write_point(const struct ecc_point *public, uint8_t point[POINT_SIZE])
{
    mpz_t x, y;
    mpz_init(x);
    mpz_init(y);
    ecc_point_get(public, x, y);
    point[0] = 4; /* not compressed */
    nettle_mpz_get_str_256(NUMBER_SIZE, point + 1, x);
    nettle_mpz_get_str_256(NUMBER_SIZE, point + 1 + NUMBER_SIZE, y);
    mpz_clear(x);
    mpz_clear(y);
}

static void add_key(struct buffer *out, const struct ecc_scalar *key,
                    const uint8_t point[POINT_SIZE])
{
    mpz_t number;
    mpz_init(number);
    ecc_scalar_get(key, number);
    /* A buffer that grew would leave a copy behind. */
    buffer_reserve(out, sizeof(before_private_key) + NUMBER_SIZE + sizeof(after_private_key) +
                            POINT_SIZE);
    ADD_FIXED(out, before_private_key);
    nettle_mpz_get_str_256(NUMBER_SIZE, (uint8_t *)buffer_reserve(out, NUMBER_SIZE), number);
    buffer_commit(out, NUMBER_SIZE);
    ADD_FIXED(out, after_private_key);
    buffer_add(out, point, POINT_SIZE);
    explicit_bzero(mpz_limbs_modify(number, 1), mpz_size(number) * sizeof(mp_limb_t));
    mpz_clear(number);
}

void job_authority_make(struct job_authority *authority)
{
    AUTO_BUFFER struct buffer parts = { 0 };
    struct ecc_point public;
    struct ecc_scalar key;
    uint8_t point[POINT_SIZE];
    ecc_point_init(&public, nettle_get_secp_256r1());
    ecc_scalar_init(&key, nettle_get_secp_256r1());
    ecdsa_generate_keypair(&public, &key, NULL, fill_randomly);
    write_point(&public, point);
    add_signed_part(&parts, point);
    add_signature(&parts, &key);
    add_element(&authority->certificate, DER_SEQUENCE, parts.data, parts.size);
    add_key(&authority->key, &key, point);
    explicit_bzero(key.p, NUMBER_SIZE);
    ecc_scalar_clear(&key);
    ecc_point_clear(&public);
}

void job_authority_free(struct job_authority *authority)
{
    if (authority->key.data)
        explicit_bzero(authority->key.data, authority->key.size);
    buffer_free(&authority->key);
    buffer_free(&authority->certificate);
}
