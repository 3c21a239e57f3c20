#include "judges/audit/host_path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

/* From /home/NAME/PROJECT. One or two steps up, var and etc are a project's own folders. */
#define STEPS_TO_ROOT 3
#define ENGINE "the container engine"

struct pattern {
    const char *glob, *meaning;
};

/* By a file's name. */
static const struct pattern sockets[] = {
    { "docker*.sock*", ENGINE },
    { "docker_engine", ENGINE },
    { "podman*.sock", ENGINE },
    { "containerd.sock*", ENGINE },
    { "crio.sock", ENGINE },
    { "cri-dockerd.sock", ENGINE },
    { "balena*.sock", ENGINE },
    { "buildkitd.sock", "BuildKit" },
    { "kubelet.sock", "the kubelet" },
    { "libvirt-sock", "libvirt" },
    { "virtqemud-sock", "libvirt" },
    { "unix.socket", "LXD or Incus" },
    { "snapd.socket", "snapd" },
    { "system_bus_socket", "D-Bus" },
    { "S.gpg-agent*", "the GnuPG agent" },
    { "${SSH_AUTH_SOCK}", "the SSH agent" },
    { "ssh-auth.sock", "the SSH agent" },
};

/* By the whole path. */
static const struct pattern placed_sockets[] = {
    { "/run/user/*/bus", "D-Bus" },
    { "/run/systemd/private", "systemd" },
    { "/tmp/.X11-unix/X*", "the X server" },
    { "/tmp/ssh-*/agent.*", "the SSH agent" },
};

static const struct pattern socket_folders[] = {
    { "/", ENGINE },
    { "/var", ENGINE },
    { "/run", ENGINE },
    { "/run/containerd", ENGINE },
    { "/run/crio", ENGINE },
    { "/run/docker", ENGINE },
    { "/run/docker/containerd", ENGINE },
    { "/run/host-services", ENGINE },
    { "/run/k0s", ENGINE },
    { "/run/k3s", ENGINE },
    { "/run/k3s/containerd", ENGINE },
    { "/run/podman", ENGINE },
    { "/run/user", ENGINE },
    { "/run/user/*", "the user's services" },
    { "/run/user/*/podman", ENGINE },
    { "/home/*/.docker/run", ENGINE },
    { "/home/*/.docker/desktop", ENGINE },
    { "/home/*/.colima", ENGINE },
    { "/home/*/.colima/*", ENGINE },
    { "/home/*/.orbstack/run", ENGINE },
    { "/home/*/.rd", ENGINE },
    { "/var/snap/microk8s/common", ENGINE },
    { "/var/snap/microk8s/common/run", ENGINE },
    { "/run/buildkit", "BuildKit" },
    { "/run/dbus", "D-Bus" },
    { "/run/systemd", "systemd" },
    { "/run/libvirt", "libvirt" },
    { "/var/lib/kubelet", "the kubelet" },
    { "/var/lib/kubelet/device-plugins", "the kubelet" },
    { "/var/lib/lxd", "LXD or Incus" },
    { "/var/lib/incus", "LXD or Incus" },
    { "/var/snap/lxd/common/lxd", "LXD or Incus" },
    { "/tmp/.X11-unix", "the X server" },
};

/* In order. Docker Desktop and Git Bash have names of their own for the host's files. */
static const char *const other_names[][2] = {
    { "/proc/1/root", "/" }, { "/host_mnt", "/" }, { "/run/desktop/mnt/host", "/" },
    { "/c", "/" },           { "/private", "/" },  { "/var/run", "/run" },
    { "/Users", "/home" },
};

static char *with_slashes(const char *written)
{
    bool has_drive = isalpha((unsigned char)*written) && written[1] == ':';
    char *path = *written == '~'
                     ? xformat("/home/user%s", written + strcspn(written, "/\\"))
                     : xformat("%s%s", has_drive ? "/" : "", written + (has_drive ? 2 : 0));
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    return path;
}

/* As the kernel has it, .. stays at the root. */
static char *resolve_dots(char *path, bool *climbs)
{
    AUTO_BUFFER struct buffer plain = { 0 };
    bool absolute = *path == '/';
    size_t steps_out = 0;
    for (char *part; (part = strsep(&path, "/"));) {
        const char *slash = memrchr(buffer_text(&plain), '/', plain.size);
        if (strcmp(part, "..") == 0 && !slash)
            steps_out += !absolute;
        else if (strcmp(part, "..") == 0)
            plain.size = (size_t)(slash - plain.data);
        else if (*part && strcmp(part, ".") != 0)
            buffer_format(&plain, "/%s", part);
    }
    *climbs = steps_out > 0;
    size_t skip = plain.size ? 1 : 0;
    const char *start = *climbs && steps_out < STEPS_TO_ROOT ? "/nearby/"
                        : absolute || *climbs                ? "/"
                                                             : "";
    return xformat("%s%.*s", start, (int)(plain.size - skip), buffer_text(&plain) + skip);
}

char *host_path_plain(const char *written, bool *climbs)
{
    AUTO_FREE char *slashed = with_slashes(written);
    char *path = resolve_dots(slashed, climbs);
    for (size_t i = 0; i < ARRAY_LEN(other_names); i++) {
        const char *rest = path_below(path, other_names[i][0]);
        if (!rest)
            continue;
        char *renamed = *rest ? path_join(other_names[i][1], rest) : xstrdup(other_names[i][1]);
        free(path);
        path = renamed;
    }
    return path;
}

static const char *look_up(const struct pattern *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i].glob, text, FNM_PATHNAME) == 0)
            return patterns[i].meaning;
    return NULL;
}

const char *host_path_socket(const char *path)
{
    const char *service = look_up(sockets, ARRAY_LEN(sockets), path_name(path));
    return service ? service : look_up(placed_sockets, ARRAY_LEN(placed_sockets), path);
}

const char *host_path_socket_folder(const char *path)
{
    return look_up(socket_folders, ARRAY_LEN(socket_folders), path);
}

const char *host_path_credential(const char *path)
{
    const char *kind = place_store(path);
    if (kind && (ends_with(path, "/known_hosts") || ends_with(path, ".pub")))
        return NULL;
    if (!kind && (ends_with(path, "/.npmrc") || ends_with(path, "/.pypirc")) &&
        starts_with(path, "/home/"))
        return "a registry login";
    return kind ? kind : secret_file_named(path + (*path == '/'));
}
