/* The certificate authorities that a job and its broker trust. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a file's certificates as PEM, and nothing else that it holds. A damaged one is an error.
 */
int trust_add_file(struct buffer *pem, const char *path, struct error *err);

/* `trusted` is certificates in DER, one after another. A damaged one is left out. */
void trust_add_system(struct buffer *trusted);
void trust_add_pem(struct buffer *trusted, const char *pem);

/* These append the same certificates as PEM, or as a Java key store with Java's usual password. */
void trust_write_pem(const struct buffer *trusted, struct buffer *pem);
void trust_write_java_store(const struct buffer *trusted, struct buffer *store);
