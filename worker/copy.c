#include "worker/copy.h"

#include "worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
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

static char *identity_of(const struct stat *status)
{
    return g_strdup_printf("%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

bool copy_has_read(const Copying *copying, const struct stat *status)
{
    g_autofree char *identity = identity_of(status);
    return copying->sources != NULL && g_hash_table_contains(copying->sources, identity);
}

/* Returns false if the copy would wipe out that of another file. */
static bool note_copy(Copying *copying, const struct stat *source, const char *to)
{
    if (copying->sources == NULL) {
        copying->sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        copying->targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    }
    g_hash_table_add(copying->sources, identity_of(source));
    struct stat old;
    /* A device takes any number of files, and an input that comes back as it went has nothing to lose. */
    if (!copying->refuses_clashes ||
        (stat(to, &old) == 0 && (!S_ISREG(old.st_mode) || is_same_size_and_age(&old, source))))
        return true;
    g_autofree char *path = g_canonicalize_filename(to, NULL);
    g_autofree char *identity = identity_of(source);
    const char *earlier = g_hash_table_lookup(copying->targets, path);
    if (earlier != NULL)
        return strcmp(earlier, identity) == 0;
    return g_hash_table_insert(copying->targets, g_steal_pointer(&path), g_steal_pointer(&identity));
}

static void make_folder(Copying *copying, const char *path, mode_t mode)
{
    if (g_mkdir_with_parents(path, (int)((mode & 0777) | S_IRWXU)) != 0)
        leave_behind(copying, "make the folder", path);
}

void copy_make_way(Copying *copying, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    make_folder(copying, folder, 0777);
}

/* For each folder in `name`, a new one on the way to the copy is as private as that on the way to its source.
 */
static void make_way_from(Copying *copying, const char *from, const char *name, const char *to)
{
    g_autofree char *folder = g_path_get_dirname(to);
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return;
    g_autofree char *model = g_path_get_dirname(from), *outer_name = g_path_get_dirname(name);
    struct stat status;
    bool has_model = !g_str_equal(outer_name, ".") && stat(model, &status) == 0;
    if (has_model)
        make_way_from(copying, model, outer_name, folder);
    make_folder(copying, folder, has_model ? status.st_mode : 0777);
}

void copy_make_empty(Copying *copying, const char *path, mode_t mode)
{
    if (!g_file_set_contents_full(path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL) ||
        chmod(path, mode) != 0)
        leave_behind(copying, "write", path);
}

/* The owner may always write, so that the next run can replace the file. */
static mode_t mode_of_copy(const struct stat *source)
{
    return (source->st_mode & 0777) | S_IWUSR;
}

static bool fill(int target, int source, const struct stat *status, bool keeps_times)
{
    struct stat old;
    if (fstat(target, &old) != 0)
        return false;
    /* A job may link to a file that is in place already, and emptying that would lose it. */
    if (is_same_file(&old, status))
        return true;
    /* Before the data, which may be private. Another owner's file keeps its mode. */
    if (S_ISREG(old.st_mode))
        fchmod(target, mode_of_copy(status));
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
        old.st_uid != geteuid() || is_same_file(&old, source) || access(path, W_OK) != 0)
        return -1;
    g_autofree char *pattern = g_strconcat(path, ".part-XXXXXX", NULL);
    int file = g_mkstemp_full(pattern, O_WRONLY | O_CLOEXEC, 0600);
    if (file < 0)
        return -1;
    if (fchown(file, -1, old.st_gid) != 0) {
        unlink(pattern);
        close(file);
        return -1;
    }
    *name = g_steal_pointer(&pattern);
    return file;
}

void copy_file(Copying *copying, const char *from, const struct stat *status, const char *to)
{
    if (!note_copy(copying, status, to)) {
        errno = EEXIST;
        leave_behind(copying, "copy a second output to", to);
        return;
    }
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0) {
        leave_behind(copying, "read", from);
        return;
    }
    /* The old file may be the job's input, which its next run needs whole if this copy is cut short. */
    g_autofree char *replacement = NULL;
    int target = open_replacement(to, status, &replacement);
    if (target < 0)
        target = open(to, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, mode_of_copy(status));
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

/* Whether a link that is `depth` folders below the top of a tree means the same in a copy of the tree. */
static bool stays_in_tree(const char *points_to, int depth)
{
    g_auto(GStrv) steps = g_strsplit(points_to, "/", -1);
    GStrv step = steps;
    while (*step != NULL && (strcmp(*step, ".") == 0 || (strcmp(*step, "..") == 0 && depth-- > 0)))
        step++;
    return !g_path_is_absolute(points_to) && !g_strv_contains((const char *const *)step, "..");
}

static void copy_link(Copying *copying, const char *from, int depth, const char *to)
{
    struct stat status;
    bool leads_somewhere = stat(from, &status) == 0;
    if (leads_somewhere && S_ISREG(status.st_mode)) {
        copy_file(copying, from, &status, to);
        return;
    }
    g_autofree char *points_to = g_file_read_link(from, NULL);
    if (leads_somewhere && S_ISDIR(status.st_mode) && points_to != NULL && !stays_in_tree(points_to, depth)) {
        errno = EISDIR;
        leave_behind(copying, "copy a link that leads out of its folder,", from);
        return;
    }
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
        if (entry->fts_level == 1 && copying->passed_over != NULL &&
            g_strv_contains(copying->passed_over, entry->fts_name)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_errno != 0) {
            errno = entry->fts_errno;
            leave_behind(copying, "read", entry->fts_path);
        } else if (entry->fts_info == FTS_D && !is_root && is_same_file(entry->fts_statp, &top)) {
            fts_set(walk, entry, FTS_SKIP); /* the copy lies within its source */
        } else if (entry->fts_info == FTS_D) {
            make_way_from(copying, entry->fts_path, inner, to);
            make_folder(copying, to, is_root && *name == '\0' ? 0777 : entry->fts_statp->st_mode);
            if (is_root)
                stat(to, &top);
        } else if (entry->fts_info == FTS_F) {
            make_way_from(copying, entry->fts_path, inner, to);
            copy_file(copying, entry->fts_path, entry->fts_statp, to);
        } else if (entry->fts_info == FTS_SL) {
            copy_link(copying, entry->fts_path, entry->fts_level - 1, to);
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
        make_way_from(copying, source, name, to);
        copy_file(copying, source, &status, to);
    }
}
