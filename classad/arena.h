/* Scratch memory that is given back in the reverse order of its use. */
#pragma once

#include <glib.h>

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    ArenaBlock *block;
    size_t used;
} ArenaMark;

/* All zeroes is an empty arena. */
typedef struct {
    ArenaMark top;
    ArenaBlock *spare; /* saves a malloc each time the arena is emptied and used again */
} Arena;

/* Aligned for pointers, integers and doubles. */
void *arena_allocate(Arena *arena, size_t size);
/* Gives back all that was allocated since `mark` was the top. */
void arena_rewind(Arena *arena, ArenaMark mark);
void arena_clear(Arena *arena);
