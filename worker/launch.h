/* What a job's ad asks to be run, and the start of that process. */
#pragma once

#include "classad/eval.h"

#include <sys/types.h>

/* The codes of errors in this domain are HTCondor's values of HoldReasonCode. */
#define HOLD_ERROR (hold_error_quark())
GQuark hold_error_quark(void);
typedef enum {
    HOLD_CANNOT_START = 6,
    HOLD_CANNOT_OPEN_OUTPUT = 7,
    HOLD_CANNOT_OPEN_INPUT = 8,
    HOLD_BAD_FOLDER = 14,
    HOLD_OUT_OF_MEMORY = 34,
    HOLD_OUT_OF_TIME = 47,
} HoldCode;

typedef struct {
    char *user;
    uid_t uid;
    gid_t gid;
    char *folder, *scratch;
    char *folder_origin; /* that the folder must have; may be empty */
    char *input, *output, *error_output;
    GStrv arguments; /* the command first */
    GStrv environment;
    GArray *cpus;         /* of int; empty for any */
    time_t deferral_time; /* the command waits for it */
    guint64 tag;
    bool command_was_seen; /* by submit */
    bool borrows_memory;   /* it may use more than its slot has */
} Launch;

/* Whether this process can run jobs as that user. */
bool launch_can_become(const char *user);

Launch *launch_new(Evaluator *evaluator, const Ad *job, const Ad *slot, const char *scratch, GError **error);
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)

/* Forks, so the caller must have one thread. The child leads a new session, in the cgroup if that is not
 * NULL, and dies with the caller. Once it is gone, spawn_succeeded() reads *report. */
bool spawn_job(const Launch *launch, const char *cgroup, GPid *child, int *report, GError **error);
/* Whether the child got as far as running the command. Closes the descriptor. If it could not reach the job's
 * folder, or a command that submit saw, *unseen is the shortest start of that path which it could not. */
bool spawn_succeeded(int report, char **unseen, GError **error);
