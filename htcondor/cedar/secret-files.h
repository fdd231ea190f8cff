/* Reading keys, tokens and the other files that may be root's alone. */
#pragma once

#include "htcondor/cedar/security.h"

/* A daemon that root started works as another user. Between true and false, the calling thread alone opens
 * files as the user who started it. */
void use_real_user(bool real);

/* NULL if it is unreadable or, as in HTCondor, if others may read or write it. `size` may be NULL. */
char *secret_file_read(const char *path, size_t *size);
/* A key as condor_store_cred writes it. A password ends at its first NUL. NULL if it is empty. */
GString *secret_file_read_key(const char *path, bool is_password);
/* The lines of a text file, such as a map, that others may read too. */
GStrv secret_file_read_lines(const char *path, GError **error);
/* The trimmed lines of a text, however an editor saved it. Free with g_strfreev(). */
GStrv trimmed_lines(const char *text);
/* The sorted names in a folder, without those that LOCAL_CONFIG_DIR_EXCLUDE_REGEXP fits. The path may be
 * NULL. */
GPtrArray *secret_folder_list(const Security *security, const char *path);
