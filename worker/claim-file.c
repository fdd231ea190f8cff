#include "worker/claim-file.h"

#include "worker/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    NOTES_OFFSET = 4096, /* the end comes before */
    USAGE_OFFSET = NOTES_OFFSET + sizeof(ClaimNotes),
    CLAIM_FILE_SIZE = USAGE_OFFSET + sizeof(ClaimUsage),
};

/* The start of the file. */
typedef struct {
    guint32 length; /* big-endian; 0 until there is an end */
    uint8_t message[NOTES_OFFSET - sizeof(guint32)];
} PackedEnd;

/* Takes over the path. */
static void set_path(ClaimFile *file, char *path)
{
    g_free(file->path);
    file->path = path;
    file->name = strrchr(path, '/') + 1;
    file->claim = g_ascii_strtoull(file->name, NULL, 10);
}

static ClaimFile *claim_file_new(char *path)
{
    ClaimFile *file = g_new0(ClaimFile, 1);
    set_path(file, path);
    file->descriptor = -1;
    return file;
}

static char *new_path(const char *folder, guint64 claim, const char *job)
{
    return g_strdup_printf("%s/%" G_GUINT64_FORMAT "-%s-%016" G_GINT64_MODIFIER "x", folder, claim, job,
                           system_random());
}

ClaimFile *claim_file_create(const char *folder, guint64 claim, const char *job)
{
    ClaimFile *file = claim_file_new(new_path(folder, claim, job));
    file->descriptor = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* Space is taken now, because the job may fill the disk. If it is full already, the end still reaches
     * this worker through memory. */
    if (file->descriptor < 0 || posix_fallocate(file->descriptor, 0, CLAIM_FILE_SIZE) != 0) {
        if (file->descriptor >= 0)
            close(file->descriptor);
        file->descriptor = system_memory_file("haggle-record");
        file->in_memory = true;
    }
    flock(file->descriptor, LOCK_EX);
    return file;
}

/* It is emptied first, so that the old end never stands under the new name. */
bool claim_file_reuse(ClaimFile *file, const char *folder, guint64 claim, const char *job)
{
    static const char zeroes[CLAIM_FILE_SIZE];
    g_autofree char *path = new_path(folder, claim, job);
    if (file->in_memory || !system_write_at(file->descriptor, zeroes, sizeof zeroes, 0) ||
        rename(file->path, path) != 0)
        return false;
    set_path(file, g_steal_pointer(&path));
    return true;
}

ClaimFile *claim_file_open(const char *folder, const char *name, bool wait)
{
    ClaimFile *file = claim_file_new(g_build_filename(folder, name, NULL));
    if (file->claim != 0)
        file->descriptor = open(file->path, O_RDWR | O_CLOEXEC);
    if (file->descriptor < 0 ||
        TEMP_FAILURE_RETRY(flock(file->descriptor, LOCK_EX | (wait ? 0 : LOCK_NB))) != 0) {
        claim_file_close(file, false);
        return NULL;
    }
    return file;
}

bool claim_file_is_for(const ClaimFile *file, const char *job)
{
    g_autofree char *prefix = g_strdup_printf("%" G_GUINT64_FORMAT "-%s-", file->claim, job);
    return g_str_has_prefix(file->name, prefix);
}

void claim_file_close(ClaimFile *file, bool delete)
{
    if (delete)
        unlink(file->path);
    if (file->descriptor >= 0)
        close(file->descriptor);
    g_free(file->path);
    g_free(file);
}

bool claim_file_write_notes(int descriptor, const ClaimNotes *notes, GError **error)
{
    return system_write_at(descriptor, notes, sizeof *notes, NOTES_OFFSET) ||
           system_failure(error, "cannot write the claim's record");
}

ClaimNotes claim_file_read_notes(const ClaimFile *file)
{
    ClaimNotes notes;
    bool whole = pread(file->descriptor, &notes, sizeof notes, NOTES_OFFSET) == sizeof notes;
    return whole ? notes : (ClaimNotes){0};
}

void claim_file_write_usage(int descriptor, ClaimUsage usage)
{
    system_write_at(descriptor, &usage, sizeof usage, USAGE_OFFSET);
}

ClaimUsage claim_file_read_usage(const ClaimFile *file)
{
    ClaimUsage usage;
    bool whole = pread(file->descriptor, &usage, sizeof usage, USAGE_OFFSET) == sizeof usage;
    return whole ? usage : (ClaimUsage){0};
}

bool claim_file_write_end(int descriptor, const Haggle__Finish *end, GError **error)
{
    PackedEnd packed;
    size_t length = haggle__finish__get_packed_size(end);
    g_assert(length <= sizeof packed.message);
    packed.length = GUINT32_TO_BE(length);
    haggle__finish__pack(end, packed.message);
    return system_write_at(descriptor, &packed, sizeof packed.length + length, 0) ||
           system_failure(error, "cannot write the job's end");
}

Haggle__Finish *claim_file_read_end(const ClaimFile *file)
{
    PackedEnd packed = {0};
    if (pread(file->descriptor, &packed, sizeof packed, 0) < 0 ||
        GUINT32_FROM_BE(packed.length) > sizeof packed.message)
        return NULL;
    g_autoptr(Haggle__Finish) end =
        haggle__finish__unpack(NULL, GUINT32_FROM_BE(packed.length), packed.message);
    return end != NULL && end->claim == file->claim ? g_steal_pointer(&end) : NULL;
}
