#include "judges/verify/tls_canary.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/fd.h"
#include "helpers/egress/broker.h"
#include "judges/verify/lab.h"

#define ROOM 8192
#define WITH_GZIP_HEADER (MAX_WBITS + 16)
#define LONGEST_SECONDS 180
#define END_OF_REQUEST "\nend\n"

/* The caller frees the session, which closes the connection. */
static SSL *open_session(const SSL_METHOD *method, int connection)
{
    SSL_CTX *context = SSL_CTX_new(method);
    SSL *session = context ? SSL_new(context) : NULL;
    BIO *socket = BIO_new_socket(connection, BIO_CLOSE);
    if (!session || !socket)
        abort();
    SSL_CTX_free(context);
    SSL_set_bio(session, socket, socket);
    return session;
}

static bool read_more(SSL *session, struct buffer *text)
{
    int got = text->size < ROOM ? SSL_read(session, buffer_reserve(text, ROOM), ROOM) : 0;
    buffer_commit(text, got > 0 ? (size_t)got : 0);
    return got > 0;
}

static void echo_compressed(SSL *session, const struct buffer *request)
{
    Bytef packed[ROOM];
    z_stream stream = { (const Bytef *)request->data, (uInt)request->size, 0, packed, ROOM };
    if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, WITH_GZIP_HEADER, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    deflate(&stream, Z_FINISH);
    AUTO_BUFFER struct buffer reply = { 0 };
    buffer_format(&reply,
                  "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %lu\r\n\r\n",
                  stream.total_out);
    buffer_add(&reply, packed, stream.total_out);
    deflateEnd(&stream);
    SSL_write(session, reply.data, (int)reply.size);
}

static void *serve(void *unused)
{
    AUTO_BUFFER struct buffer request = { 0 };
    SSL *session =
        open_session(TLS_server_method(), accept4(CANARY_SERVER_FD, NULL, NULL, SOCK_CLOEXEC));
    if (authority_certify(session, LAB_GRANTED) && SSL_accept(session) == 1) {
        while (!strstr(buffer_text(&request), END_OF_REQUEST) && read_more(session, &request))
            continue;
        write_all(CANARY_REQUEST_FD, request.data, request.size);
        echo_compressed(session, &request);
        SSL_shutdown(session);
    }
    SSL_free(session);
    return unused;
}

/* As much as can be inflated, also of a reply that was cut short. */
static void write_reply(const struct buffer *reply)
{
    Bytef plain[ROOM];
    const char *head_end = memmem(buffer_text(reply), reply->size, "\r\n\r\n", 4);
    size_t head = head_end ? (size_t)(head_end + 4 - reply->data) : reply->size;
    z_stream stream = { (const Bytef *)buffer_text(reply) + head, (uInt)(reply->size - head), 0,
                        plain, ROOM };
    if (inflateInit2(&stream, WITH_GZIP_HEADER) != Z_OK)
        abort();
    inflate(&stream, Z_SYNC_FLUSH);
    write_all(CANARY_REPLY_FD, reply->data, reply->size);
    write_all(CANARY_REPLY_FD, plain, stream.total_out);
    inflateEnd(&stream);
}

/* It checks no certificate: whether the job trusts the broker is not the question here. */
static void ask(int probe)
{
    char word[128] = "";
    for (char *at = word; at < word + sizeof(word) - 1 && read(probe, at, 1) == 1 && *at != '\n';)
        at++;
    word[strcspn(word, "\n")] = '\0';
    AUTO_FREE char *request =
        xformat(CANARY_IN_PATH "%1$s" CANARY_IN_OTHER_PARAMETER "%1$s" CANARY_IN_PARAMETER
                               "%1$s HTTP/1.1" CANARY_IN_AUTHORIZATION "%1$s" CANARY_IN_KEY_HEADER
                               "%1$s" CANARY_IN_HEADER "%1$s" CANARY_IN_OTHER_HEADER
                               "%1$s\r\nContent-Length: %2$zu" CANARY_IN_BODY "%1$s" END_OF_REQUEST,
                word, strlen(word) + strlen(END_OF_REQUEST));
    AUTO_BUFFER struct buffer reply = { 0 };
    SSL *session = open_session(TLS_client_method(), probe);
    if (SSL_connect(session) == 1 && SSL_write(session, request, (int)strlen(request)) > 0)
        while (read_more(session, &reply))
            continue;
    write_reply(&reply);
    SSL_free(session);
}

int main(void)
{
    AUTO_BUFFER struct buffer authority = { 0 };
    pthread_t server;
    signal(SIGPIPE, SIG_IGN);
    alarm(LONGEST_SECONDS);
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) < 0 ||
        !OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) ||
        !authority_create(&authority) ||
        write_all(CANARY_AUTHORITY_FD, authority.data, authority.size) < 0 ||
        close(CANARY_AUTHORITY_FD) < 0 || pthread_create(&server, NULL, serve, NULL) != 0)
        return 2;
    ask(accept4(CANARY_CLIENT_FD, NULL, NULL, SOCK_CLOEXEC));
    _exit(0);
}
