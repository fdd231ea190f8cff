#include "classad/formats/text-kind.h"

#include <glib.h>

/* Blank lines, comments and a schedd's banner. */
#define START "\\A(?:\\xEF\\xBB\\xBF)?(?:[ \\t\\r]*+(?:#.*+|-- (?!Failed).*+)?\\n)*+[ \\t]*+"

/* The first row that matches counts. */
static const struct {
    TextKind kind;
    const char *pattern;
} signs[] = {
    {TEXT_WEB_PAGE, START "(?i)<(!DOCTYPE html|html)"},
    {TEXT_ERROR_MESSAGE, START
     "(-- Failed to |(Error|ERROR|Failed|Can't|Cannot|Permission denied|Traceback|[Uu]sage)\\b(?! *[=@])"
     "|(haggle|condor_\\w+|ssh|sudo|curl|-?(ba|da|z)?sh): |[A-Z_]+:\\d+:|.*: command not found)"},
    {TEXT_JOB_LOG, START "\\d{3} \\(\\d+\\.\\d+\\.\\d+\\) "},
    {TEXT_ADS,
     START "(\\[\\s*[{\\]]|\\[\\s*\\w+ *=|\\{\\s*[\\[\"]|<\\?xml|<classads|; *\\w+:|10[1-7] .*\\n10[1-7] "
           "|(-?[\\d.]+[ \\t]+){17})"},
    {TEXT_ADS, "(?i)^MyType *= *\"\\w+\"\\s*$"},
    {TEXT_DESCRIPTION, "(?i)^queue\\b(?! *=)"},
    {TEXT_CONFIG, "^(?i:use +\\w+ *:|include( \\w+)* *:)"},
    {TEXT_ADS, "^(Name|Name1|Owner|Machine|Activity|Arch|Cmd) *= *\"[^\"]*\"\\s*$|^ClusterId *= *\\d"},
    {TEXT_CONFIG, "^[A-Z][A-Z0-9]*_[A-Z0-9_]+ *@?="},
    {TEXT_TABLE, START "[^=\\[{<\\n]++(\\n[^=\\n]*+){1,3}+(\\n|\\z)"},
};

TextKind text_kind_guess(const char *text, size_t length)
{
    g_autofree char *sample = g_strndup(text, MIN(length, TEXT_SAMPLE_BYTES));
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (g_regex_match_simple(signs[i].pattern, sample,
                                 G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_NEWLINE_LF, 0))
            return signs[i].kind;
    return TEXT_UNKNOWN;
}

const char *text_kind_name(TextKind kind)
{
    static const char *const names[] = {
        [TEXT_ADS] = "a file of ads",
        [TEXT_CONFIG] = "a configuration",
        [TEXT_DESCRIPTION] = "a submit description",
        [TEXT_ERROR_MESSAGE] = "a command's error message",
        [TEXT_JOB_LOG] = "a job's event log",
        [TEXT_TABLE] = "a table or other plain text",
        [TEXT_WEB_PAGE] = "a web page",
    };
    return names[kind];
}
