#include "worker/copy.h"

#include "worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void fail(Copying *copying, const char *action, const char *path)
{
    if (copying->failure != NULL)
        return;
    copying->cause = errno;
    system_failure(&copying->failure, "cannot %s %s", action, path);
}

static void leave_behind(Copying *copying, const char *action, const char *path)
{
    copying->left_behind = true;
    fail(copying, action, path);
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void make_folder(Copying *copying, const char *path)
{
    if (g_mkdir_with_parents(path, 0777) != 0)
        leave_behind(copying, "make the folder", path);
}

void copy_make_way(Copying *copying, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    make_folder(copying, folder);
}

static bool fill(int target, int source, const struct stat *status, bool keeps_times)
{
    struct stat old;
    if (fstat(target, &old) != 0)
        return false;
    /* A job may link to a file that is in place already, and emptying that would lose it. */
    if (is_same(&old, status))
        return true;
    if (S_ISREG(old.st_mode) && old.st_size > 0 && ftruncate(target, 0) != 0)
        return false;
    /* Not every file system takes the kernel's own ways to copy. */
    static char buffer[1 << 18];
    ssize_t length = 0;
    while ((length = read(source, buffer, sizeof buffer)) > 0)
        for (ssize_t done = 0, more; done < length; done += more)
            if ((more = write(target, buffer + done, length - done)) < 0)
                return false;
    return length == 0 &&
           (!keeps_times || futimens(target, (struct timespec[]){status->st_atim, status->st_mtim}) == 0);
}

/* Opens a new file that can take the place of `path`, or gives -1 if that is to be written in place: when it
 * has nothing to lose, or other names or another owner to keep. */
static int open_replacement(const char *path, const struct stat *source, char **name)
{
    struct stat old;
    if (lstat(path, &old) != 0 || !S_ISREG(old.st_mode) || old.st_size == 0 || old.st_nlink > 1 ||
        old.st_uid != geteuid() || is_same(&old, source) || access(path, W_OK) != 0)
        return -1;
    g_autofree char *pattern = g_strconcat(path, ".part-XXXXXX", NULL);
    int file = g_mkstemp_full(pattern, O_WRONLY | O_CLOEXEC, 0600);
    if (file < 0)
        return -1;
    if (fchown(file, -1, old.st_gid) != 0 || fchmod(file, old.st_mode & 0777) != 0) {
        unlink(pattern);
        close(file);
        return -1;
    }
    *name = g_steal_pointer(&pattern);
    return file;
}

static void copy_file(Copying *copying, const char *from, const struct stat *status, const char *to)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0) {
        leave_behind(copying, "read", from);
        return;
    }
    /* The old file may be the job's input, which its next run needs whole if this copy is cut short. */
    g_autofree char *replacement = NULL;
    int target = open_replacement(to, status, &replacement);
    /* The owner may always write, so that the next run can replace the file. */
    if (target < 0)
        target = open(to, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, (status->st_mode & 0777) | S_IWUSR);
    bool written = target >= 0 && fill(target, source, status, copying->keeps_times);
    /* A network file system tells of a full disk only here. */
    written &= target < 0 || close(target) == 0;
    if (!written || (replacement != NULL && rename(replacement, to) != 0)) {
        leave_behind(copying, "write", to);
        if (replacement != NULL)
            unlink(replacement);
    }
    close(source);
}

static void copy_link(Copying *copying, const char *from, const char *to)
{
    struct stat status;
    if (stat(from, &status) == 0 && S_ISREG(status.st_mode)) {
        copy_file(copying, from, &status, to);
        return;
    }
    g_autofree char *points_to = g_file_read_link(from, NULL);
    if (g_file_test(to, G_FILE_TEST_IS_SYMLINK))
        unlink(to);
    if (points_to == NULL || symlink(points_to, to) != 0)
        leave_behind(copying, "write", to);
}

static void copy_folder(Copying *copying, const char *source, const char *name)
{
    struct stat top = {0};
    FTS *walk = fts_open((char *[]){(char *)source, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    size_t root = 0; /* the length of the source's path, as the walk spells it */
    for (FTSENT *entry; (entry = fts_read(walk)) != NULL;) {
        bool is_root = entry->fts_level == FTS_ROOTLEVEL;
        root = is_root ? entry->fts_pathlen : root;
        g_autofree char *inner = g_build_filename(*name != '\0' ? name : ".", entry->fts_path + root, NULL);
        g_autofree char *to = copying->destination(inner + (*name != '\0' || is_root ? 0 : 2), copying->data);
        if (entry->fts_errno != 0) {
            errno = entry->fts_errno;
            leave_behind(copying, "read", entry->fts_path);
        } else if (entry->fts_info == FTS_D && !is_root && is_same(entry->fts_statp, &top)) {
            fts_set(walk, entry, FTS_SKIP); /* the copy lies within its source */
        } else if (entry->fts_info == FTS_D) {
            make_folder(copying, to);
            if (is_root)
                stat(to, &top);
        } else if (entry->fts_info == FTS_F) {
            copy_make_way(copying, to);
            copy_file(copying, entry->fts_path, entry->fts_statp, to);
        } else if (entry->fts_info == FTS_SL) {
            copy_link(copying, entry->fts_path, to);
        }
    }
    fts_close(walk);
}

void copy_path(Copying *copying, const char *source, const char *name)
{
    struct stat status;
    if (stat(source, &status) != 0) {
        (errno == ENOENT || errno == ENOTDIR ? fail : leave_behind)(copying, "read", source);
    } else if (S_ISDIR(status.st_mode)) {
        copy_folder(copying, source, name);
    } else if (S_ISREG(status.st_mode)) {
        g_autofree char *to = copying->destination(name, copying->data);
        copy_make_way(copying, to);
        copy_file(copying, source, &status, to);
    }
}
