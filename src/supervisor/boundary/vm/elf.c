#include "supervisor/boundary/vm/elf.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "base/cursor.h"

#define XEN_NOTE_PHYS32_ENTRY 18

static struct cursor part_of(const struct buffer *file, uint64_t offset, uint64_t size)
{
    struct cursor all = { (const uint8_t *)file->data, file->size, false };
    cursor_take(&all, offset);
    return cursor_take(&all, size);
}

static bool take(struct cursor *cursor, void *item, size_t size)
{
    struct cursor bytes = cursor_take(cursor, size);
    if (!bytes.failed)
        memcpy(item, bytes.at, size);
    return !bytes.failed;
}

static bool read_header(const struct buffer *file, Elf64_Ehdr *header)
{
    struct cursor start = part_of(file, 0, sizeof(*header));
    return take(&start, header, sizeof(*header)) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64;
}

static struct cursor segments_of(const struct buffer *file, const Elf64_Ehdr *header)
{
    return part_of(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
}

void elf_strip(struct buffer *file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!read_header(file, &header) || !header.e_phnum)
        return;
    struct cursor segments = segments_of(file, &header);
    uint64_t end = MAX(sizeof(header), header.e_phoff + segments.left);
    while (take(&segments, &segment, sizeof(segment)))
        end = MAX(end, segment.p_offset + segment.p_filesz);
    if (end >= file->size)
        return;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(file->data, &header, sizeof(header));
    file->size = end;
}

static bool notes_have_pvh_entry(struct cursor notes)
{
    for (Elf64_Nhdr note; take(&notes, &note, sizeof(note));) {
        struct cursor owner = cursor_take(&notes, roundup((size_t)note.n_namesz, 4));
        if (note.n_type == XEN_NOTE_PHYS32_ENTRY && owner.left == 4 &&
            memcmp(owner.at, "Xen", 4) == 0)
            return true;
        cursor_take(&notes, roundup((size_t)note.n_descsz, 4));
    }
    return false;
}

bool elf_has_pvh_entry(const struct buffer *file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!read_header(file, &header))
        return false;
    struct cursor segments = segments_of(file, &header);
    while (take(&segments, &segment, sizeof(segment)))
        if (segment.p_type == PT_NOTE &&
            notes_have_pvh_entry(part_of(file, segment.p_offset, segment.p_filesz)))
            return true;
    return false;
}

static bool read_section(const struct buffer *file, const Elf64_Ehdr *header, size_t index,
                         Elf64_Shdr *section)
{
    struct cursor row = part_of(file, header->e_shoff + index * sizeof(*section), sizeof(*section));
    return take(&row, section, sizeof(*section));
}

static struct cursor module_description(const struct buffer *file)
{
    static const char wanted[] = ".modinfo";
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    if (!read_header(file, &header) || !read_section(file, &header, header.e_shstrndx, &names))
        return (struct cursor){ .failed = true };
    for (size_t i = 0; i < header.e_shnum && read_section(file, &header, i, &section); i++) {
        struct cursor name = part_of(file, names.sh_offset + section.sh_name, sizeof(wanted));
        if (!name.failed && memcmp(name.at, wanted, sizeof(wanted)) == 0)
            return part_of(file, section.sh_offset, section.sh_size);
    }
    return (struct cursor){ .failed = true };
}

const char *elf_module_field(const struct buffer *file, const char *name)
{
    struct cursor fields = module_description(file);
    size_t length = strlen(name);
    while (fields.left) {
        const char *field = (const char *)fields.at;
        if (cursor_take(&fields, strnlen(field, fields.left) + 1).failed)
            break;
        if (strncmp(field, name, length) == 0 && field[length] == '=')
            return field + length + 1;
    }
    return NULL;
}
