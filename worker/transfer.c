#include "worker/transfer.h"

#include "worker/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

Transfer *transfer_new(const char *folder, const char *scratch, GHashTable *remaps)
{
    Transfer *transfer = g_new0(Transfer, 1);
    transfer->folder = g_strdup(folder);
    transfer->scratch = g_strdup(scratch);
    transfer->inputs = g_ptr_array_new_with_free_func(g_free);
    transfer->remaps = remaps;
    transfer->received = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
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

static char *output_destination(const char *name, const void *data)
{
    const Transfer *transfer = data;
    g_autofree char *start = g_strdup(name);
    for (char *end = start + strlen(start); end != NULL; end = strrchr(start, '/')) {
        *end = '\0';
        const char *remapped = g_hash_table_lookup(transfer->remaps, start);
        if (remapped != NULL) {
            g_autofree char *path = g_strconcat(remapped, name + (end - start), NULL);
            return path_from(transfer->folder, path);
        }
    }
    return g_build_filename(transfer->output_folder, name, NULL);
}

char *transfer_standard_file(Transfer *transfer, int which, const char *path)
{
    transfer->standard_files[which] = g_strdup(path);
    return strchr(path, '/') == NULL ? output_destination(path, transfer) : g_strdup(path);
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
        chmod(copy, 0755);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(transfer->standard_files); i++) {
        g_autofree char *path = output_destination(transfer->standard_files[i], transfer);
        if (strchr(transfer->standard_files[i], '/') == NULL)
            copy_make_way(&copying, path);
    }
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

static bool is_new_output(const Transfer *transfer, const char *name, const char *path)
{
    struct stat now;
    if (strcmp(name, SCRATCH_JOB_AD) == 0 || strcmp(name, SCRATCH_MACHINE_AD) == 0 || stat(path, &now) != 0 ||
        !S_ISREG(now.st_mode))
        return false;
    const struct stat *before = g_hash_table_lookup(transfer->received, name);
    return before == NULL || before->st_ino != now.st_ino || before->st_size != now.st_size ||
           before->st_mtim.tv_sec != now.st_mtim.tv_sec || before->st_mtim.tv_nsec != now.st_mtim.tv_nsec;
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

Copying transfer_output(const Transfer *transfer)
{
    Copying copying = {output_destination, transfer, .keeps_times = false};
    if (transfer->outputs == NULL)
        copy_new_files(&copying, transfer);
    for (guint i = 0; transfer->outputs != NULL && i < transfer->outputs->len; i++)
        copy_listed(&copying, transfer, transfer->scratch, transfer->outputs->pdata[i]);
    return copying;
}
