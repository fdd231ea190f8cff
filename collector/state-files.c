#include "collector/state-files.h"

#include "collector/rpc/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DRAFT_FILE DATABASE_FILE ".new"

enum {
    FILE_DATABASE,
    FILE_LOG,
    FILE_INDEX,
    FILE_COUNT
};

static const char *const suffixes[FILE_COUNT] = {"", "-wal", "-shm"};

struct StateFiles {
    char *home;
    char *paths[FILE_COUNT];
    int folder, database;         /* both locked */
    struct stat seen[FILE_COUNT]; /* all zeroes for one that SQLite has yet to create */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(StateFiles, state_files_close)

static bool succeeded(bool done, GError **error)
{
    return done || REFUSE(error, STORAGE, "%s", g_strerror(errno));
}

static bool lock(int descriptor, GError **error)
{
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 ||
           REFUSE(error, CONFLICT, "%s",
                  errno == EWOULDBLOCK ? "another server is already running on this folder"
                                       : g_strerror(errno));
}

static bool open_database(StateFiles *files, GError **error)
{
    memset(files->seen, 0, sizeof files->seen);
    struct stat *status = &files->seen[FILE_DATABASE];
    files->database = openat(files->folder, DATABASE_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return succeeded(files->database >= 0 && fstat(files->database, status) == 0, error) &&
           lock(files->database, error) &&
           (status->st_uid == geteuid() || REFUSE(error, DENIED, "the file belongs to another user"));
}

StateFiles *state_files_open(const char *home, GError **error)
{
    g_autoptr(StateFiles) files = g_new(StateFiles, 1);
    *files = (StateFiles){.home = g_strdup(home), .database = -1};
    for (int i = 0; i < FILE_COUNT; i++)
        files->paths[i] = g_strconcat(home, "/" DATABASE_FILE, suffixes[i], NULL);
    files->folder = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool opened =
        succeeded(files->folder >= 0, error) && lock(files->folder, error) && open_database(files, error);
    return opened ? g_steal_pointer(&files) : NULL;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

void state_files_close(StateFiles *files)
{
    close_if_open(files->database);
    close_if_open(files->folder);
    for (int i = 0; i < FILE_COUNT; i++)
        g_free(files->paths[i]);
    g_free(files->home);
    g_free(files);
}

const char *state_files_path(const StateFiles *files)
{
    return files->paths[FILE_DATABASE];
}

bool state_files_make_private(const StateFiles *files, GError **error)
{
    return succeeded(fchmod(files->database, 0600) == 0, error);
}

bool state_files_have_room(const StateFiles *files, size_t bytes, GError **error)
{
    struct statvfs disk;
    struct rlimit limit;
    if (fstatvfs(files->folder, &disk) != 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return succeeded(false, error);
    /* A file system that counts no blocks cannot tell. */
    bool fits =
        disk.f_blocks == 0 || bytes <= (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    return (fits && (rlim_t)files->seen[FILE_DATABASE].st_size + bytes <= limit.rlim_cur) ||
           REFUSE(error, STORAGE, "there is no room for %zu more bytes", bytes);
}

/* All zeroes if there is no such file. */
static struct stat look_at(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status : (struct stat){0};
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool state_files_accept_write(StateFiles *files)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        struct stat now = look_at(files->paths[i]);
        if (files->seen[i].st_ino != 0 && !same_file(&now, &files->seen[i]))
            return false;
        files->seen[i] = now;
    }
    return true;
}

static bool is_intact(const StateFiles *files, int file)
{
    struct stat now = look_at(files->paths[file]);
    const struct stat *seen = &files->seen[file];
    /* Readers, such as a backup, write to the index. */
    return same_file(&now, seen) && (file == FILE_INDEX || (now.st_size == seen->st_size &&
                                                            now.st_mtim.tv_sec == seen->st_mtim.tv_sec &&
                                                            now.st_mtim.tv_nsec == seen->st_mtim.tv_nsec));
}

bool state_files_are_intact(const StateFiles *files)
{
    return is_intact(files, FILE_DATABASE) && is_intact(files, FILE_LOG) && is_intact(files, FILE_INDEX);
}

bool state_files_check_folder(const StateFiles *files, GError **error)
{
    struct stat opened, named;
    return (fstat(files->folder, &opened) == 0 && stat(files->home, &named) == 0 &&
            same_file(&opened, &named)) ||
           REFUSE(error, STORAGE, "%s has been deleted, moved or replaced", files->home);
}

static bool remove_files(const StateFiles *files, const char *database, int first, GError **error)
{
    for (int i = first; i < FILE_COUNT; i++) {
        g_autofree char *name = g_strconcat(database, suffixes[i], NULL);
        if (!succeeded(unlinkat(files->folder, name, 0) == 0 || errno == ENOENT, error))
            return false;
    }
    return true;
}

char *state_files_begin_draft(StateFiles *files, GError **error)
{
    if (!remove_files(files, DRAFT_FILE, FILE_DATABASE, error) ||
        !succeeded(mknodat(files->folder, DRAFT_FILE, S_IFREG | 0600, 0) == 0, error))
        return NULL;
    return g_build_filename(files->home, DRAFT_FILE, NULL);
}

static bool set_aside(const StateFiles *files, GError **error)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *name = g_strdup_printf("displaced-%.8s.db", id);
    if (renameat(files->folder, DATABASE_FILE, files->folder, name) != 0)
        return succeeded(errno == ENOENT, error);
    g_warning("the " DATABASE_FILE " that was found is now %s/%s; stop the server before restoring a backup",
              files->home, name);
    return true;
}

bool state_files_adopt_draft(StateFiles *files, GError **error)
{
    /* SQLite would apply the old log to the new database. */
    if ((!is_intact(files, FILE_DATABASE) && !set_aside(files, error)) ||
        !remove_files(files, DATABASE_FILE, FILE_LOG, error) ||
        !succeeded(renameat(files->folder, DRAFT_FILE, files->folder, DATABASE_FILE) == 0 &&
                       fsync(files->folder) == 0,
                   error))
        return false;
    close_if_open(files->database);
    return open_database(files, error);
}
