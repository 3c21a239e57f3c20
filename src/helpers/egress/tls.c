/* Ending the job's TLS, and starting our own with the real server. Both speak HTTP/1.1. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "helpers/egress/broker.h"

#define HANDSHAKE_MS 30000
/* The job's side never leaves the machine, so it gets the quickest of the usual ciphers. A client
 * that puts ChaCha20 first has no AES instructions, and gets that. */
#define JOB_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

static const unsigned char http_1[] = "\x08http/1.1";
static SSL_CTX *towards_job, *towards_servers;

static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *context)
{
    (void)session;
    (void)context;
    *chosen = http_1 + 1;
    *chosen_size = http_1[0];
    return memmem(offered, offered_size, http_1, sizeof(http_1) - 1) ? SSL_TLSEXT_ERR_OK
                                                                     : SSL_TLSEXT_ERR_NOACK;
}

static int check_name(SSL *session, int *alert, void *context)
{
    (void)context;
    struct connection *connection = SSL_get_app_data(session);
    const char *named = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    char host[HOST_SIZE];
    if (!named ||
        (host_normalize(named, strlen(named), host) && !strcmp(host, connection->route.host)))
        return SSL_TLSEXT_ERR_OK;
    object(&connection->exchange.objection, REFUSAL_WRONG_NAME, "its TLS hello names %.100s",
           named);
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Many servers close without a last TLS message. The job then gets none either, and its client
 * decides whether the reply was cut. */
static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return NULL;
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(context,
                        SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

static void prepare_towards_servers(void)
{
    SSL_CTX *context = towards_servers = new_context(TLS_client_method());
    if (!context)
        return;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, trusted_verify, NULL);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    /* Otherwise each record costs two system calls. */
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, LARGE_READ);
}

static bool prepare_towards_job(void)
{
    SSL_CTX *context = towards_job = new_context(TLS_server_method());
    if (!context)
        return false;
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_tlsext_servername_callback(context, check_name);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    return SSL_CTX_set_ciphersuites(context, JOB_CIPHERS);
}

bool tls_start(void)
{
    return OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) &&
           authority_read(EGRESS_AUTHORITY_FD) && trusted_read(EGRESS_TRUSTED_FD) &&
           prepare_towards_job();
}

static bool shake_hands(const struct connection *connection, struct side *side, int (*step)(SSL *))
{
    if (!SSL_set_fd(side->tls, side->fd))
        return false;
    for (int result; (result = step(side->tls)) != 1;) {
        int problem = SSL_get_error(side->tls, result);
        if ((problem != SSL_ERROR_WANT_READ && problem != SSL_ERROR_WANT_WRITE) ||
            !connection_wait(connection, side->fd,
                             problem == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, HANDSHAKE_MS))
            return false;
    }
    return true;
}

static const char *last_problem(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return reason ? reason : "the connection ended";
}

bool tls_accept(struct connection *connection)
{
    struct side *job = &connection->job;
    job->tls = SSL_new(towards_job);
    if (job->tls && SSL_set_app_data(job->tls, connection) &&
        authority_certify(job->tls, connection->route.host) &&
        shake_hands(connection, job, SSL_accept))
        return true;
    if (!connection->exchange.objection.refusal)
        object(&connection->exchange.objection, REFUSAL_PROTOCOL,
               "the job's TLS with cordon failed (%s); its client must trust $SSL_CERT_FILE",
               last_problem());
    return false;
}

static bool expect_host(SSL *session, const char *host)
{
    struct address literal;
    if (address_parse(host, &literal))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(session, host) &&
           X509_VERIFY_PARAM_set1_host(SSL_get0_param(session), host, 0);
}

bool tls_connect(struct connection *connection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct side *server = &connection->server;
    pthread_once(&once, prepare_towards_servers);
    server->tls = SSL_new(towards_servers);
    if (server->tls && expect_host(server->tls, connection->route.host) &&
        SSL_set_alpn_protos(server->tls, http_1, sizeof(http_1) - 1) == 0 &&
        shake_hands(connection, server, SSL_connect))
        return true;
    long verdict = server->tls ? SSL_get_verify_result(server->tls) : X509_V_OK;
    if (verdict == X509_V_OK)
        object(&connection->exchange.objection, REFUSAL_UNREACHABLE, "TLS failed: %s",
               last_problem());
    else
        object(&connection->exchange.objection, REFUSAL_UNTRUSTED, "%s",
               X509_verify_cert_error_string(verdict));
    return false;
}
