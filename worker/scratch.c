#include "worker/scratch.h"

#include "classad/formats/writer.h"
#include "worker/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
};

static bool give_to(int descriptor, uid_t user, gid_t group)
{
    return user == geteuid() || fchown(descriptor, user, group) == 0;
}

static bool write_ad(int folder, const char *name, const Ad *ad, uid_t user, gid_t group, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(AD_FORMAT_LONG, text);
    ad_writer_add(writer, ad);
    ad_writer_end(writer);
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return system_failure(error, "%s", name);
    bool written = (give_to(file, user, group) && system_write_at(file, text->str, text->len, 0)) ||
                   system_failure(error, "%s", name);
    close(file);
    return written;
}

static bool link_to_program(int folder, const char *name, GError **error)
{
    static const char replaced[] = " (deleted)";
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    if (program == NULL)
        return false;
    /* After an upgrade, the new program has the path. */
    if (g_str_has_suffix(program, replaced))
        program[strlen(program) - strlen(replaced)] = '\0';
    return symlinkat(program, folder, name) == 0 || system_failure(error, "%s", name);
}

static bool make_links(int folder, const char *const *names, GError **error)
{
    for (; names != NULL && *names != NULL; names++)
        if (!link_to_program(folder, *names, error))
            return false;
    return true;
}

int scratch_create(const char *path, uid_t user, gid_t group, const Ad *job, const Ad *slot,
                   const char *const *links, GError **error)
{
    int folder = mkdir(path, 0700) == 0 ? open(path, OPEN_FOLDER) : -1;
    if (folder < 0) {
        system_failure(error, "cannot make the scratch folder %s", path);
        return -1;
    }
    /* systemd-tmpfiles deletes old files from /var/tmp, but not from a folder that is locked. */
    flock(folder, LOCK_SH);
    /* The folder changes hands last, so that its user has no say in what is written here. */
    if (write_ad(folder, SCRATCH_JOB_AD, job, user, group, error) &&
        write_ad(folder, SCRATCH_MACHINE_AD, slot, user, group, error) && make_links(folder, links, error) &&
        (give_to(folder, user, group) || system_failure(error, "chown")))
        return folder;
    g_prefix_error(error, "cannot fill the scratch folder %s: ", path);
    unlinkat(folder, SCRATCH_JOB_AD, 0);
    unlinkat(folder, SCRATCH_MACHINE_AD, 0);
    for (; links != NULL && *links != NULL; links++)
        unlinkat(folder, *links, 0);
    close(folder);
    return -1;
}

/* A folder that cannot be removed yet is moved up to the top, and emptied from there. So a tree of any depth
 * takes two open folders, no recursion, and no step through "..". */
typedef struct {
    int top;
    GQueue pending; /* names in the top folder */
    guint64 next_name;
} Removal;

/* Opens a folder that is no link and no mount, having let its owner read and change it. -1 otherwise. */
static int open_up(int parent, const char *name)
{
    int found = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0)
        return -1;
    struct statx status;
    int folder = -1;
    if (statx(found, "", AT_EMPTY_PATH, STATX_MODE, &status) == 0 &&
        (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) {
        g_autofree char *itself = g_strdup_printf("/proc/self/fd/%d", found);
        if ((status.stx_mode & S_IRWXU) != S_IRWXU)
            chmod(itself, S_IRWXU);
        folder = openat(found, ".", OPEN_FOLDER);
    }
    close(found);
    return folder;
}

static void move_to_top(Removal *removal, int parent, const char *name)
{
    /* Moving a folder takes the right to write in it. */
    int folder = open_up(parent, name);
    if (folder < 0)
        return;
    close(folder);
    for (;;) {
        g_autofree char *unused = g_strdup_printf("removed-%" G_GUINT64_FORMAT, removal->next_name++);
        if (faccessat(removal->top, unused, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
            continue;
        if (renameat(parent, name, removal->top, unused) == 0)
            g_queue_push_head(&removal->pending, g_steal_pointer(&unused));
        return;
    }
}

/* Takes over the descriptor. */
static void empty_folder(Removal *removal, int folder, bool is_top)
{
    DIR *entries = folder >= 0 ? fdopendir(folder) : NULL;
    if (entries == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(folder, name, 0) == 0 ||
            unlinkat(folder, name, AT_REMOVEDIR) == 0)
            continue;
        if (is_top)
            g_queue_push_head(&removal->pending, g_strdup(name));
        else
            move_to_top(removal, folder, name);
    }
    closedir(entries);
}

static void empty_tree(int top)
{
    Removal removal = {.top = top, .pending = G_QUEUE_INIT};
    empty_folder(&removal, openat(top, ".", OPEN_FOLDER), true);
    while (!g_queue_is_empty(&removal.pending)) {
        g_autofree char *name = g_queue_pop_head(&removal.pending);
        empty_folder(&removal, open_up(top, name), false);
        unlinkat(top, name, AT_REMOVEDIR);
    }
}

void scratch_remove(const char *path, uid_t user, gid_t group)
{
    /* Root's rights would also delete others' files that the user has moved in. The ids are this thread's. A
     * starter that was killed early may have left the folder in root's hands. */
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    setfsgid(group);
    setfsuid(status.st_uid == geteuid() && (status.st_mode & 077) == 0 ? geteuid() : user);
    int top = open_up(AT_FDCWD, path);
    if (top >= 0) {
        empty_tree(top);
        close(top);
    }
    setfsuid(geteuid());
    setfsgid(getegid());
    if (remove(path) != 0 && errno != ENOENT)
        g_warning("cannot remove the scratch folder %s: %s", path, g_strerror(errno));
}
