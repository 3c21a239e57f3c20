/* The profile's `prepare`: what a prepared session loads before its job comes. The job could load
 * the same itself, so this is no grant. */
#include <string.h>

#include "supervisor/plan/fields.h"
#include "supervisor/plan/profile.h"

#define MODULE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

static int read_module(void *context, const struct node *item, struct error *err)
{
    struct strings *modules = context;
    if (node_add_text(item, "a module", modules, err) < 0)
        return -1;
    const char *name = modules->items[modules->count - 1];
    if (*name == '.' || name[strspn(name, MODULE_CHARACTERS)])
        return error_at(err, item->at,
                        "write a module's name as import takes it, such as matplotlib.pyplot");
    return 0;
}

int preload_read(const struct node *root, struct preload *preload, struct error *err)
{
    static const char *const keys[] = { "python", NULL };
    const struct node *map = node_get(root, "prepare");
    if (fields_check(map, "prepare", keys, err) < 0)
        return -1;
    preload->python = node_get(map, "python") != NULL;
    return field_each(map, "python", read_module, &preload->modules, err);
}
