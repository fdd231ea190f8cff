/* A job ad in the making, and the steps that make it.
 *
 * Each step reads commands and sets attributes. For the first job of a queue statement every step runs, and
 * the maker notes which ones read something that differs from job to job. Only those run for the others.
 *
 * The first failure is kept in the maker, so steps return nothing. */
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
    char *default_memory, *default_disk, *default_retries, *spool;
    ParsedText own_requirements, appended, requirements; /* the latest */

    /* Of the present queue statement. */
    const char *const *variables;
    GHashTable *variation; /* from a Macro to whether it differs from job to job */
    GHashTable *forced;    /* the keys of the names that +Name sets, which no command may */
    GPtrArray *requests;   /* of const Name: RequestX for any X but Cpus, Memory and Disk, sorted */
    GHashTable
        *changeable; /* from the key of a name that a varying step set, to the job it last did so for */

    /* Of the present job. */
    AdBuilder *ad;
    size_t serial; /* from 1 within the statement */
    GPtrArray *scratch;
    bool skips_file_checks, has_cuda_version;

    /* Of the present step. */
    bool varies;
    GPtrArray *written;   /* of const Name keys */
    const Macro *command; /* the last one read, which messages name; or NULL */
} JobMaker;

/* A command's spellings. */
#define COMMAND_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* The expanded value of a command, valid until the next job; NULL if it is absent or empty. */
#define MAKER_TEXT(maker, ...) maker_text(maker, COMMAND_NAMES(__VA_ARGS__))
const char *maker_text(JobMaker *maker, const char *const *names);
/* These read the text that maker_text() just gave, which may be NULL. */
bool maker_boolean(JobMaker *maker, const char *text, bool otherwise);
int64_t maker_integer(JobMaker *maker, const char *text, int64_t otherwise);
/* Its position among the NULL-terminated choices, in any letter case; -1 for NULL or a failure. */
int maker_choice(JobMaker *maker, const char *text, const char *const *choices);
const char *maker_unquoted(JobMaker *maker, const char *text);
const Expr *maker_parse(JobMaker *maker, const char *text);

/* What a macro that submit defines in terms of others stands for, or NULL. */
const char *maker_alias(const JobMaker *maker, const char *name);

/* Whether the expression, which may be NULL, refers to that attribute of either ad. */
bool expr_mentions(const Expr *expr, const Name *name);
/* For sorting arrays of strings, whatever their letter case. */
int compare_texts(const void *a, const void *b);
/* Frees the string with the job. */
const char *maker_keep(JobMaker *maker, char *text);
void maker_fail(JobMaker *maker, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Once for each command. */
void maker_warn(JobMaker *maker, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Notes that the macros which the text refers to are used. Returns whether it differs from job to job. */
bool maker_scan(JobMaker *maker, const char *text);

const Expr *maker_attribute(JobMaker *maker, const Name *name);
/* The value of an attribute that is a literal; otherwise undefined. */
Value maker_literal(JobMaker *maker, const Name *name);
/* Takes over the expression. These three do nothing with NULL. */
void maker_take(JobMaker *maker, const Name *name, const Expr *expr);
void maker_set_string(JobMaker *maker, const Name *name, const char *text);
void maker_set_expr(JobMaker *maker, const Name *name, const char *text);
void maker_set_integer(JobMaker *maker, const Name *name, int64_t integer);
/* A number or an expression. With a `unit`, in bytes, it may be a size such as 2GB. */
void maker_set_amount(JobMaker *maker, const Name *name, const char *text, double unit);
void maker_set_amount_or(JobMaker *maker, const Name *name, const char *text, double unit, int64_t otherwise);
/* Notes that the step would set this attribute for another job, though not for this one. */
void maker_leave_unset(JobMaker *maker, const Name *name);
/* As maker_take(), for +Name itself. */
void maker_force(JobMaker *maker, const Name *name, const Expr *expr);

/* Makes the jobs of a queue statement: one call to begin, one for each job, and one to end. */
typedef struct QueueBatch QueueBatch;
QueueBatch *batch_begin(JobMaker *maker, const char *const *variables);
/* NULL after a failure. */
const Ad *batch_make_job(QueueBatch *batch, int64_t proc);
void batch_end(QueueBatch *batch);

/* The steps. */
Universe maker_universe(JobMaker *maker);
bool maker_is_parallel(JobMaker *maker);
bool maker_is_deferred(JobMaker *maker);
const char *maker_path(JobMaker *maker, const char *path);
void step_universe(JobMaker *maker);
void step_folder(JobMaker *maker);
void step_files(JobMaker *maker);
void step_output(JobMaker *maker);
void step_arguments(JobMaker *maker);
void step_environment(JobMaker *maker);
void step_requests(JobMaker *maker);
void step_gpus(JobMaker *maker);
void step_custom_request(JobMaker *maker, const Macro *command);
void step_cuda(JobMaker *maker);
void step_deferral(JobMaker *maker);
void step_checkpoints(JobMaker *maker);
void step_lease(JobMaker *maker);
void step_retries(JobMaker *maker);
void step_requirements(JobMaker *maker);
void step_accounting(JobMaker *maker);
void step_limits(JobMaker *maker);
void step_state(JobMaker *maker);
void step_parallel(JobMaker *maker);
/* The commands of commands.def, by position. */
size_t plain_command_count(void);
void step_plain_command(JobMaker *maker, size_t index);
/* The definition in force that sets the attribute, however it is spelled; or NULL. */
const Macro *maker_command_for(const JobMaker *maker, const char *attribute);
/* The nearest command to a mistyped one, or NULL. */
const char *command_like(const char *typed);
