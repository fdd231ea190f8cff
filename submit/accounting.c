/* How a job stands in the queue: who is charged for it, its order, its limits and its state. */
#include "classad/job-status.h"
#include "submit/job-maker.h"

#include <stdlib.h>
#include <string.h>

enum {
    HOLD_CODE_SUBMITTED_ON_HOLD = 15
};

static const char *submitter_word(Draft *draft, const char *text, const char *forbidden)
{
    text = draft_unquoted(draft, text);
    if (text != NULL && strpbrk(text, forbidden) != NULL)
        draft_fail(draft, "\"%.200s\" is not a name", text);
    return text;
}

void step_accounting(Draft *draft)
{
    const char *group =
        submitter_word(draft, DRAFT_TEXT(draft, "accounting_group", "AccountingGroup"), " \t\",@");
    const char *user =
        submitter_word(draft, DRAFT_TEXT(draft, "accounting_group_user", "AcctGroupUser"), " \t\",");
    if (draft_boolean(draft, DRAFT_TEXT(draft, "nice_user", "NiceUser"), false)) {
        if (group != NULL)
            draft_warn(draft, "has no effect beside accounting_group");
        group = group != NULL ? group : "nice-user";
        if (DRAFT_TEXT(draft, "max_job_retirement_time", "MaxJobRetirementTime") == NULL)
            draft_set_integer(draft, NAME("MaxJobRetirementTime"), 0);
    }
    if (group == NULL && user == NULL)
        return;
    user = user != NULL ? user : draft->options->user;
    draft_set_string(draft, NAME("AcctGroup"), group);
    draft_set_string(draft, NAME("AcctGroupUser"), user);
    draft_set_string(draft, NAME("AccountingGroup"),
                     group != NULL ? draft_keep(draft, g_strconcat(group, ".", user, NULL)) : user);
}

void step_limits(Draft *draft)
{
    const char *formula = DRAFT_TEXT(draft, "concurrency_limits_expr");
    draft_set_expr(draft, NAME("ConcurrencyLimits"), formula);
    const char *text = draft_unquoted(draft, DRAFT_TEXT(draft, "concurrency_limits", "ConcurrencyLimits"));
    if (text == NULL)
        return;
    if (formula != NULL)
        draft_fail(draft, "cannot stand beside concurrency_limits_expr");
    g_auto(GStrv) limits = macro_split_list(draft_keep(draft, g_ascii_strdown(text, -1)));
    for (GStrv limit = limits; *limit != NULL; limit++) {
        char *end = *limit + strspn(*limit, "abcdefghijklmnopqrstuvwxyz0123456789_.");
        if (end == *limit || (*end == ':' && !(g_ascii_strtod(end + 1, &end) > 0)) || *end != '\0')
            draft_fail(draft, "expected NAME or NAME:COUNT, not \"%.200s\"", *limit);
    }
    qsort(limits, g_strv_length(limits), sizeof *limits, compare_texts);
    draft_set_string(draft, NAME("ConcurrencyLimits"), draft_keep(draft, g_strjoinv(",", limits)));
}

void step_state(Draft *draft)
{
    draft_set_string(draft, NAME("MyType"), "Job");
    draft_set_string(draft, NAME("TargetType"), "Machine");
    /* Sites' policies read these of a job that has yet to run. */
    draft_set_integer(draft, NAME("NumJobStarts"), 0);
    draft_set_integer(draft, NAME("NumRestarts"), 0);
    draft_set_integer(draft, NAME("NumCkpts"), 0);
    draft_take(draft, NAME("RemoteWallClockTime"), expr_from_value(value_real(0)));
    const char *rank = DRAFT_TEXT(draft, "rank", "preferences");
    draft_take(draft, NAME("Rank"), rank != NULL ? draft_parse(draft, rank) : expr_from_value(value_real(0)));
    draft_set_integer(draft, NAME("JobPrio"),
                      draft_integer(draft, DRAFT_TEXT(draft, "priority", "prio", "JobPrio"), 0));
    bool held = draft_boolean(draft, DRAFT_TEXT(draft, "hold"), false);
    draft_set_integer(draft, NAME("JobStatus"), held ? JOB_HELD : JOB_IDLE);
    if (held) {
        draft_set_string(draft, NAME("HoldReason"), "submitted on hold at user's request");
        draft_set_integer(draft, NAME("HoldReasonCode"), HOLD_CODE_SUBMITTED_ON_HOLD);
    }
}

bool draft_is_parallel(Draft *draft)
{
    const char *wanted = DRAFT_TEXT(draft, "MY.WantParallelScheduling", "WantParallelScheduling");
    bool is_wanted = draft_boolean(draft, wanted, false);
    return draft_universe(draft) == UNIVERSE_PARALLEL || is_wanted;
}

/* Each node of a parallel job is a job here, and together they are a gang. */
void step_parallel(Draft *draft)
{
    if (!draft_is_parallel(draft) || DRAFT_TEXT(draft, "gang_name", "GangName") != NULL)
        return;
    char *name = macros_expand(draft->macros, "parallel-$(ClusterId)", NULL);
    draft_set_string(draft, NAME("GangName"), draft_keep(draft, name));
}
