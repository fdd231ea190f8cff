/* Tells the folder that a job was submitted from, on another machine, from one that only has the same name,
 * as /tmp or a home folder may. Submit describes the folder in the job's IwdOrigin, and the worker compares.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "HOST FILE_SYSTEM INODE PATH_HASH", or NULL if the folder is out of reach. */
char *folder_origin_describe(const char *path);

/* A description, as far as it bears on this machine. */
typedef struct {
    bool needs_check;
    bool is_mounted;     /* there */
    bool is_same_kernel; /* on which `device` means the same */
    uintmax_t device, inode;
} FolderOrigin;

/* Any folder matches if `text` is no description, or is of this host, or of another path, as when Iwd was
 * edited. */
FolderOrigin folder_origin_read(const char *text, const char *path);
/* Whether the folder at `path` is the one described. It makes system calls, and allocates nothing. */
bool folder_origin_matches(const FolderOrigin *origin, const char *path);
