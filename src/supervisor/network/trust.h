/* The certificate authorities that a job and its broker trust. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Each appends certificates in DER, one after another, and nothing else that their file holds. A
 * damaged one is left out of the machine's, and is an error in the caller's. */
void trust_add_system(struct buffer *trusted);
int trust_add_file(struct buffer *trusted, const char *path, struct error *err);
void trust_add_pem(struct buffer *trusted, const char *pem);

/* These append the same certificates as PEM, or as a Java key store with Java's usual password. */
void trust_write_pem(const struct buffer *trusted, struct buffer *pem);
void trust_write_java_store(const struct buffer *trusted, struct buffer *store);
