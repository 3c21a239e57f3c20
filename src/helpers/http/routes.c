/* Every request that the server answers. */
#include "helpers/http/replicas.h"

#define PROCESS(method) "POST", "/process.Process/" method
#define FILESYSTEM(method) "POST", "/filesystem.Filesystem/" method

/* E2B's features that cordon lacks, by the first part of the path that names each. */
static const char *const lacking[][2] = {
    { "/snapshots", "a sandbox cannot be saved; pause it, or read its files" },
    { "/fork", "a sandbox cannot be copied; create another" },
    { "/network", "a sandbox's network is fixed when it is created" },
    { "/logs", "a sandbox has a record in place of logs, under /cordon/v1/sandboxes/ID/record" },
    { "/templates", "a template is a profile that the server lists with --template" },
    { "/volumes", "nothing outlives a sandbox; the server's --mount gives it data to read" },
    { "/secrets", "secrets are granted with the server's --secret" },
};

static int answer_unknown(struct exchange *exchange)
{
    for (size_t i = 0; !exchange->port && i < ARRAY_LEN(lacking); i++)
        if (strstr(exchange->path, lacking[i][0]))
            return refuse(exchange, MHD_HTTP_NOT_IMPLEMENTED, "cordon does not support this: %s",
                          lacking[i][1]);
    return refuse(exchange,
                  exchange->route->dialect ? MHD_HTTP_NOT_IMPLEMENTED : MHD_HTTP_NOT_FOUND,
                  "cordon has no route %.16s %.200s", exchange->method, exchange->path);
}

static int answer_unknown_of_sandbox(struct exchange *exchange)
{
    return exchange_find_sandbox(exchange) < 0 ? -1 : answer_unknown(exchange);
}

static int answer_alive(struct exchange *exchange)
{
    return reply_json(exchange, MHD_HTTP_NO_CONTENT, NULL);
}

static int create_where_room_is(struct exchange *exchange)
{
    return answer_where_room_is(exchange, answer_create, true);
}

static int run_code_where_room_is(struct exchange *exchange)
{
    return answer_where_room_is(exchange, answer_run_code, false);
}

/* Each table ends with a route that fits everything. */
static const struct route api_routes[] = {
    { "GET", "/health", answer_health, ACCESS_OPEN },
    { "GET", "/metrics", answer_metrics },
    { "GET", "/cordon/v1/openapi.json", answer_openapi },
    { "GET", "/cordon/v1/sandboxes/*/record", answer_record },
    { "GET", "/cordon/v1/sandboxes/*/cleanup", answer_cleanup },
    { "POST", "/run_code", run_code_where_room_is },
    { "POST", "/sandboxes", create_where_room_is },
    { "GET", "/sandboxes", answer_list },
    { "GET", "/sandboxes/*", answer_info },
    { "DELETE", "/sandboxes/*", answer_kill },
    { "POST", "/sandboxes/*/timeout", answer_timeout },
    { "POST", "/sandboxes/*/refreshes", answer_refresh },
    { "POST", "/sandboxes/*/pause", answer_pause },
    { "POST", "/sandboxes/*/connect", answer_connect },
    { "POST", "/sandboxes/*/resume", answer_connect },
    { "GET", "/sandboxes/*/metrics", answer_usage },
    { NULL, "/sandboxes/*/*", answer_unknown_of_sandbox },
    /* A signed address names no sandbox. */
    { "GET", "/files", answer_download, ACCESS_SIGNATURE },
    { "POST", "/files", answer_upload, ACCESS_SIGNATURE, .reader = &upload_reader },
    { NULL, "**", answer_unknown },
};

static const struct route envd_routes[] = {
    { "GET", "/health", answer_alive, ACCESS_TOKEN },
    { "GET", "/files", answer_download, ACCESS_SIGNATURE },
    { "POST", "/files", answer_upload, ACCESS_SIGNATURE, .reader = &upload_reader },
    { PROCESS("Start"), answer_process_start, ACCESS_TOKEN, DIALECT_STREAM },
    { PROCESS("Connect"), answer_process_connect, ACCESS_TOKEN, DIALECT_STREAM },
    { PROCESS("List"), answer_process_list, ACCESS_TOKEN, DIALECT_UNARY },
    { PROCESS("Update"), answer_process_resize, ACCESS_TOKEN, DIALECT_UNARY },
    { PROCESS("SendSignal"), answer_process_signal, ACCESS_TOKEN, DIALECT_UNARY },
    { PROCESS("SendInput"), answer_input, ACCESS_TOKEN, DIALECT_UNARY },
    { PROCESS("CloseStdin"), answer_input_end, ACCESS_TOKEN, DIALECT_UNARY },
    { PROCESS("StreamInput"), answer_input_stream, ACCESS_TOKEN, DIALECT_STREAM, &input_reader },
    { FILESYSTEM("Stat"), answer_stat, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("MakeDir"), answer_make_folder, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("Move"), answer_move, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("ListDir"), answer_list_folder, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("Remove"), answer_remove, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("WatchDir"), answer_watch, ACCESS_TOKEN, DIALECT_STREAM },
    { FILESYSTEM("CreateWatcher"), answer_watcher_create, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("GetWatcherEvents"), answer_watcher_events, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("RemoveWatcher"), answer_watcher_remove, ACCESS_TOKEN, DIALECT_UNARY },
    { PROCESS("*"), answer_unknown, ACCESS_TOKEN, DIALECT_UNARY },
    { FILESYSTEM("*"), answer_unknown, ACCESS_TOKEN, DIALECT_UNARY },
    { NULL, "**", answer_unknown, ACCESS_TOKEN },
};

/* The clients send only the traffic token to /contexts, where nothing runs a client's code. */
static const struct route code_routes[] = {
    { "GET", "/health", answer_alive, ACCESS_TRAFFIC },
    { "POST", "/execute", answer_execute, ACCESS_TOKEN },
    { "GET", "/contexts", answer_context_list, ACCESS_TRAFFIC },
    { "POST", "/contexts", answer_context_create, ACCESS_TRAFFIC },
    { "POST", "/contexts/*/restart", answer_context_end, ACCESS_TRAFFIC },
    { "DELETE", "/contexts/*", answer_context_end, ACCESS_TRAFFIC },
    { NULL, "**", answer_unknown, ACCESS_TOKEN },
};

static const struct route port_routes[] = {
    { NULL, "**", answer_port, ACCESS_PORT, .reader = &port_reader },
};

const struct route *route_find(struct exchange *exchange)
{
    const struct route *route = !exchange->port               ? api_routes
                                : exchange->port == ENVD_PORT ? envd_routes
                                : exchange->port == CODE_PORT ? code_routes
                                                              : port_routes;
    const char *path = exchange->path;
    /* The two versions differ only in what a list holds. */
    if (strncmp(path, "/v2/sandboxes", strlen("/v2/sandboxes")) == 0 && !exchange->port)
        path += strlen("/v2");
    while ((route->method && strcmp(route->method, exchange->method) != 0) ||
           !pattern_fits(route->pattern, path, &exchange->parameter))
        route++;
    return route;
}
