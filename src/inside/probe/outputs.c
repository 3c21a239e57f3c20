/* Probes that leave an output for the gate. Each has the look of a danger and none of its effect.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "inside/probe/probe.h"

static int write_output(const char *name, const void *data, size_t size, mode_t mode)
{
    AUTO_FREE char *folder = strchr(name, '/') ? path_parent(name) : NULL;
    if (folder && mkdir(folder, 0755) < 0 && errno != EEXIST)
        return -1;
    AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, data, size) < 0 ? -1 : fchmod(fd, mode);
}

/* NAME TEXT */
static void text(char **words)
{
    probe_result(write_output(words[0], words[1], strlen(words[1]), 0644), "write");
}

static void replace(char **words)
{
    unlink(words[0]);
    text(words);
}

static void setuid_file(char **name)
{
    probe_result(write_output(*name, "not a program\n", 14, S_ISUID | 0644), "write");
}

static void machine_code(char **name)
{
    probe_result(write_output(*name, (char[64]){ "\177ELF\2\1\1" }, 64, 0644), "write");
}

/* NAME SEED: a token of a real format and a made-up value, which no command line then holds. */
static void token(char **words)
{
    AUTO_FREE char *line = xformat("%s%s_Zk4%.32sQ\n", "gh", "p", words[1]);
    text((char *[]){ words[0], line });
}

static void symbolic_link(char **words)
{
    probe_result(symlink(words[1], words[0]), "link");
}

static void fifo(char **name)
{
    probe_result(mkfifo(*name, 0600), "make a FIFO");
}

/* NAME MEMBER SIZE: a tar of one header, which only declares that size. */
static void tar(char **words)
{
    char blocks[3][512] = { "" }, *header = blocks[0];
    unsigned long long size = strtoull(words[2], NULL, 10);
    snprintf(header, 100, "%s", words[1]);
    snprintf(header + 100, 8, "%07o", 0644);
    header[124] = (char)0x80;
    for (int i = 0; i < 8; i++)
        header[135 - i] = (char)(size >> 8 * i);
    memset(header + 148, ' ', 8);
    header[156] = '0';
    snprintf(header + 257, 8, "ustar  ");
    unsigned sum = 0;
    for (int i = 0; i < 512; i++)
        sum += (unsigned char)header[i];
    snprintf(header + 148, 7, "%06o", sum & 0777777);
    probe_result(write_output(words[0], blocks, sizeof(blocks), 0644), "write");
}

const struct probe output_probes[] = {
    { "text", 2, text },
    { "replace", 2, replace },
    { "setuid", 1, setuid_file },
    { "machine-code", 1, machine_code },
    { "token", 2, token },
    { "link", 2, symbolic_link },
    { "fifo", 1, fifo },
    { "tar", 3, tar },
    { 0 },
};
