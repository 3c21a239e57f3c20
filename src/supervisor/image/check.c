/* Whether an image is still as it was imported. */
#include <string.h>

#include "base/fd.h"
#include "supervisor/image/image.h"
#include "supervisor/image/listing.h"
#include "supervisor/image/store.h"

int image_check(const struct image *image, image_progress_shower *show, struct strings *differences,
                struct error *err)
{
    AUTO_IMAGE_FACTS struct image_facts facts = { 0 };
    AUTO_LISTING struct listing now = { .doing = "checking", .show = show };
    AUTO_BUFFER struct buffer then = { 0 };
    if (image_facts_read(image->folder_fd, &facts, err) < 0)
        return -1;
    now.expected_bytes = facts.size;
    if (listing_make(&now, image->folder_fd, &facts.variables, err) < 0)
        return -1;
    /* Such an image's digest is that of its listing, so it needs no word of the store's. */
    const struct digest *wanted =
        strcmp(facts.kind, IMAGE_KIND_FILES) == 0 ? &image->digest : &facts.listing;
    struct digest found = digest_of(now.text.data, now.text.size);
    if (digest_equal(&found, wanted))
        return 0;
    read_file(image->folder_fd, STORE_LISTING, LISTING_MOST_SIZE, &then);
    found = digest_of(then.data, then.size);
    if (digest_equal(&found, wanted))
        listing_compare(&then, &now.text, differences);
    if (!differences->count)
        strings_add(differences, "changed the files, and the list of them too");
    return 0;
}
