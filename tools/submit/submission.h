/* The jobs of one submit, from ads or from a description. */
#pragma once

#include "submit/description.h"

typedef struct {
    GPtrArray *jobs;       /* of const Ad */
    GArray *cluster_sizes; /* of uint32_t */
    int64_t first_cluster; /* 0 until it is known */
} Submission;

/* Prints the warnings. The path "-" is standard input. */
bool submission_read(Submission *submission, const char *path, const SubmitOptions *options, GError **error);
/* Gives each job its IwdOrigin. */
void submission_note_origins(Submission *submission);
void submission_clear(Submission *submission);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Submission, submission_clear)

/* Visits the jobs in order. Start as `SubmissionIter iter = {.submission = submission}`. */
typedef struct {
    const Submission *submission;
    guint position;
    int64_t cluster, proc;
    const Ad *job;
} SubmissionIter;
bool submission_next(SubmissionIter *iter);
