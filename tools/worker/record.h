/* A file for each claim that was started here and whose end the server has not yet acknowledged.
 *
 * The job's keeper holds a lock on the file while it lives, and writes the job's end into it. So a worker
 * that was killed can learn afterwards which jobs ran to their end, and none runs a second time. */
#pragma once

#include "collector/protocol.h"

/* In each job's environment, with the record's name as its value. */
#define RECORD_VARIABLE "_HAGGLE_CLAIM"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Finish, message_free)

typedef struct {
    char *path;
    const char *name; /* the claim's id, the job's word and a random one, with dashes between */
    guint64 claim;
    int descriptor; /* locked */
} Record;

/* `job` is a word that tells this job from another that had the claim's id in an earlier pool. */
Record *record_create(const char *folder, guint64 claim, const char *job);
/* Waits for the keeper to go. NULL if the file is no record. */
Record *record_open(const char *folder, const char *name);
bool record_is_for(const Record *record, const char *job);
/* Leaves the file, unless `delete`. */
void record_close(Record *record, bool delete);

bool record_write_end(int descriptor, const Haggle__Finish *end, GError **error);
/* NULL if the keeper wrote none. */
Haggle__Finish *record_read_end(const Record *record);
