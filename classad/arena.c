#include "classad/arena.h"

enum {
    BLOCK_SIZE = 8192,
    ALIGNMENT = 8,
};

struct ArenaBlock {
    ArenaBlock *previous;
    size_t size;
    char bytes[];
};

static void push_block(Arena *arena, size_t needed)
{
    size_t size = MAX(needed, BLOCK_SIZE);
    ArenaBlock *block = size == BLOCK_SIZE && arena->spare != NULL ? g_steal_pointer(&arena->spare)
                                                                   : g_malloc(sizeof(ArenaBlock) + size);
    block->previous = arena->top.block;
    block->size = size;
    arena->top = (ArenaMark){.block = block};
}

void *arena_allocate(Arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (arena->top.block == NULL || size > arena->top.block->size - arena->top.used)
        push_block(arena, size);
    void *memory = arena->top.block->bytes + arena->top.used;
    arena->top.used += size;
    return memory;
}

void arena_rewind(Arena *arena, ArenaMark mark)
{
    while (arena->top.block != mark.block) {
        ArenaBlock *block = arena->top.block;
        arena->top.block = block->previous;
        if (arena->spare == NULL && block->size == BLOCK_SIZE)
            arena->spare = block;
        else
            g_free(block);
    }
    arena->top = mark;
}

void arena_clear(Arena *arena)
{
    arena_rewind(arena, (ArenaMark){0});
    g_clear_pointer(&arena->spare, g_free);
}
