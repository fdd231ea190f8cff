/* How a job stands in the queue: who is charged for it, its order, its limits and its state. */
#include "classad/job-status.h"
#include "submit/job-maker.h"

#include <stdlib.h>
#include <string.h>

static const char *submitter_word(JobMaker *maker, const char *text, const char *forbidden)
{
    text = maker_unquoted(maker, text);
    if (text != NULL && strpbrk(text, forbidden) != NULL)
        maker_fail(maker, "\"%.200s\" is not a name", text);
    return text;
}

void step_accounting(JobMaker *maker)
{
    const char *group =
        submitter_word(maker, MAKER_TEXT(maker, "accounting_group", "AccountingGroup"), " \t\",@");
    const char *user =
        submitter_word(maker, MAKER_TEXT(maker, "accounting_group_user", "AcctGroupUser"), " \t\",");
    if (maker_boolean(maker, MAKER_TEXT(maker, "nice_user", "NiceUser"), false)) {
        if (group != NULL)
            maker_warn(maker, "has no effect beside accounting_group");
        group = group != NULL ? group : "nice-user";
        if (MAKER_TEXT(maker, "max_job_retirement_time", "MaxJobRetirementTime") == NULL)
            maker_set_integer(maker, NAME("MaxJobRetirementTime"), 0);
    }
    if (group == NULL && user == NULL)
        return;
    user = user != NULL ? user : maker->options->user;
    maker_set_string(maker, NAME("AcctGroup"), group);
    maker_set_string(maker, NAME("AcctGroupUser"), user);
    maker_set_string(maker, NAME("AccountingGroup"),
                     group != NULL ? maker_keep(maker, g_strconcat(group, ".", user, NULL)) : user);
}

void step_limits(JobMaker *maker)
{
    const char *formula = MAKER_TEXT(maker, "concurrency_limits_expr");
    maker_set_expr(maker, NAME("ConcurrencyLimits"), formula);
    const char *text = maker_unquoted(maker, MAKER_TEXT(maker, "concurrency_limits", "ConcurrencyLimits"));
    if (text == NULL)
        return;
    if (formula != NULL)
        maker_fail(maker, "cannot stand beside concurrency_limits_expr");
    g_auto(GStrv) limits = macro_split_list(maker_keep(maker, g_ascii_strdown(text, -1)));
    for (GStrv limit = limits; *limit != NULL; limit++) {
        char *end = *limit + strspn(*limit, "abcdefghijklmnopqrstuvwxyz0123456789_.");
        if (end == *limit || (*end == ':' && !(g_ascii_strtod(end + 1, &end) > 0)) || *end != '\0')
            maker_fail(maker, "expected NAME or NAME:COUNT, not \"%.200s\"", *limit);
    }
    qsort(limits, g_strv_length(limits), sizeof *limits, compare_texts);
    maker_set_string(maker, NAME("ConcurrencyLimits"), maker_keep(maker, g_strjoinv(",", limits)));
}

void step_state(JobMaker *maker)
{
    maker_set_string(maker, NAME("MyType"), "Job");
    maker_set_string(maker, NAME("TargetType"), "Machine");
    /* Sites' policies read these of a job that has yet to run. */
    maker_set_integer(maker, NAME("NumJobStarts"), 0);
    maker_set_integer(maker, NAME("NumRestarts"), 0);
    maker_set_integer(maker, NAME("NumCkpts"), 0);
    maker_take(maker, NAME("RemoteWallClockTime"), expr_from_value(value_real(0)));
    const char *rank = MAKER_TEXT(maker, "rank", "preferences");
    maker_take(maker, NAME("Rank"), rank != NULL ? maker_parse(maker, rank) : expr_from_value(value_real(0)));
    maker_set_integer(maker, NAME("JobPrio"),
                      maker_integer(maker, MAKER_TEXT(maker, "priority", "prio", "JobPrio"), 0));
    bool held = maker_boolean(maker, MAKER_TEXT(maker, "hold"), false);
    maker_set_integer(maker, NAME("JobStatus"), held ? JOB_HELD : JOB_IDLE);
    if (held) {
        maker_set_string(maker, NAME("HoldReason"), "submitted on hold at user's request");
        maker_set_integer(maker, NAME("HoldReasonCode"), HOLD_CODE_SUBMITTED_ON_HOLD);
    }
}

bool maker_is_parallel(JobMaker *maker)
{
    const char *wanted = MAKER_TEXT(maker, "MY.WantParallelScheduling", "WantParallelScheduling");
    bool is_wanted = maker_boolean(maker, wanted, false);
    return maker_universe(maker) == UNIVERSE_PARALLEL || is_wanted;
}

/* Each node of a parallel job is a job here, and together they are a gang. */
void step_parallel(JobMaker *maker)
{
    if (!maker_is_parallel(maker) || MAKER_TEXT(maker, "gang_name", "GangName") != NULL)
        return;
    char *name = macros_expand(maker->macros, "parallel-$(ClusterId)", NULL);
    maker_set_string(maker, NAME("GangName"), maker_keep(maker, name));
}
