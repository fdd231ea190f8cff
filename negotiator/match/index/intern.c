#include "negotiator/match/index/intern.h"

#include "negotiator/pool/hash.h"

#include <string.h>

enum {
    FIRST_TABLE_SIZE = 256,
    LARGE_TABLE_SIZE = 1 << 16,
};

/* The record follows the key. */
typedef struct InternEntry {
    uint32_t hash;
    uint32_t words;
    uintptr_t *key;
} InternEntry;

void intern_store_clear(InternStore *store)
{
    region_clear(&store->region);
    *store = (InternStore){0};
}

void *intern_allocate(InternStore *store, size_t size)
{
    return memset(region_allocate(&store->region, size), 0, size);
}

void *intern_enlarge(InternStore *store, const void *old, size_t old_size, size_t size)
{
    void *copy = intern_allocate(store, size);
    return old_size > 0 ? memcpy(copy, old, old_size) : copy;
}

/* A large table is read at random, so it gains most from the region's huge pages. */
static void grow(InternStore *store)
{
    const InternEntry *old = store->entries;
    size_t old_size = old != NULL ? store->mask + 1 : 0;
    size_t size = MAX(old_size * (old_size < LARGE_TABLE_SIZE ? 4 : 2), FIRST_TABLE_SIZE);
    store->entries = intern_allocate(store, size * sizeof(InternEntry));
    store->mask = size - 1;
    for (size_t i = 0; i < old_size; i++) {
        if (old[i].key == NULL)
            continue;
        size_t bucket = old[i].hash;
        while (store->entries[bucket & store->mask].key != NULL)
            bucket++;
        store->entries[bucket & store->mask] = old[i];
    }
}

static bool same_words(const uintptr_t *a, const uintptr_t *b, size_t count)
{
    uintptr_t difference = 0;
    for (size_t i = 0; i < count; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

/* Keys may be long, so no word's multiplication waits for that of the word before. */
static uint32_t hash_words(const uintptr_t *key, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = (sum << 7 | sum >> 57) + hash_step(i, key[i]);
    return (uint32_t)hash_step(count, sum);
}

void *intern_record(InternStore *store, const uintptr_t *key, size_t words, size_t record_size)
{
    if (store->count * 3 >= store->mask * 2)
        grow(store);
    uint32_t hash = hash_words(key, words);
    size_t key_size = words * sizeof *key;
    for (size_t bucket = hash;; bucket++) {
        InternEntry *entry = &store->entries[bucket & store->mask];
        if (entry->key == NULL) {
            *entry = (InternEntry){hash, (uint32_t)words,
                                   intern_enlarge(store, key, key_size, key_size + record_size)};
            store->count++;
        } else if (entry->hash != hash || entry->words != words || !same_words(entry->key, key, words)) {
            continue;
        }
        return entry->key + words;
    }
}
