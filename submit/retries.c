/* max_retries, retry_until and success_exit_code, which make an OnExitRemove between them. */
#include "submit/job-maker.h"

void step_retries(JobMaker *maker)
{
    const char *own = MAKER_TEXT(maker, "on_exit_remove", "OnExitRemove");
    maker_set_expr(maker, NAME("OnExitRemove"), own);
    const char *success = MAKER_TEXT(maker, "success_exit_code", "JobSuccessExitCode");
    if (success != NULL)
        maker_set_integer(maker, NAME("JobSuccessExitCode"), maker_integer(maker, success, 0));
    const char *until = MAKER_TEXT(maker, "retry_until", "RetryUntil");
    g_autoptr(ConstExpr) ends_retries = until != NULL ? maker_parse(maker, until) : NULL;
    const char *most = MAKER_TEXT(maker, "max_retries", "JobMaxRetries");
    if ((most == NULL && success == NULL && until == NULL) || maker->failure != NULL) {
        maker_leave_unset(maker, NAME("JobMaxRetries"));
        return;
    }
    int64_t retries = maker_integer(maker, most ?: maker->default_retries, 0);
    if (retries < 0)
        maker_fail(maker, "cannot be negative");
    maker_set_integer(maker, NAME("JobMaxRetries"), retries);
    g_autoptr(GString) text = g_string_new("NumJobCompletions > JobMaxRetries || ExitCode =?= ");
    g_string_append(text, success != NULL ? "JobSuccessExitCode" : "0");
    if (ends_retries != NULL)
        g_string_append_printf(text,
                               expr_kind(ends_retries) == EXPR_LITERAL &&
                                       expr_literal(ends_retries).type == VALUE_INTEGER
                                   ? " || ExitCode =?= %s"
                                   : " || (%s)",
                               until);
    if (own != NULL)
        g_string_append_printf(text, " || (%s)", own);
    maker_set_expr(maker, NAME("OnExitRemove"), text->str);
}
