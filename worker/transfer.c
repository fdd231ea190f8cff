#include "worker/transfer.h"

#include "worker/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

/* What the worker puts in the scratch folder. The first two are the stand-ins for Out and Err. */
static const char *const OWN_FILES[] = {".job.out", ".job.err", SCRATCH_JOB_AD, SCRATCH_MACHINE_AD, NULL};

Transfer *transfer_new(const char *folder, const char *scratch, GHashTable *remaps)
{
    Transfer *transfer = g_new0(Transfer, 1);
    transfer->folder = g_strdup(folder);
    transfer->scratch = g_strdup(scratch);
    transfer->inputs = g_ptr_array_new_with_free_func(g_free);
    transfer->remaps = remaps;
    transfer->received = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    clock_gettime(CLOCK_REALTIME_COARSE, &transfer->began); /* the clock that stamps files */
    return transfer;
}

void transfer_free(Transfer *transfer)
{
    g_free(transfer->folder);
    g_free(transfer->scratch);
    g_free(transfer->executable);
    g_ptr_array_unref(transfer->inputs);
    g_clear_pointer(&transfer->outputs, g_ptr_array_unref);
    g_free(transfer->output_folder);
    g_hash_table_unref(transfer->remaps);
    g_free(transfer->standard_files[0]);
    g_free(transfer->standard_files[1]);
    g_hash_table_unref(transfer->received);
    g_free(transfer);
}

static char *path_from(const char *folder, const char *path)
{
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

void transfer_add_paths(GPtrArray *paths, const char *list)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (GStrv item = items; *item != NULL; item++)
        if (*g_strstrip(*item) != '\0')
            g_ptr_array_add(paths, g_strdup(*item));
}

/* NULL if no remap is for the name or for a folder that it is in. */
static char *remap_once(const Transfer *transfer, const char *name)
{
    g_autofree char *start = g_strdup(name);
    for (char *end = start + strlen(start); end != NULL; end = strrchr(start, '/')) {
        *end = '\0';
        const char *remapped = g_hash_table_lookup(transfer->remaps, start);
        if (remapped != NULL)
            return g_strconcat(remapped, name + (end - start), NULL);
    }
    return NULL;
}

/* The result of a remap is remapped in turn, unless that would never end, as with "a = a/1". */
static char *remap(const Transfer *transfer, const char *name)
{
    char *path = g_strdup(name);
    for (guint steps = 0; steps <= g_hash_table_size(transfer->remaps); steps++) {
        char *next = remap_once(transfer, path);
        if (next == NULL)
            return path;
        g_free(path);
        path = next;
    }
    g_free(path);
    return remap_once(transfer, name);
}

static char *output_destination(const char *name, const void *data)
{
    const Transfer *transfer = data;
    g_autofree char *path = remap(transfer, name);
    return path_from(transfer->output_folder, path);
}

static char *standard_destination(const Transfer *transfer, const char *path, const char *alias)
{
    if (strcmp(path, "/dev/null") == 0)
        return g_strdup(path);
    return output_destination(g_hash_table_contains(transfer->remaps, alias) ? alias : path, transfer);
}

void transfer_set_standard_files(Transfer *transfer, const char *output, const char *error_output)
{
    transfer->standard_files[0] = standard_destination(transfer, output, "_condor_stdout");
    transfer->standard_files[1] = strcmp(output, error_output) == 0
                                      ? g_strdup(transfer->standard_files[0])
                                      : standard_destination(transfer, error_output, "_condor_stderr");
}

char *transfer_executable_path(const Transfer *transfer)
{
    g_autofree char *name = g_path_get_basename(transfer->executable);
    return g_build_filename(transfer->scratch, name, NULL);
}

/* What a listed path is called on the other side; empty for a folder of which only the contents go. */
static char *name_on_arrival(const Transfer *transfer, const char *path)
{
    if (transfer->preserves_paths && !g_path_is_absolute(path)) {
        g_autofree char *plain = g_canonicalize_filename(path, transfer->scratch);
        const char *inner = plain + strlen(transfer->scratch);
        if (g_str_has_prefix(plain, transfer->scratch) && *inner == '/')
            return g_strdup(inner + 1);
    }
    g_autofree char *name = g_path_get_basename(path);
    bool is_contents = g_str_has_suffix(path, "/") || strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    return g_strdup(is_contents ? "" : name);
}

static void copy_listed(Copying *copying, const Transfer *transfer, const char *folder, const char *path)
{
    g_autofree char *source = path_from(folder, path);
    g_autofree char *name = name_on_arrival(transfer, path);
    copy_path(copying, source, name);
}

static char *input_destination(const char *name, const void *data)
{
    const Transfer *transfer = data;
    return g_build_filename(transfer->scratch, name, NULL);
}

static bool are_one_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && is_same_file(&first, &second);
}

/* Out and Err share a stand-in if they are one file. */
static void prepare_standard_file(Copying *copying, const Transfer *transfer, int which)
{
    const char *path = transfer->standard_files[which];
    g_autofree char *stand_in = input_destination(OWN_FILES[which], transfer);
    struct stat status;
    if (stat(path, &status) != 0)
        copy_make_way(copying, path);
    else if (copy_has_read(copying, &status) &&
             (which == 0 || !are_one_file(path, transfer->standard_files[0]) ||
              symlink(OWN_FILES[0], stand_in) != 0))
        copy_make_empty(copying, stand_in, (status.st_mode & 0777) | S_IRUSR | S_IWUSR);
}

