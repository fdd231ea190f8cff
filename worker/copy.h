/* Copying a file or a folder, with the rights of the calling process. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    /* Gives the path to which the file or folder of that name goes. */
    char *(*destination)(const char *name, const void *data);
    const void *data;
    bool keeps_times;
    /* The first failure. Whatever else can be copied still is. */
    GError *failure;
    int cause;        /* its errno */
    bool left_behind; /* something that exists was not copied */
} Copying;

/* Copies `source` under `name`, or only what is in it if the name is empty. Folders are made as needed, and
 * files are written over. Within a folder, a link to a file becomes that file and any other link stays a
 * link; pipes, sockets and devices are passed over. */
void copy_path(Copying *copying, const char *source, const char *name);
/* Makes the folders that lead to the path. */
void copy_make_way(Copying *copying, const char *path);
