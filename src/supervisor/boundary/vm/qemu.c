#include "supervisor/boundary/vm/qemu.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/tool.h"
#include "base/units.h"

#ifdef __x86_64__
#define IS_SUPPORTED true
#define read_counter() __builtin_ia32_rdtsc()
#else
#define IS_SUPPORTED false
#define read_counter() 0
#endif

static const char *const fixed_options[][2] = {
    { "-nodefaults" },
    { "-no-user-config" },
    { "-no-reboot" },
    { "-display", "none" },
    { "-monitor", "none" },
    { "-nic", "none" },
    { "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny" },
    /* The guest finds its devices through ACPI, and hangs under emulation without the timers. */
    { "-machine", "microvm,acpi=on,rtc=on,pit=on,pic=on,usb=off,pcie=off" },
    { "-kernel", QEMU_KERNEL },
    { "-initrd", QEMU_INITRAMFS },
    { "-chardev", "file,id=console,path=/dev/stderr,append=on" },
    { "-serial", "chardev:console" },
    { "-chardev", "socket,id=channel,fd=0" },
    { "-device", "virtio-serial-device,max_ports=2" },
    { "-device", "virtserialport,chardev=channel,nr=1" },
};

/* The console gets only a panic and init's own words, and a panic ends QEMU. Bounce buffers and
 * huge pages would each keep 64M from the job. */
#define KERNEL_OPTIONS                                                                             \
    "console=ttyS0 loglevel=1 panic=-1 reboot=t pci=off lsm=landlock cryptomgr.notests "           \
    "no_timer_check printk.time=0 swiotlb=noforce transparent_hugepage=never"
/* An emulated processor does not speculate. */
#define EMULATED_KERNEL_OPTIONS "mitigations=off tsc=reliable"
/* These three are slower in emulation than doing without them. */
#define EMULATED_PROCESSOR "max,erms=off,la57=off,mpx=off"
/* With `lpj`, each further processor skips timing its delay loop. Too high is harmless. */
#define SLOWEST_TICK_MS 4

/* A root caller's QEMU is a stranger, with the device's group unless that is root's. It is asked
 * without opening the device. */
static int check_kvm(struct error *err)
{
    struct stat device;
    if (access(KVM_DEVICE, R_OK | W_OK) < 0 || stat(KVM_DEVICE, &device) < 0)
        return error_set(err, KVM_DEVICE " is missing or closed to this user");
    mode_t needed = device.st_gid ? S_IRGRP | S_IWGRP : S_IROTH | S_IWOTH;
    if (geteuid() == 0 && (device.st_mode & needed) != needed)
        return error_set(err, "only root may use " KVM_DEVICE ", and QEMU never runs as root");
    return 0;
}

static int choose_accelerator(struct qemu *qemu, struct error *err)
{
    const char *choice = getenv("CORDON_VM_ACCEL");
    if (choice && strcmp(choice, "tcg") == 0)
        return 0;
    if (choice && *choice && strcmp(choice, "kvm") != 0)
        return error_set(err, "CORDON_VM_ACCEL is '%s'; it can be kvm or tcg", choice);
    struct error obstacle;
    qemu->uses_kvm = check_kvm(&obstacle) == 0;
    if (qemu->uses_kvm || !choice || !*choice)
        return 0;
    return error_set(err,
                     "CORDON_VM_ACCEL is kvm, but %s; have it open to a group of yours, or set "
                     "CORDON_VM_ACCEL=tcg",
                     obstacle.text);
}

int qemu_find(struct qemu *qemu, struct error *err)
{
    if (!IS_SUPPORTED)
        return error_set(err, "the vm boundary runs only on x86-64; use --isolation gvisor");
    if (choose_accelerator(qemu, err) < 0)
        return -1;
    qemu->program = tool_find("qemu-system-x86_64", "qemu-system-x86", err);
    return qemu->program ? 0 : -1;
}

struct instant {
    uint64_t ticks, nanoseconds;
};

/* Of several readings, the one that was least disturbed. */
static struct instant read_instant(void)
{
    struct instant best = { 0 };
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 16; i++) {
        struct timespec now;
        uint64_t before = read_counter();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t width = read_counter() - before;
        if (width < narrowest)
            best = (struct instant){ before + width / 2,
                                     (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec };
        narrowest = MIN(narrowest, width);
    }
    return best;
}

/* An emulated guest reads the host's time stamp counter, but is too slow to measure its rate. */
static uint64_t counter_khz(void)
{
    struct instant start = read_instant();
    sleep_ms(2);
    struct instant end = read_instant();
    return (end.ticks - start.ticks) * 1000000 / MAX(end.nanoseconds - start.nanoseconds, 1);
}

static void add_option(struct strings *command, const char *name, char *value)
{
    strings_add(command, name);
    if (value)
        strings_take(command, value);
}

static void add_processor(const struct qemu *qemu, struct strings *command)
{
    if (qemu->uses_kvm) {
        add_option(command, "-accel", xstrdup("kvm"));
        add_option(command, "-cpu", xstrdup("host,-vmx,-svm"));
        add_option(command, "-append", xstrdup(KERNEL_OPTIONS));
        return;
    }
    /* With a thread for each processor, QEMU can keep its translation of code that another has just
     * rewritten. Linux rewrites itself as it boots, and then never leaves a stale breakpoint. */
    add_option(command, "-accel", xformat("tcg,thread=single,tb-size=%d", QEMU_TRANSLATIONS_MIB));
    add_option(command, "-cpu", xstrdup(EMULATED_PROCESSOR));
    uint64_t khz = counter_khz();
    add_option(command, "-append",
               xformat(KERNEL_OPTIONS " " EMULATED_KERNEL_OPTIONS " tsc_early_khz=%" PRIu64
                                      " lpj=%" PRIu64,
                       khz, khz * SLOWEST_TICK_MS));
}

void qemu_command(const struct qemu *qemu, struct strings *command)
{
    strings_add(command, qemu->program);
    for (size_t i = 0; i < ARRAY_LEN(fixed_options); i++)
        add_option(command, fixed_options[i][0],
                   fixed_options[i][1] ? xstrdup(fixed_options[i][1]) : NULL);
    add_processor(qemu, command);
    add_option(command, "-smp", xformat("%" PRIu64, qemu->cpus));
    add_option(command, "-m", xformat("%" PRIu64 "M", howmany(qemu->memory, MIB)));
    if (!qemu->has_disk)
        return;
    add_option(command, "-drive",
               xstrdup("id=image,if=none,format=raw,readonly=on,file.locking=off,file=" QEMU_DISK));
    add_option(command, "-device", xstrdup("virtio-blk-device,drive=image"));
}
