/* A file for each claim that was started here and whose end the server has not yet acknowledged.
 *
 * The job's starter holds a lock on the file while it lives, and writes the job's end into it. So a worker
 * that was killed can learn afterwards which jobs ran to their end, and none runs a second time.
 *
 * Once the end is acknowledged, the file waits with its starter for another claim. Meanwhile it names one
 * that the server no longer knows, which is harmless. */
#pragma once

#include "collector/rpc/protocol.h"

#include <limits.h>
#include <sys/types.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Finish, message_free)

typedef struct {
    char *path;
    const char *name; /* the claim's id, the job's word and a random one, with dashes between */
    guint64 claim;
    int descriptor; /* locked */
    bool in_memory; /* for want of room on the disk */
} ClaimFile;

/* What the starter notes beside the end. Whatever it is about to make comes here first, so that it can be
 * cleaned up if the starter dies. Texts are empty where there is nothing. */
typedef struct {
    guint64 tag;
    uid_t user;
    gid_t group;
    char scratch[PATH_MAX], cgroup[PATH_MAX];
    /* The job did not start for a cause that may be this machine's alone: it lacks the path `unseen` or, if
     * that is empty, could not make the scratch folder. */
    bool may_start_elsewhere;
    char owner[LOGIN_NAME_MAX], unseen[PATH_MAX];
} ClaimNotes;

/* `job` is a word that tells this job from another that had the claim's id in an earlier pool. */
ClaimFile *claim_file_create(const char *folder, guint64 claim, const char *job);
/* Makes it as claim_file_create() would, for another claim. If that fails, the file is fit only to be closed.
 */
bool claim_file_reuse(ClaimFile *file, const char *folder, guint64 claim, const char *job);
/* NULL if the file is no claim's, or has a starter that this is not to wait for. */
ClaimFile *claim_file_open(const char *folder, const char *name, bool wait);
bool claim_file_is_for(const ClaimFile *file, const char *job);
/* Leaves the file, unless `delete`. */
void claim_file_close(ClaimFile *file, bool delete);

bool claim_file_write_notes(int descriptor, const ClaimNotes *notes, GError **error);
/* All zero if the starter wrote none. */
ClaimNotes claim_file_read_notes(const ClaimFile *file);

/* What the job has used so far; all zero until it has been measured. */
typedef struct {
    guint32 memory;               /* the peak, in MiB */
    guint32 user_cpu, system_cpu; /* in seconds */
} ClaimUsage;

void claim_file_write_usage(int descriptor, ClaimUsage usage);
ClaimUsage claim_file_read_usage(const ClaimFile *file);

bool claim_file_write_end(int descriptor, const Haggle__Finish *end, GError **error);
/* NULL if the starter wrote none. */
Haggle__Finish *claim_file_read_end(const ClaimFile *file);
