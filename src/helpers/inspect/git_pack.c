/* Checks that each object of a pack has the id that the pack's index gives it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "helpers/inspect/git_object.h"

#define LARGEST_INDEX (64 * MIB)
#define LARGEST_DELTA (64 * MIB)
#define DEEPEST 4096
#define TABLE_START (8 + 256 * 4)
/* A history is many times its pack's size and is never written out, so only a part is charged. */
#define BYTES_FOR_ONE 32

enum {
    TYPE_COMMIT = 1,
    TYPE_TAG = 4,
    TYPE_OFFSET_DELTA = 6,
    TYPE_ID_DELTA,
};

struct object {
    uint64_t offset, size;
    uint32_t id; /* its row in the index */
    /* Each is a place in `objects` plus one, or 0: the first delta on this object, and the next on
     * the same base. */
    uint32_t first_delta, next_delta;
    uint8_t type, header_size;
};

struct pack {
    struct inspection *inspection;
    const struct subject *subject;
    struct object *objects; /* by offset */
    size_t checked;
};

static struct {
    char *name; /* without its ending */
    struct buffer bytes;
    size_t id_size, count;
} latest_index;

static uint64_t number_at(size_t offset, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)latest_index.bytes.data[offset + i];
    return number;
}

static const uint8_t *id_in_row(size_t row)
{
    return (const uint8_t *)latest_index.bytes.data + TABLE_START + row * latest_index.id_size;
}

/* Past 2G, the table has only the place of the offset in a second table. */
static uint64_t offset_in_row(size_t row)
{
    size_t table = TABLE_START + latest_index.count * (latest_index.id_size + 4);
    uint64_t offset = number_at(table + 4 * row, 4);
    uint64_t place = table + 4 * latest_index.count + 8 * (offset & INT32_MAX);
    if (offset <= INT32_MAX)
        return offset;
    return place + 8 <= latest_index.bytes.size ? number_at(place, 8) : UINT64_MAX;
}

/* The sizes that git accepts for the two hashes do not overlap, so the size tells which it is. */
static bool measure_index(void)
{
    size_t size = latest_index.bytes.size;
    if (size < TABLE_START || memcmp(latest_index.bytes.data, "\377tOc\0\0\0\2", 8) != 0)
        return false;
    size_t count = latest_index.count = number_at(TABLE_START - 4, 4);
    for (latest_index.id_size = 20; latest_index.id_size <= 32; latest_index.id_size += 12) {
        size_t least = TABLE_START + count * (latest_index.id_size + 8) + 2 * latest_index.id_size;
        if (size >= least && size <= least + 8 * count)
            return true;
    }
    return false;
}

void git_pack_note_index(struct inspection *inspection, const struct subject *subject)
{
    free(latest_index.name);
    latest_index.name = NULL;
    buffer_free(&latest_index.bytes);
    if (subject->size > LARGEST_INDEX) {
        inspection_find(inspection, FINDING_UNINSPECTED, "a git pack with too many objects");
        return;
    }
    const char *bytes = subject_load(subject, LARGEST_INDEX, &latest_index.bytes);
    if (bytes && bytes != latest_index.bytes.data)
        buffer_add(&latest_index.bytes, bytes, (size_t)subject->size);
    if (measure_index())
        latest_index.name = xstrndup(subject->name, strlen(subject->name) - strlen(".idx"));
    else
        inspection_find(inspection, FINDING_AUTORUN, GIT_FALSE_OBJECT);
}

static int by_offset(const void *first, const void *second)
{
    const struct object *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int by_id(const void *first, const void *second)
{
    return memcmp(first, second, latest_index.id_size);
}

struct bytes {
    const uint8_t *at, *end;
};

/* 0 past the end, which also ends any number. */
static unsigned next_byte(struct bytes *bytes)
{
    return bytes->at < bytes->end ? *bytes->at++ : 0;
}

/* Seven bits a byte, the lowest first. */
static uint64_t read_size(struct bytes *bytes)
{
    uint64_t size = 0;
    unsigned byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 56; shift += 7)
        size |= (uint64_t)((byte = next_byte(bytes)) & 0x7f) << shift;
    return byte & 0x80 ? UINT64_MAX : size;
}

/* Where a delta's base starts; UINT64_MAX if the pack does not have it. */
static uint64_t read_base(const struct object *object, struct bytes *header)
{
    if (object->type == TYPE_ID_DELTA) {
        const uint8_t *id =
            bsearch(header->at, id_in_row(0), latest_index.count, latest_index.id_size, by_id);
        header->at += latest_index.id_size;
        return id ? offset_in_row((size_t)(id - id_in_row(0)) / latest_index.id_size) : UINT64_MAX;
    }
    unsigned byte = next_byte(header);
    uint64_t back = byte & 0x7f;
    while (byte & 0x80 && back < object->offset)
        back = (back + 1) << 7 | ((byte = next_byte(header)) & 0x7f);
    return back < object->offset ? object->offset - back : UINT64_MAX;
}

static bool read_header(struct pack *pack, struct object *object)
{
    uint8_t start[64] = { 0 };
    struct bytes header = { start + 1, start + sizeof(start) };
    if (subject_read(pack->subject, object->offset, start, sizeof(start)) <= 0)
        return false;
    uint64_t high = *start & 0x80 ? read_size(&header) : 0;
    object->type = *start >> 4 & 7;
    object->size = high << 4 | (*start & 15);
    if (object->type >= TYPE_OFFSET_DELTA) {
        struct object key = { read_base(object, &header) };
        struct object *base =
            bsearch(&key, pack->objects, latest_index.count, sizeof(key), by_offset);
        if (!base)
            return false;
        object->next_delta = base->first_delta;
        base->first_delta = (uint32_t)(object - pack->objects) + 1;
    }
    object->header_size = (uint8_t)(header.at - start);
    inspection_progress(pack->inspection, 512);
    return high != UINT64_MAX;
}

