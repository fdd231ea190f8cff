/* Memory that is freed all at once, with a table that gives equal keys one record. */
#pragma once

#include "negotiator/pool/region.h"

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is an empty store. */
typedef struct {
    Region region;
    struct InternEntry *entries;
    size_t count, mask;
} InternStore;

void intern_store_clear(InternStore *store);
/* Zeroed. */
void *intern_allocate(InternStore *store, size_t size);
/* A copy, zeroed beyond the old size. */
void *intern_enlarge(InternStore *store, const void *old, size_t old_size, size_t size);

/* The record for a key of so many words: `record_size` bytes, zeroed when the key is new. Keys of different
 * kinds must differ, so each starts with a word that tells its kind, such as its owner's address. */
void *intern_record(InternStore *store, const uintptr_t *key, size_t words, size_t record_size);
