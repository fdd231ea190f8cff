/* What a job's ad asks to be run. */
#pragma once

#include "classad/eval.h"
#include "classad/job-status.h"
#include "collector/folder-origin.h"
#include "worker/transfer.h"

#include <sys/types.h>

/* The codes of errors in this domain are HTCondor's values of HoldReasonCode. */
#define HOLD_ERROR (hold_error_quark())
GQuark hold_error_quark(void);
typedef enum {
    HOLD_CANNOT_START = 6,
    HOLD_CANNOT_OPEN_OUTPUT = 7,
    HOLD_CANNOT_OPEN_INPUT = 8,
    HOLD_CANNOT_COPY_OUTPUT = 12,
    HOLD_CANNOT_COPY_INPUT = 13,
    HOLD_BAD_FOLDER = 14,
    HOLD_OUT_OF_MEMORY = HOLD_CODE_OUT_OF_MEMORY,
    HOLD_OUT_OF_TIME = HOLD_CODE_EXECUTE_DURATION,
} HoldCode;

typedef struct {
    char *user;
    uid_t uid;
    gid_t gid;
    GArray *groups; /* of gid_t; NULL if the worker is not root, and so is the user already */
    char *folder, *scratch;
    FolderOrigin folder_origin; /* that the folder must have */
    char *input, *output, *error_output;
    Transfer *transfer; /* NULL if the job runs in its folder, and not in its scratch folder */
    char *command;      /* as the job names it */
    GStrv arguments;    /* the command to run first */
    GStrv environment;
    const char *const *links; /* as for scratch_create() */
    GArray *cpus;             /* of int; empty for any */
    time_t deferral_time;     /* the command waits for it */
    guint64 tag;
    bool command_was_seen; /* by submit */
    bool borrows_memory;   /* it may use more than its slot has */
} Launch;

/* Whether the job is of the scheduler or local universe, and so can run on no other machine. */
bool slot_is_for_local_job(const Ad *slot);

Launch *launch_new(Evaluator *evaluator, const Ad *job, const Ad *slot, const char *scratch, GError **error);
/* Once the input has been copied, which settles where Out and Err go. `scratch` is that folder, open. */
void launch_note_received(Launch *launch, int scratch);
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)
