#include "supervisor/boundary/vm/modules.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/boundary/vm/elf.h"

#define MOST_FILE (64 * MIB)
#define DEEPEST_NEED 16

static const char *const endings[] = { "", ".xz", ".zst", ".gz" };

/* In a module's name, a dash and an underscore are the same. */
static bool is_named(const char *file, const char *name)
{
    for (; *name; file++, name++)
        if (*file != *name && !(*file && strchr("-_", *file) && strchr("-_", *name)))
            return false;
    return strncmp(file, ".ko", 3) == 0;
}

/* The line of a list of paths that has the module. The caller frees. */
static char *find_in(const struct buffer *list, const char *name)
{
    for (const char *line = buffer_text(list); *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        const char *slash = memrchr(line, '/', length);
        if (is_named(slash ? slash + 1 : line, name))
            return xstrndup(line, length);
        line += length;
    }
    return NULL;
}

static int read_list(const char *folder, const char *name, struct buffer *list, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    if (!list->size && read_file(AT_FDCWD, path, MOST_FILE, list) < 0)
        return error_errno(err, "read %s", path);
    return 0;
}

static int read_module(const struct modules *modules, const char *name, struct buffer *content,
                       struct error *err)
{
    AUTO_FREE char *listed = find_in(&modules->loadable, name);
    for (size_t i = 0; listed && i < ARRAY_LEN(endings); i++) {
        AUTO_FREE char *path = xformat("%s/%s%s", modules->folder, listed, endings[i]);
        if (read_file(AT_FDCWD, path, MOST_FILE, content) == 0)
            return tool_decompress(content, err) < 0 ? error_context(err, "%s", path) : 0;
        if (errno != ENOENT)
            return error_errno(err, "read %s", path);
    }
    error_set(err, "%s lacks the module %s", modules->folder, name);
    err->number = ENOENT;
    return -1;
}

static const struct module *provide(struct modules *modules, const char *name, struct error *err)
{
    VECTOR_EACH (module, &modules->gathered)
        if (strcmp(module->name, name) == 0)
            return module;
    struct buffer content = { 0 };
    if (read_module(modules, name, &content, err) < 0) {
        buffer_free(&content);
        return NULL;
    }
    struct module *module = VECTOR_ADD(&modules->gathered);
    *module = (struct module){ xstrdup(name), content };
    return module;
}

static int gather(struct modules *modules, const char *name, struct strings *order, int depth,
                  struct error *err)
{
    VECTOR_EACH (earlier, order)
        if (strcmp(*earlier, name) == 0)
            return 0;
    AUTO_FREE char *built_in = find_in(&modules->built_in, name);
    if (built_in)
        return 0;
    const struct module *module = provide(modules, name, err);
    if (!module)
        return -1;
    const char *field = elf_module_field(&module->content, "depends");
    if (!field || depth == DEEPEST_NEED)
        return error_set(err, "the module %s in %s is damaged", name, modules->folder);
    AUTO_FREE char *needs = xstrdup(field);
    for (char *rest = needs, *need; (need = strsep(&rest, ","));)
        if (*need && gather(modules, need, order, depth + 1, err) < 0)
            return -1;
    strings_add(order, name);
    return 0;
}

int modules_gather(struct modules *modules, const char *name, struct strings *order,
                   struct error *err)
{
    if (read_list(modules->folder, "modules.order", &modules->loadable, err) < 0 ||
        read_list(modules->folder, "modules.builtin", &modules->built_in, err) < 0)
        return -1;
    return gather(modules, name, order, 0, err);
}

void modules_free(struct modules *modules)
{
    VECTOR_EACH (module, &modules->gathered) {
        free(module->name);
        buffer_free(&module->content);
    }
    free(modules->gathered.items);
    buffer_free(&modules->loadable);
    buffer_free(&modules->built_in);
}
