/* The files that the pages load, which are built into the program. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path, *type;
    const unsigned char *bytes;
    size_t size;
} Asset;

/* NULL if there is none. */
const Asset *asset_find(const char *path);