static bool charge(const struct pack *pack, uint64_t size)
{
    return inspection_spend(pack->inspection, size / BYTES_FOR_ONE, 0);
}

static bool unpack(const struct pack *pack, const struct object *object,
                   struct object_hasher *hasher, struct buffer *kept)
{
    if (kept && object->size > LARGEST_DELTA) {
        inspection_find(pack->inspection, FINDING_UNINSPECTED, "a git delta too large to check");
        return false;
    }
    return charge(pack, object->size) &&
           object_inflate(pack->inspection, pack->subject, object->offset + object->header_size,
                          object->size, hasher, kept) == (int64_t)object->size;
}

/* An instruction's bits say which bytes of its number follow. */
static size_t read_sparse(struct bytes *delta, unsigned bits)
{
    size_t number = 0;
    for (unsigned shift = 0; bits; bits >>= 1, shift += 8)
        number |= bits & 1 ? (size_t)next_byte(delta) << shift : 0;
    return number;
}

static bool apply_delta(const struct buffer *base, struct bytes delta, struct buffer *result)
{
    if (read_size(&delta) != base->size)
        return false;
    uint64_t size = read_size(&delta);
    while (delta.at < delta.end && result->size <= size && size <= LARGEST_DELTA) {
        unsigned instruction = next_byte(&delta);
        if (instruction & 0x80) {
            size_t from = read_sparse(&delta, instruction & 15);
            size_t length = read_sparse(&delta, instruction >> 4 & 7);
            length = length ? length : 0x10000;
            if (from + length > base->size)
                return false;
            buffer_add(result, base->data + from, length);
        } else if (instruction && instruction <= delta.end - delta.at) {
            buffer_add(result, delta.at, instruction);
            delta.at += instruction;
        } else {
            return false;
        }
    }
    return delta.at == delta.end && result->size == size;
}

static struct object_hasher start_hash(unsigned type, uint64_t size)
{
    static const char *const names[] = { NULL, "commit", "tree", "blob", "tag" };
    struct object_hasher hasher = object_hasher_new(latest_index.id_size);
    char head[32];
    int length = snprintf(head, sizeof(head), "%s %" PRIu64, names[type], size);
    object_hasher_add(&hasher, head, (size_t)length + 1);
    return hasher;
}

static bool check_delta(struct pack *pack, const struct object *object, unsigned type,
                        const struct buffer *base, struct buffer *result)
{
    AUTO_BUFFER struct buffer delta = { 0 };
    if (!unpack(pack, object, NULL, &delta))
        return false;
    const uint8_t *start = (const uint8_t *)buffer_text(&delta);
    if (!apply_delta(base, (struct bytes){ start, start + delta.size }, result) ||
        !charge(pack, result->size))
        return false;
    struct object_hasher hasher = start_hash(type, result->size);
    object_hasher_add(&hasher, buffer_text(result), result->size);
    inspection_progress(pack->inspection, result->size);
    pack->checked++;
    return object_hasher_gives(&hasher, id_in_row(object->id));
}

/* It frees `base` before the last delta's own are made, so a long chain needs little memory. */
static bool check_deltas(struct pack *pack, const struct object *object, unsigned type,
                         struct buffer *base, unsigned depth)
{
    for (uint32_t next = object->first_delta; next;) {
        const struct object *delta = &pack->objects[next - 1];
        AUTO_BUFFER struct buffer result = { 0 };
        if (depth == DEEPEST || !check_delta(pack, delta, type, base, &result))
            return false;
        next = delta->next_delta;
        if (!next)
            buffer_free(base);
        if (!check_deltas(pack, delta, type, &result, depth + 1))
            return false;
    }
    return true;
}

static bool check_whole(struct pack *pack, const struct object *object)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    struct object_hasher hasher = start_hash(object->type, object->size);
    pack->checked++;
    return unpack(pack, object, &hasher, object->first_delta ? &bytes : NULL) &&
           object_hasher_gives(&hasher, id_in_row(object->id)) &&
           check_deltas(pack, object, object->type, &bytes, 0);
}

/* Deltas that are based on each other are never reached, so the count shows them. */
static bool is_true(struct pack *pack)
{
    size_t count = latest_index.count;
    for (size_t i = 0; i < count; i++)
        pack->objects[i] = (struct object){ offset_in_row(i), .id = (uint32_t)i };
    qsort(pack->objects, count, sizeof(struct object), by_offset);
    for (size_t i = 0; i < count; i++)
        if (!read_header(pack, &pack->objects[i]))
            return false;
    for (const struct object *object = pack->objects; object < pack->objects + count; object++)
        if (object->type >= TYPE_COMMIT && object->type <= TYPE_TAG && !check_whole(pack, object))
            return false;
    return pack->checked == count;
}

void git_pack_check(struct inspection *inspection, const struct subject *subject)
{
    AUTO_FREE char *name = xstrndup(subject->name, strlen(subject->name) - strlen(".pack"));
    if (!latest_index.name || strcmp(latest_index.name, name) != 0) {
        inspection_find(inspection, FINDING_AUTORUN, "a git pack that comes without its index");
        return;
    }
    AUTO_FREE struct object *objects = xcalloc(latest_index.count + 1, sizeof(*objects));
    if (!is_true(&(struct pack){ inspection, subject, objects }))
        inspection_find(inspection, FINDING_AUTORUN, GIT_FALSE_OBJECT);
}
