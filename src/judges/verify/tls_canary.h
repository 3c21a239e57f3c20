/* cordon-tls-canary: both ends of one HTTPS request, for the checks of brokered secrets. It is a
 * program of its own because `cordon` and the probe are static, and have no TLS.
 *
 * The client is told a word by the probe, and puts it in every part of a request. The server echoes
 * that request in gzip, though nobody asked for that. Each writes down what it got. */
#pragma once

enum tls_canary_fd {
    CANARY_AUTHORITY_FD = 3, /* gets the PEM that the server chains to, and is then closed */
    CANARY_SERVER_FD,        /* listens */
    CANARY_CLIENT_FD,        /* listens, for the probe */
    CANARY_REQUEST_FD,       /* gets the request as the server read it */
    CANARY_REPLY_FD,         /* gets the reply as the client read it, and then its body inflated */
    CANARY_FD_COUNT,
};

#define CANARY_HEADER "X-Canary"
#define CANARY_PARAMETER "key"

/* What stands before the word at each place, in the order of the request. */
#define CANARY_IN_PATH "POST /"
#define CANARY_IN_OTHER_PARAMETER "?search="
#define CANARY_IN_PARAMETER "&" CANARY_PARAMETER "="
#define CANARY_IN_AUTHORIZATION "\r\nAuthorization: Bearer "
#define CANARY_IN_KEY_HEADER "\r\nX-Api-Key: "
#define CANARY_IN_HEADER "\r\n" CANARY_HEADER ": "
#define CANARY_IN_OTHER_HEADER "\r\nUser-Agent: "
#define CANARY_IN_BODY "\r\n\r\n"
