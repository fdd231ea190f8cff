/* Combining the hashes that names and expressions already have. */
#pragma once

#include <stdint.h>

static inline uint64_t hash_step(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0xD6E8FEB86659FD93);
    return hash ^ hash >> 32;
}
