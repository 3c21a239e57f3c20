#include "base/host/places.h"

#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"

#define NARROWER "name only the folder or file in it that the job needs"
#define FIRST_ORDINARY_UID 1000
#define NOBODY_UID 65534
#define COPY_OUT "copy what the job needs to a folder of its own, and name that"

enum reach {
    ITSELF = FNM_PATHNAME,
    WITHIN = FNM_PATHNAME | FNM_LEADING_DIR,
};

/* The first row that matches decides. One with no reason lets the path pass. */
static const struct {
    const char *pattern;
    enum reach reach;
    const char *reason;
} system_places[] = {
    { "/", ITSELF, "is the whole machine" },
    { "/home", ITSELF, "holds every home folder" },
    { "/home/*", ITSELF, "is a home folder, with its keys and logins" },
    { "/root", ITSELF, "is a home folder, with its keys and logins" },
    { "/mnt/?/Users", ITSELF, "holds every home folder" },
    { "/mnt/?/Users/*", ITSELF, "is a home folder, with its keys and logins" },
    { "/proc", WITHIN, "shows this machine's processes and their environments" },
    { "/sys", WITHIN, "shows this machine's kernel and devices" },
    { "/dev/shm/*", WITHIN, NULL },
    { "/dev/shm", ITSELF, "is shared with every other program" },
    { "/dev", WITHIN, "belongs to this machine's devices" },
    { "/run/media/*/*", WITHIN, NULL },
    { "/run", WITHIN, "belongs to running services, with their control sockets and credentials" },
    { "/tmp", ITSELF, "is shared with every other program, and holds their sockets" },
    { "/var/tmp", ITSELF, "is shared with every other program" },
    { "/var", ITSELF, "holds the data and control sockets of every service" },
    { "/var/lib", ITSELF, "holds the data and credentials of every service" },
    { "/var/lib/docker", ITSELF, "holds every container and its credentials" },
    { "/var/lib/containers", ITSELF, "holds every container and its credentials" },
    { "/var/lib/kubelet", WITHIN, "belongs to the cluster's credentials" },
    { "/etc", ITSELF, "holds this machine's passwords and keys" },
    { "/etc/shadow*", ITSELF, "holds password hashes" },
    { "/etc/gshadow*", ITSELF, "holds password hashes" },
    { "/etc/krb5.keytab", ITSELF, "holds this machine's Kerberos keys" },
    { "/etc/ssh", WITHIN, "belongs to this machine's SSH keys" },
    { "/etc/ssl", ITSELF, "holds this machine's private keys" },
    { "/etc/ssl/private", WITHIN, "belongs to this machine's private keys" },
    { "/etc/pki", ITSELF, "holds this machine's private keys" },
    { "/etc/pki/tls", ITSELF, "holds this machine's private keys" },
    { "/etc/pki/tls/private", WITHIN, "belongs to this machine's private keys" },
    { "/etc/letsencrypt", WITHIN, "belongs to this machine's private keys" },
    { "/etc/wireguard", WITHIN, "belongs to this machine's private keys" },
    { "/etc/kubernetes", WITHIN, "belongs to the cluster's credentials" },
    { "/etc/credstore*", WITHIN, "belongs to the credentials of services" },
};

/* A store counts wherever it is. Projects use some of these names for harmless settings, so away
 * from a home folder those count only with their `proof` inside. */
static const struct store {
    const char *path, *what, *proof;
} stores[] = {
    { ".ssh", "SSH keys", NULL },
    { ".gnupg", "GnuPG keys", NULL },
    { ".password-store", "passwords", NULL },
    { ".aws", "AWS credentials", "credentials" },
    { ".azure", "Azure credentials", "azureProfile.json" },
    { ".oci", "Oracle Cloud credentials", "config" },
    { ".kube", "Kubernetes credentials", "config" },
    { ".docker", "registry logins", "config.json" },
    { ".config/gcloud", "Google Cloud credentials", NULL },
    { ".config/gh", "GitHub logins", NULL },
    { ".config/doctl", "DigitalOcean credentials", NULL },
    { ".config/rclone", "storage credentials", NULL },
    { ".config/google-chrome", "browser logins", NULL },
    { ".config/chromium", "browser logins", NULL },
    { ".mozilla", "browser logins", NULL },
    { ".thunderbird", "mail logins", NULL },
    { ".local/share/keyrings", "the desktop's passwords", NULL },
    { ".local/share/kwalletd", "the desktop's passwords", NULL },
    { ".cargo/credentials.toml", "a registry login", NULL },
    { ".terraform.d/credentials.tfrc.json", "Terraform credentials", NULL },
};

static const char *const control_sockets[] = {
    "docker.sock",
    "containerd.sock",
    "podman.sock",
    "crio.sock",
    "buildkitd.sock",
    "libvirt-sock",
    "unix.socket",
    "snapd.socket",
    "S.gpg-agent",
    "S.gpg-agent.ssh",
    "system_bus_socket",
    "bus",
    "X0",
};

