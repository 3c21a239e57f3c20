#include "supervisor/workspace/credential_files.h"

#include <stdio.h>

#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/gate/usual.h"

/* Code, documents, media and data: formats that no tool writes a key file in. A file with one of
 * these endings is read only if the rest of its name is a credential file's. In order of strcmp. */
// clang-format off
static const char *const plain_endings[] = {
    "a", "afm", "arrow", "avi", "bam", "beam", "bmp", "bz2", "c", "cc", "cjs", "ckpt", "class",
    "cmake", "cpp", "cs", "css", "csv", "cts", "cu", "cuh", "cxx", "d", "dart", "dcm", "dll", "el",
    "erl", "ex", "f90", "fasta", "fastq", "fish", "fits", "flac", "gguf", "gif", "glsl", "go", "gz",
    "h", "h5", "hdf5", "heic", "hh", "hi", "hpp", "htm", "html", "hxx", "ico", "idx", "inc", "ipp",
    "jar", "java", "jpeg", "jpg", "js", "jsonl", "jsx", "kt", "less", "lock", "lua", "m4a", "map",
    "mat", "md", "mjs", "mkv", "mo", "mov", "mp3", "mp4", "mts", "nc", "nii", "npy", "npz", "o",
    "ogg", "onnx", "opus", "otf", "pack", "parquet", "pas", "pdf", "pfb", "php", "pl", "pm", "png",
    "pod", "pp", "pt", "pxd", "py", "pyc", "pyi", "pyx", "r", "rb", "rdb", "rds", "ri", "rlib",
    "rmeta", "rs", "rst", "s", "safetensors", "scala", "scss", "so", "sql", "sty", "svelte", "svg",
    "swift", "tar", "tcc", "tex", "tfm", "tfrecord", "tgz", "tif", "tiff", "ts", "tsv", "tsx",
    "ttf", "vf", "vim", "vue", "wasm", "wav", "webm", "webp", "whl", "woff", "woff2", "xz", "zip",
    "zst",
};
// clang-format on

static int compare_endings(const void *ending, const void *known)
{
    return strcmp(ending, *(const char *const *)known);
}

bool credential_file_has_plain_ending(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && bsearch(dot + 1, plain_endings, ARRAY_LEN(plain_endings), sizeof(*plain_endings),
                          compare_endings);
}

/* The grant's own name is part of the path: with `--in repo/.git`, "config" is .git/config. */
const char *credential_file_kind(const struct path_grant *grant, const char *path, const char *head,
                                 size_t size)
{
    AUTO_FREE char *named = path_join(path_name(grant->source), path);
    return secret_file_kind(named, head, size);
}

bool is_packages_own(const struct plan *plan, const char *path)
{
    const char *name = path_name(path);
    return plan->project.top && !starts_with(name, ".env") && is_in_packages(path) &&
           (size_t)(name - path) > generated_folder_length(path) + 1;
}

void withheld_files_add(struct withheld_files *files, const char *in_job, const char *kind)
{
    if (!files->paths.count)
        snprintf(files->first_kind, sizeof(files->first_kind), "%s", kind);
    strings_add(&files->paths, in_job);
}

void withheld_files_tell(struct withheld_files *files, struct inputs *inputs)
{
    struct strings *paths = &files->paths;
    if (!paths->count)
        return;
    AUTO_FREE char *names = text_few_of(paths), *first = credential_file_glob(paths->items[0]);
    bool is_one = paths->count == 1;
    notify_event(inputs->options->notifier,
                 (struct event){ .remedy = is_one ? REMEDY_INCLUDE_FILE : REMEDY_INCLUDE_ONE,
                                 .detail = first },
                 "left out %s (%s)", names, is_one ? files->first_kind : "credential files");
    strings_add_all(&inputs->left_out, paths);
    strings_free(paths);
}
