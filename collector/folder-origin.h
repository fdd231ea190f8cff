/* Tells the folder that a job was submitted from, on another machine, from one that only has the same name,
 * as /tmp or a home folder may. Submit describes the folder in the job's IwdOrigin, and the worker compares.
 */
#pragma once

#include <stdbool.h>

/* "HOST FILE_SYSTEM INODE PATH_HASH", or NULL if the folder is out of reach. */
char *folder_origin_describe(const char *path);

/* Whether the folder at `path` is the one described. True also if `origin` is no description, or is of
 * another path, as when Iwd was edited. */
bool folder_origin_matches(const char *origin, const char *path);
