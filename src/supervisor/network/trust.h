/* The certificate authorities that a job and its broker trust. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Each appends certificates as PEM, and nothing else that their file holds. A damaged one is
 * left out of the machine's, and is an error in the caller's. */
void trust_add_system(struct buffer *pem);
int trust_add_file(struct buffer *pem, const char *path, struct error *err);

/* The same certificates as a Java key store, with Java's usual password. */
void trust_java_store(const char *pem, struct buffer *store);
