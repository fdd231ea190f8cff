/* The jobs that a command line names: ids, clusters, owners and -constraint. */
#pragma once

#include "collector/selector.h"

/* -constraint and -all, for command_parse(). */
extern const GOptionEntry choice_options[];

typedef struct {
    Haggle__Selection selection; /* borrows the operands */
    bool all;
} Choice;

/* False if the word is neither "12" nor "12.3". */
bool job_id_parse(const char *word, JobId *id);
/* Whether -constraint or -all was given. */
bool choice_by_option(void);

/* Fails with a USAGE_ERROR. */
Choice *choice_new(char **operands, int count, GError **error);
void choice_free(Choice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Choice, choice_free)

bool choice_is_empty(const Choice *choice);
