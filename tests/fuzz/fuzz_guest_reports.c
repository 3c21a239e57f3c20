/* What a subverted guest could report: it changes nothing that the host measures itself, and every
 * event is one that a job could have had. Each report is spread from a few bytes. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/fd.h"
#include "boundary/bridged/bridged.h"
#include "fuzz.h"

static int reports_from(const uint8_t *data, size_t size)
{
    int fd = memfd_create("reports", MFD_CLOEXEC);
    for (struct cursor cursor = { data, size, false }; cursor.left;) {
        struct guest_report report = { .kind = cursor_number(&cursor, 1) % 12 };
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
    struct bridged bridged = { .boundary.terminal_fd = -1, .launch.memory = GIB, .control.fd = fd };
    const struct boundary_usage *usage = &bridged.boundary.usage;
    while (!bridged.silent) {
        struct boundary_event event = bridged_hear_guest(&bridged);
        REQUIRE(event.kind != EVENT_EXITED || (event.value >= 0 && event.value < 256));
        REQUIRE(event.kind != EVENT_SIGNALED || (event.value > 0 && event.value < NSIG));
        REQUIRE(bridged.boundary.facts.confined || event.kind == EVENT_NONE || bridged.silent);
    }
    REQUIRE(!usage->cpu_ms && !usage->hit[LIMIT_TIMEOUT] && !usage->hit[LIMIT_OUTPUT]);
    REQUIRE(usage->peak_memory <= GIB && bridged.boundary.facts.mounts.count <= 128);
    REQUIRE(strlen(bridged.boundary.facts.kernel) < sizeof(bridged.boundary.facts.kernel));
    boundary_free_common(&bridged.boundary);
    return 0;
}
