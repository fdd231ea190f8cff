/* The jobs that a command line names: ids, clusters, owners and -constraint. */
#pragma once

#include "collector/selector.h"

/* -constraint and -all, for command_parse(). */
extern const GOptionEntry job_selection_options[];

typedef struct {
    Haggle__Selection selection; /* borrows the operands */
    bool all;
} JobSelection;

/* False if the word is neither "12" nor "12.3". */
bool job_id_parse(const char *word, JobId *id);
/* Whether -constraint or -all was given. */
bool job_selection_by_option(void);

/* Fails with a USAGE_ERROR. */
JobSelection *job_selection_new(char **operands, int count, GError **error);
void job_selection_free(JobSelection *named);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobSelection, job_selection_free)

bool job_selection_is_empty(const JobSelection *named);
