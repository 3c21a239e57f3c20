/* Whoever has a tray holds a shared lock on the shelf, the folder of them all. */
#include "mcp/tray.h"

#include <sys/file.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "gate/ledger.h"
#include "record/store.h"

#define SHELF "trays"

int tray_open(const struct state *state, struct tray *tray, struct error *err)
{
    *tray = NO_TRAY;
    tray->state = state;
    AUTO_CLOSE int shelf = state_folder(state, SHELF, err);
    if (shelf < 0)
        return -1;
    struct job_id name = job_id_new(clock_wall_ms());
    tray->shelf_fd = openat(shelf, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tray->shelf_fd >= 0 && flock(tray->shelf_fd, LOCK_SH) == 0 &&
        (tray->fd = make_folders_beneath(shelf, name.text, 0700)) >= 0 &&
        (tray->path = realpath(fd_path(tray->fd).text, NULL)))
        return 0;
    error_errno(err, "make a folder for the call's files");
    return state_advise(state, err);
}

void tray_close(struct tray *tray)
{
    if (tray->path) {
        tree_remove(tray->shelf_fd, path_name(tray->path));
        ledger_forget(tray->state, tray->path);
    }
    free(tray->path);
    close_fd(&tray->fd);
    close_fd(&tray->shelf_fd);
}

void trays_sweep(const struct state *state)
{
    AUTO_CLOSE int shelf = openat(state->fd, SHELF, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (shelf >= 0 && flock(shelf, LOCK_EX | LOCK_NB) == 0)
        tree_empty(shelf);
}