Copying transfer_input(const Transfer *transfer)
{
    /* With the old times kept, a change that the job makes at once still shows. */
    Copying copying = {input_destination, transfer, .keeps_times = true};
    for (guint i = 0; i < transfer->inputs->len; i++)
        copy_listed(&copying, transfer, transfer->folder, transfer->inputs->pdata[i]);
    if (transfer->executable != NULL) {
        g_autofree char *source = path_from(transfer->folder, transfer->executable);
        g_autofree char *name = g_path_get_basename(source);
        g_autofree char *copy = transfer_executable_path(transfer);
        copy_path(&copying, source, name);
        struct stat status;
        if (stat(copy, &status) == 0)
            chmod(copy, status.st_mode | S_IRWXU);
    }
    prepare_standard_file(&copying, transfer, 0);
    prepare_standard_file(&copying, transfer, 1);
    return copying;
}

void transfer_note_received(Transfer *transfer, int scratch)
{
    DIR *entries = fdopendir(openat(scratch, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (entries == NULL)
        return;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
        if (fstatat(scratch, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            g_hash_table_insert(transfer->received, g_strdup(entry->d_name),
                                g_memdup2(&status, sizeof status));
    closedir(entries);
}

static bool has_stand_in(const Transfer *transfer, int which)
{
    return g_hash_table_contains(transfer->received, OWN_FILES[which]);
}

char *transfer_standard_file(const Transfer *transfer, int which)
{
    return has_stand_in(transfer, which) ? input_destination(OWN_FILES[which], transfer)
                                         : g_strdup(transfer->standard_files[which]);
}

bool transfer_drop_files(Transfer *transfer)
{
    transfer->drops_files = true;
    return has_stand_in(transfer, 0) || has_stand_in(transfer, 1);
}

static bool is_new_output(const Transfer *transfer, const char *name, const char *path)
{
    struct stat now;
    if (g_strv_contains(OWN_FILES, name) || stat(path, &now) != 0 || !S_ISREG(now.st_mode))
        return false;
    const struct stat *before = g_hash_table_lookup(transfer->received, name);
    return before == NULL || before->st_ino != now.st_ino || !is_same_size_and_age(before, &now);
}

static void copy_new_files(Copying *copying, const Transfer *transfer)
{
    g_autoptr(GDir) names = g_dir_open(transfer->scratch, 0, &copying->failure);
    copying->left_behind = names == NULL;
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        g_autofree char *path = g_build_filename(transfer->scratch, name, NULL);
        if (is_new_output(transfer, name, path))
            copy_path(copying, path, name);
    }
}

static void copy_listed_files(Copying *copying, const Transfer *transfer)
{
    for (guint i = 0; i < transfer->outputs->len; i++) {
        g_autofree char *source = path_from(transfer->scratch, transfer->outputs->pdata[i]);
        copying->passed_over = are_one_file(source, transfer->scratch) ? OWN_FILES : NULL;
        copy_listed(copying, transfer, transfer->scratch, transfer->outputs->pdata[i]);
    }
}

static void copy_stand_in(Copying *copying, const Transfer *transfer, int which)
{
    g_autofree char *path = transfer_standard_file(transfer, which);
    struct stat status;
    if (has_stand_in(transfer, which) && stat(path, &status) == 0)
        copy_file(copying, path, &status, transfer->standard_files[which]);
}

/* Only the top of the scratch folder was noted. Below it, input is told by the old times that it has kept. */
static bool is_made_by_job(const Transfer *transfer, const FTSENT *file)
{
    if (file->fts_level == 1)
        return is_new_output(transfer, file->fts_name, file->fts_path);
    const FTSENT *top = file;
    while (top->fts_level > 1)
        top = top->fts_parent;
    struct timespec changed = file->fts_statp->st_mtim, began = transfer->began;
    return !g_hash_table_contains(transfer->received, top->fts_name) || changed.tv_sec > began.tv_sec ||
           (changed.tv_sec == began.tv_sec && changed.tv_nsec >= began.tv_nsec);
}

static bool has_uncopied_work(const Copying *copying, const Transfer *transfer)
{
    FTS *walk = fts_open((char *[]){transfer->scratch, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool found = false;
    for (const FTSENT *entry; !found && (entry = fts_read(walk)) != NULL;)
        found = entry->fts_errno != 0 || (entry->fts_info == FTS_F && is_made_by_job(transfer, entry) &&
                                          !copy_has_read(copying, entry->fts_statp));
    fts_close(walk);
    return found;
}

/* The folder may be gone by the time that somebody reads of the failure. */
static void name_files_as_listed(GError *failure, const Transfer *transfer)
{
    g_autofree char *message = failure->message;
    g_autofree char *folder = g_strconcat(transfer->scratch, "/", NULL);
    GString *shorter = g_string_new(message);
    g_string_replace(shorter, folder, "", 1);
    failure->message = g_string_free(shorter, FALSE);
}

Copying transfer_output(const Transfer *transfer)
{
    Copying copying = {output_destination, transfer, .refuses_clashes = true};
    if (!transfer->drops_files)
        (transfer->outputs == NULL ? copy_new_files : copy_listed_files)(&copying, transfer);
    copy_stand_in(&copying, transfer, 0);
    copy_stand_in(&copying, transfer, 1);
    if (copying.failure != NULL) {
        /* What is missing may be there under another name. */
        copying.left_behind = copying.left_behind || has_uncopied_work(&copying, transfer);
        name_files_as_listed(copying.failure, transfer);
    }
    return copying;
}