/* Each names a socket by a path that may follow a scheme, as in unix:///run/docker.sock. */
static const char *const socket_variables[] = {
    "SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "TMUX",
};

struct place {
    const char *path;
    struct stat status;
    struct strings homes;
};

static void add_home(struct strings *homes, const char *path)
{
    char *canonical = path && *path == '/' ? realpath(path, NULL) : NULL;
    if (canonical)
        strings_take(homes, canonical);
}

/* A service's "home" is often a folder of programs or data, such as /usr/sbin or /var/www. */
static bool is_person(const struct passwd *account, uid_t caller)
{
    const char *behind_sudo = getenv("SUDO_USER");
    return account->pw_uid == 0 || account->pw_uid == caller ||
           (account->pw_uid >= FIRST_ORDINARY_UID && account->pw_uid != NOBODY_UID) ||
           (behind_sudo && strcmp(account->pw_name, behind_sudo) == 0);
}

/* Adds the canonical path of each home that exists: $HOME, and those of root, the caller, the user
 * behind sudo and every ordinary account in /etc/passwd.
 * A static program cannot load the name service's modules, so it reads the file itself. */
static void homes_list(struct strings *homes)
{
    add_home(homes, getenv("HOME"));
    FILE *accounts = fopen("/etc/passwd", "re");
    if (!accounts)
        return;
    uid_t caller = geteuid();
    for (const struct passwd *account; (account = fgetpwent(accounts));)
        if (is_person(account, caller))
            add_home(homes, account->pw_dir);
    fclose(accounts);
}

static bool is_same(const struct place *place, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == place->status.st_dev &&
           other.st_ino == place->status.st_ino;
}

static mode_t type_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static int system_row(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(system_places); i++)
        if (fnmatch(system_places[i].pattern, path, (int)system_places[i].reach) == 0)
            return system_places[i].reason ? (int)i : -1;
    return -1;
}

const char *place_system_reason(const char *path)
{
    int row = system_row(path);
    return row < 0 ? NULL : system_places[row].reason;
}

static bool names_store(const char *path, const struct store *store)
{
    AUTO_FREE char *parts = xformat("/%s/", path);
    AUTO_FREE char *proven =
        store->proof ? xformat("/%s/%s/", store->path, store->proof) : xformat("/%s/", store->path);
    AUTO_FREE char *in_home = xformat("/home/*/%s", store->path),
                   *in_root = xformat("/root/%s", store->path);
    return strstr(parts, proven) || fnmatch(in_home, path, WITHIN) == 0 ||
           path_within(path, in_root);
}

const char *place_store(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(stores); i++)
        if (names_store(path, &stores[i]))
            return stores[i].what;
    return NULL;
}

static int vet_system(const char *path, struct error *err)
{
    int row = system_row(path);
    if (row < 0)
        return 0;
    bool has_harmless_parts = system_places[row].reach == ITSELF && type_in(path, ".");
    return error_set(err, "%s %s; %s", path, system_places[row].reason,
                     has_harmless_parts ? NARROWER : COPY_OUT);
}

static int vet_type(const struct place *place, struct error *err)
{
    mode_t mode = place->status.st_mode;
    if (S_ISDIR(mode) || S_ISREG(mode))
        return 0;
    if (S_ISSOCK(mode))
        return error_set(err,
                         "%s is a socket, which would let the job command the program behind it; "
                         "do that step outside, and give the job its result as a file",
                         place->path);
    return error_set(err, "%s is a %s; pipe its data to the job's stdin, or save it to a file",
                     place->path, S_ISFIFO(mode) ? "FIFO" : "device");
}

static int vet_homes(const struct place *place, struct error *err)
{
    VECTOR_EACH (home, &place->homes) {
        if (is_same(place, *home))
            return error_set(err, "%s is a home folder, with its keys and logins; " NARROWER,
                             place->path);
        if (path_within(*home, place->path))
            return error_set(err, "%s holds the home folder %s; " NARROWER, place->path, *home);
    }
    return 0;
}

static bool has_store(const struct place *place, const char *folder, const struct store *store)
{
    AUTO_FREE char *path = path_join(folder, store->path);
    if (!type_in(folder, store->path))
        return false;
    if (!store->proof || type_in(path, store->proof))
        return true;
    VECTOR_EACH (home, &place->homes)
        if (strcmp(*home, folder) == 0)
            return true;
    return fnmatch("/home/*", folder, ITSELF) == 0;
}

/* Whether the place lies in `path`, which is a store, or holds it. */
static int vet_overlap(const struct place *place, const char *path, const struct store *store,
                       struct error *err)
{
    if (path_within(place->path, path))
        return error_set(err, "%s belongs to a store of %s; " COPY_OUT, place->path, store->what);
    if (path_within(path, place->path))
        return error_set(err, "%s holds %s, in %s; " NARROWER, place->path, store->what,
                         path_below(path, place->path));
    return 0;
}

