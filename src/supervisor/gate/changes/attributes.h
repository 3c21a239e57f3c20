/* A file's extended attributes, such as its ACL and labels, as one text: a line for each, with its
 * name and its value in hexadecimal. File capabilities are left out. */
#pragma once

/* NULL if it has none. The caller frees. */
char *attributes_read(int fd);
/* Sets those that the caller may set. `attributes` may be NULL. */
void attributes_write(int fd, const char *attributes);
