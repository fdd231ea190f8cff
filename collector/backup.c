#include "collector/backup.h"

#include "collector/rpc/protocol.h"
#include "collector/state-files.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUSY_MILLISECONDS = 30000
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)

static bool fail_at(const char *path, GError **error)
{
    return REFUSE(error, STORAGE, "%s: %s", path, g_strerror(errno));
}

static bool check_target(const char *home, const char *target, GError **error)
{
    struct stat status, state_folder;
    if (lstat(target, &status) == 0 && !S_ISREG(status.st_mode))
        return REFUSE(error, INVALID, "%s is not a plain file; name the file that the copy is to be", target);
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *name = g_path_get_basename(target);
    if (stat(folder, &status) != 0)
        return fail_at(folder, error);
    if (g_str_has_prefix(name, DATABASE_FILE) && stat(home, &state_folder) == 0 &&
        status.st_dev == state_folder.st_dev && status.st_ino == state_folder.st_ino)
        return REFUSE(error, INVALID, "%s is a name for the pool's own state", target);
    return true;
}

static bool copy_database(const char *source, const char *empty_file, GError **error)
{
    g_autoptr(sqlite3) sql = NULL;
    /* The query fails on a database that is no pool's. */
    char *statements = sqlite3_mprintf("SELECT 1 FROM counters LIMIT 1; VACUUM INTO %Q", empty_file);
    bool copied = sqlite3_open_v2(source, &sql, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
                  sqlite3_busy_timeout(sql, BUSY_MILLISECONDS) == SQLITE_OK &&
                  sqlite3_exec(sql, statements, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(statements);
    return copied || REFUSE(error, STORAGE, "cannot copy %s: %s", source, sqlite3_errmsg(sql));
}

static bool sync_folder_of(const char *path)
{
    g_autofree char *name = g_path_get_dirname(path);
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* One that may be written but not read cannot be synced. */
    if (folder < 0)
        return errno == EACCES;
    bool synced = fsync(folder) == 0;
    close(folder);
    return synced;
}

bool backup_write(const char *home, const char *target, GError **error)
{
    /* SQLite would take a relative name that starts with "file:" for a URI. */
    g_autofree char *current = g_get_current_dir();
    g_autofree char *source =
        g_build_filename(g_path_is_absolute(home) ? "/" : current, home, DATABASE_FILE, NULL);
    g_autofree char *draft = g_strconcat(g_path_is_absolute(target) ? "" : "./", target, ".XXXXXX", NULL);
    if (access(source, R_OK) != 0)
        return errno == EACCES
                   ? REFUSE(error, DENIED, "%s: only root and the server's user may read the state", source)
                   : fail_at(source, error);
    if (!check_target(home, target, error))
        return false;
    int file = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_at(target, error);
    bool written = copy_database(source, draft, error) &&
                   ((fsync(file) == 0 && rename(draft, target) == 0 && sync_folder_of(target)) ||
                    fail_at(target, error));
    close(file);
    if (!written)
        unlink(draft);
    return written;
}
