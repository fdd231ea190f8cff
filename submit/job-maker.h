/* A job ad in the making, and the steps that make it.
 *
 * Each step reads commands and sets attributes. For the first job of a queue statement every step runs, and
 * the draft notes which ones read something that differs from job to job. Only those run for the others.
 *
 * The first failure is kept in the draft, so steps return nothing. */
#pragma once

#include "classad/job-status.h"
#include "submit/description.h"

typedef struct {
    char *text;
    const Expr *expr;
} ParsedText;
void parsed_text_clear(ParsedText *parsed);

typedef struct {
    const SubmitOptions *options;
    Macros *macros;
    GError *failure;
    bool failure_has_line;
    GPtrArray *warnings;
    GHashTable *warned; /* the places that have had a warning */
    GHashTable *used;   /* the names of the macros that something has read */
    GHashTable *sizes;  /* from a path to its KiB */
    char *arch, *system, *file_system_domain, *appended_requirements;
    char *default_memory, *default_disk, *spool;
    ParsedText own_requirements, appended, requirements; /* the latest */

    /* Of the present queue statement. */
    const char *const *variables;
    GHashTable *variation; /* from a Macro to whether it differs from job to job */
    GHashTable *forced;    /* the keys of the names that +Name sets, which no command may */
    GPtrArray *requests;   /* of const Name: RequestX for any X but Cpus, Memory and Disk, sorted */
    GHashTable
        *changeable; /* from the key of a name that a varying step set, to the job it last did so for */

    /* Of the present job. */
    AdBuilder *builder;
    size_t serial; /* from 1 within the statement */
    GPtrArray *scratch;
    bool skips_file_checks, has_cuda_version;

    /* Of the present step. */
    bool varies;
    GPtrArray *written;   /* of const Name keys */
    const Macro *command; /* the last one read, which messages name; or NULL */
} Draft;

/* A command's spellings. */
#define COMMAND_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* The expanded value of a command, valid until the next job; NULL if it is absent or empty. */
#define DRAFT_TEXT(draft, ...) draft_text(draft, COMMAND_NAMES(__VA_ARGS__))
const char *draft_text(Draft *draft, const char *const *names);
/* These read the text that draft_text() just gave, which may be NULL. */
bool draft_boolean(Draft *draft, const char *text, bool otherwise);
int64_t draft_integer(Draft *draft, const char *text, int64_t otherwise);
/* Its position among the NULL-terminated choices, in any letter case; -1 for NULL or a failure. */
int draft_choice(Draft *draft, const char *text, const char *const *choices);
const char *draft_unquoted(Draft *draft, const char *text);
const Expr *draft_parse(Draft *draft, const char *text);

/* What a macro that submit defines in terms of others stands for, or NULL. */
const char *draft_alias(const Draft *draft, const char *name);

/* Whether the expression, which may be NULL, refers to that attribute of either ad. */
bool expr_mentions(const Expr *expr, const Name *name);
/* For sorting arrays of strings, whatever their letter case. */
int compare_texts(const void *a, const void *b);
/* Frees the string with the job. */
const char *draft_keep(Draft *draft, char *text);
void draft_fail(Draft *draft, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Once for each command. */
void draft_warn(Draft *draft, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Notes that the macros which the text refers to are used. Returns whether it differs from job to job. */
bool draft_scan(Draft *draft, const char *text);

const Expr *draft_attribute(Draft *draft, const Name *name);
/* The value of an attribute that is a literal; otherwise undefined. */
Value draft_literal(Draft *draft, const Name *name);
/* Takes over the expression. These three do nothing with NULL. */
void draft_take(Draft *draft, const Name *name, const Expr *expr);
void draft_set_string(Draft *draft, const Name *name, const char *text);
void draft_set_expr(Draft *draft, const Name *name, const char *text);
void draft_set_integer(Draft *draft, const Name *name, int64_t integer);
/* A number or an expression. With a `unit`, in bytes, it may be a size such as 2GB. */
void draft_set_amount(Draft *draft, const Name *name, const char *text, double unit);
void draft_set_amount_or(Draft *draft, const Name *name, const char *text, double unit, int64_t otherwise);
/* Notes that the step would set this attribute for another job, though not for this one. */
void draft_leave_unset(Draft *draft, const Name *name);
/* As draft_take(), for +Name itself. */
void draft_force(Draft *draft, const Name *name, const Expr *expr);

/* Makes the jobs of a queue statement: one call to begin, one for each job, and one to end. */
typedef struct Batch Batch;
Batch *batch_begin(Draft *draft, const char *const *variables);
/* NULL after a failure. */
const Ad *batch_make_job(Batch *batch, int64_t proc);
void batch_end(Batch *batch);

/* The steps. */
Universe draft_universe(Draft *draft);
bool draft_is_parallel(Draft *draft);
bool draft_is_deferred(Draft *draft);
const char *draft_path(Draft *draft, const char *path);
void step_universe(Draft *draft);
void step_folder(Draft *draft);
void step_files(Draft *draft);
void step_output(Draft *draft);
void step_arguments(Draft *draft);
void step_environment(Draft *draft);
void step_requests(Draft *draft);
void step_gpus(Draft *draft);
void step_custom_request(Draft *draft, const Macro *command);
void step_cuda(Draft *draft);
void step_deferral(Draft *draft);
void step_checkpoints(Draft *draft);
void step_lease(Draft *draft);
void step_requirements(Draft *draft);
void step_accounting(Draft *draft);
void step_limits(Draft *draft);
void step_state(Draft *draft);
void step_parallel(Draft *draft);
/* The commands of commands.def, by position. */
size_t plain_command_count(void);
void step_plain_command(Draft *draft, size_t index);
/* The nearest command to a mistyped one, or NULL. */
const char *command_like(const char *typed);
