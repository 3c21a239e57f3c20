/* What a subverted guest could report: it changes nothing that the host measures itself, and every
 * event is one that a job could have had. Each report is spread from a few bytes. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/fd.h"
#include "fuzz.h"
#include "supervisor/boundary/guest/guest.h"

static int reports_from(const uint8_t *data, size_t size)
{
    int fd = memfd_create("reports", MFD_CLOEXEC);
    for (struct cursor cursor = { data, size, false }; cursor.left;) {
        struct guest_report report = { .kind = cursor_number(&cursor, 1) % 13 };
        report.value = (int32_t)cursor_number(&cursor, cursor_number(&cursor, 1) % 5);
        report.hit = cursor_number(&cursor, 2);
        report.peak_memory = (uint64_t)cursor_number(&cursor, 1) << 56;
        memset(report.text, (int)cursor_number(&cursor, 1), sizeof(report.text));
        REQUIRE(write_all(fd, &report, sizeof(report) - cursor.failed) == 0);
    }
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = reports_from(data, size);
    struct guest_boundary guest = {
        .boundary.terminal_fd = -1, .launch.memory = GIB, .control.fd = fd, .awaits_door = true
    };
    const struct boundary_usage *usage = &guest.boundary.usage;
    while (!guest.silent) {
        struct boundary_event event = guest_read_reports(&guest);
        REQUIRE(event.kind != BOUNDARY_EXITED || (event.value >= 0 && event.value < 256));
        REQUIRE(event.kind != BOUNDARY_SIGNALED || (event.value > 0 && event.value < NSIG));
        REQUIRE(guest.boundary.facts.confined || event.kind == BOUNDARY_NONE || guest.silent);
    }
    REQUIRE(!usage->cpu_ms && !usage->hit[LIMIT_TIMEOUT] && !usage->hit[LIMIT_OUTPUT]);
    REQUIRE(usage->peak_memory <= GIB && guest.boundary.facts.mounts.count <= 128);
    REQUIRE(strlen(guest.boundary.facts.kernel) < sizeof(guest.boundary.facts.kernel));
    boundary_free_common(&guest.boundary);
    return 0;
}
