/* cordon-scope: gets a delegated cgroup from systemd, and keeps it while jobs use it. */
#include <signal.h>
#include <string.h>

#include "base/fd.h"
#include "helpers/scope/scope_holder.h"
#include "supervisor/limits/scope.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    /* The holder outlives the supervisor that starts it, so it is not that one's child. */
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0;
    signal(SIGPIPE, SIG_IGN);
    alarm(SCOPE_TIMEOUT_MS / 1000 + 1);

    static struct holder holder;
    struct error err;
    if (holder_start(&holder, argv[1], &err) < 0) {
        write_all(SCOPE_REPORT_FD, err.text, strlen(err.text));
        return 1;
    }
    alarm(0);
    close(SCOPE_START_LOCK_FD);
    close(SCOPE_REPORT_FD);
    holder_serve(&holder);
    return 0;
}
