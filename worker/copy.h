/* Copying a file or a folder, with the rights of the calling process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    /* Gives the path to which the file or folder of that name goes. */
    char *(*destination)(const char *name, const void *data);
    const void *data;
    bool keeps_times;
    bool refuses_clashes;           /* of two files that go to one path */
    const char *const *passed_over; /* NULL, or names to leave out at the top of a folder */
    /* The first failure. Whatever else can be copied still is. */
    GError *failure;
    int cause;        /* its errno */
    bool left_behind; /* something that exists was not copied */
    /* Private, and never freed: a process makes one Copying, and ends. */
    GHashTable *sources; /* the identity of each file that was read */
    GHashTable *targets; /* from a path that was written to the identity of its source */
} Copying;

/* Copies `source` under `name`, or only what is in it if the name is empty. Folders are made as needed, and
 * files are written over. Within a folder, a link to a file becomes that file, a link that leads out to
 * another folder is a failure, and any other stays a link; pipes, sockets and devices are passed over. */
void copy_path(Copying *copying, const char *source, const char *name);
/* Copies a plain file to that very path. */
void copy_file(Copying *copying, const char *from, const struct stat *status, const char *to);
/* Makes the folders that lead to the path. */
void copy_make_way(Copying *copying, const char *path);
/* Makes an empty file with that mode. */
void copy_make_empty(Copying *copying, const char *path, mode_t mode);
/* Whether the file has been the source of a copy. */
bool copy_has_read(const Copying *copying, const struct stat *status);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool is_same_size_and_age(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}
