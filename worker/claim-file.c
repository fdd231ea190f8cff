#include "worker/claim-file.h"

#include "worker/system.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <gio/gunixoutputstream.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NOTES_OFFSET = 4096, /* the end comes before */
    RECORD_SIZE = NOTES_OFFSET + sizeof(RecordNotes),
};

static Record *record_new(const char *folder, const char *name)
{
    Record *record = g_new0(Record, 1);
    record->path = g_build_filename(folder, name, NULL);
    record->name = strrchr(record->path, '/') + 1;
    record->claim = g_ascii_strtoull(name, NULL, 10);
    record->descriptor = -1;
    return record;
}

Record *record_create(const char *folder, guint64 claim, const char *job)
{
    g_autofree char *name =
        g_strdup_printf("%" G_GUINT64_FORMAT "-%s-%08x%08x", claim, job, g_random_int(), g_random_int());
    Record *record = record_new(folder, name);
    record->descriptor = open(record->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* Space is taken now, because the job may fill the disk. If it is full already, the end still reaches
     * this worker through memory. */
    if (record->descriptor < 0 || posix_fallocate(record->descriptor, 0, RECORD_SIZE) != 0) {
        if (record->descriptor >= 0)
            close(record->descriptor);
        record->descriptor = memfd_create("haggle-record", MFD_CLOEXEC);
    }
    flock(record->descriptor, LOCK_EX);
    return record;
}

Record *record_open(const char *folder, const char *name, bool wait)
{
    Record *record = record_new(folder, name);
    if (record->claim != 0)
        record->descriptor = open(record->path, O_RDWR | O_CLOEXEC);
    if (record->descriptor < 0 ||
        TEMP_FAILURE_RETRY(flock(record->descriptor, LOCK_EX | (wait ? 0 : LOCK_NB))) != 0) {
        record_close(record, false);
        return NULL;
    }
    return record;
}

bool record_is_for(const Record *record, const char *job)
{
    g_autofree char *prefix = g_strdup_printf("%" G_GUINT64_FORMAT "-%s-", record->claim, job);
    return g_str_has_prefix(record->name, prefix);
}

void record_close(Record *record, bool delete)
{
    if (delete)
        unlink(record->path);
    if (record->descriptor >= 0)
        close(record->descriptor);
    g_free(record->path);
    g_free(record);
}

bool record_write_notes(int descriptor, const RecordNotes *notes, GError **error)
{
    return pwrite(descriptor, notes, sizeof *notes, NOTES_OFFSET) == sizeof *notes ||
           system_failure(error, "cannot write the claim's record");
}

RecordNotes record_read_notes(const Record *record)
{
    RecordNotes notes;
    bool whole = pread(record->descriptor, &notes, sizeof notes, NOTES_OFFSET) == sizeof notes;
    return whole ? notes : (RecordNotes){0};
}

bool record_write_end(int descriptor, const Haggle__Finish *end, GError **error)
{
    g_autoptr(GOutputStream) stream = g_unix_output_stream_new(descriptor, FALSE);
    return message_write(stream, &end->base, error);
}

Haggle__Finish *record_read_end(const Record *record)
{
    lseek(record->descriptor, 0, SEEK_SET);
    g_autoptr(GInputStream) stream = g_unix_input_stream_new(record->descriptor, FALSE);
    size_t length = 0;
    if (!message_read_length(stream, &length, NULL))
        return NULL;
    g_autoptr(Haggle__Finish) end = message_read(stream, &haggle__finish__descriptor, length, NULL);
    return end != NULL && end->claim == record->claim ? g_steal_pointer(&end) : NULL;
}