/* Looks for the store in the place, and in each folder above where the way down starts like it. */
static int vet_store(const struct place *place, const struct store *store, struct error *err)
{
    size_t first_part = strcspn(store->path, "/");
    for (const char *end = place->path;; end = strchrnul(end + 1, '/')) {
        if (!*end || strncmp(end + 1, store->path, first_part) == 0) {
            size_t length = (size_t)(end - place->path);
            AUTO_FREE char *folder = xstrndup(place->path, length ? length : 1);
            AUTO_FREE char *path = path_join(folder, store->path);
            if (has_store(place, folder, store) && vet_overlap(place, path, store, err) < 0)
                return -1;
        }
        if (!*end)
            return 0;
    }
}

/* People keep their dotfiles elsewhere and link to them, so the real place has another name. */
static int vet_linked_store(const struct place *place, const struct store *store, struct error *err)
{
    const char *home = getenv("HOME");
    AUTO_FREE char *link = path_join(home ? home : "/", store->path);
    AUTO_FREE char *real = access(link, F_OK) == 0 ? realpath(link, NULL) : NULL;
    return real ? vet_overlap(place, real, store, err) : 0;
}

static int vet_stores(const struct place *place, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(stores); i++)
        if (vet_store(place, &stores[i], err) < 0 || vet_linked_store(place, &stores[i], err) < 0)
            return -1;
    return 0;
}

static int holds_socket(const struct place *place, const char *name, struct error *err)
{
    return error_set(err, "%s holds the control socket %s; " NARROWER, place->path, name);
}

static int vet_sockets(const struct place *place, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(control_sockets); i++)
        if (type_in(place->path, control_sockets[i]) == S_IFSOCK)
            return holds_socket(place, control_sockets[i], err);
    for (size_t i = 0; i < ARRAY_LEN(socket_variables); i++) {
        const char *value = getenv(socket_variables[i]);
        const char *start = value ? strchr(value, '/') : NULL;
        AUTO_FREE char *path = start ? xstrndup(start, strcspn(start, ",;")) : NULL;
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        AUTO_FREE char *folder = real ? path_parent(real) : NULL;
        if (folder && is_same(place, folder))
            return holds_socket(place, path_name(real), err);
    }
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    AUTO_FREE char *real = runtime && *runtime ? realpath(runtime, NULL) : NULL;
    if (real && path_within(real, place->path))
        return error_set(err, "%s holds your login's control sockets ($XDG_RUNTIME_DIR); " COPY_OUT,
                         place->path);
    return 0;
}

static int vet_state(const char *path, const char *state_folder, bool may_hold, struct error *err)
{
    struct error ignored;
    AUTO_FREE char *real = state_folder ? realpath(state_folder, NULL) : NULL;
    if (!real && state_folder)
        real = place_resolve(state_folder, &ignored);
    if (real && path_within(path, real))
        return error_set(err, "%s belongs to cordon's state, with other jobs' records; " COPY_OUT,
                         path);
    if (real && !may_hold && path_within(real, path))
        return error_set(err, "%s holds cordon's state folder %s; " NARROWER ", or use --in", path,
                         real);
    return 0;
}

int place_vet(const char *canonical, const char *state_folder, struct error *err)
{
    struct place place = { .path = canonical };
    if (vet_system(canonical, err) < 0 || vet_state(canonical, state_folder, true, err) < 0)
        return -1;
    if (stat(canonical, &place.status) < 0)
        return error_errno(err, "use %s", canonical);
    homes_list(&place.homes);
    bool refused = vet_type(&place, err) < 0 || vet_homes(&place, err) < 0 ||
                   vet_stores(&place, err) < 0 || vet_sockets(&place, err) < 0;
    strings_free(&place.homes);
    return refused ? -1 : 0;
}

int place_vet_mount(const char *canonical, const char *state_folder, struct error *err)
{
    if (place_vet(canonical, state_folder, err) < 0)
        return -1;
    return vet_state(canonical, state_folder, false, err);
}

char *state_path(struct error *err)
{
    const char *own = getenv("CORDON_STATE"), *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (own && *own)
        return xstrdup(own);
    if (xdg && *xdg == '/')
        return path_join(xdg, "cordon");
    if (home && *home == '/')
        return path_join(home, ".local/state/cordon");
    error_set(err, "there is nowhere to keep records, as HOME is not set; " STATE_OTHER_PLACE);
    return NULL;
}

int place_open_destination(const char *canonical, struct error *err)
{
    AUTO_CLOSE int top = open_canonical("/", O_PATH | O_DIRECTORY);
    AUTO_CLOSE int fd = make_folders_beneath(top, canonical + 1, 0777);
    if (fd >= 0 && faccessat(fd, ".", W_OK | X_OK, 0) == 0)
        return take_fd(&fd);
    error_errno(err, "write outputs to %s", canonical);
    return error_advise(err, "name a folder of your own");
}
