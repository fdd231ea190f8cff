/* HTCondor's submit descriptions, made into job ads as condor_submit makes them. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

/* docs/submit.md states this. */
enum {
    SUBMIT_MAX_JOBS = 1000000
};

typedef struct {
    const Config *config;
    const char *user;
    const char *folder; /* that relative paths start from; absolute */
    int64_t now;
    /* Lines that are read before the text, and before each queue statement. Either may be NULL. */
    const char *const *first_lines, *const *last_lines;
    const char *queue;         /* what follows `queue`, for a text that has no such statement; or NULL */
    bool files_may_be_missing; /* that is then a warning */
    bool allows_unsupported;   /* a job that a Haggle pool would refuse then gets a warning */
    /* Gives the cluster's id, and is called at most once, only if the text uses the id. */
    bool (*reserve_cluster)(int64_t *cluster, void *data, GError **error);
    void *data;
} SubmitOptions;

/* Whether the text is a description, and not ads. */
bool description_recognise(const char *text);

/* Appends the jobs of one cluster to an ad_array_new(), each with its ProcId, and those of one queue
 * statement on one base. `warnings` gets strings that it must free. `source` names the text in errors. */
bool description_read(const char *source, const char *text, const SubmitOptions *options, GPtrArray *jobs,
                      GPtrArray *warnings, GError **error);
