/* The job's Requirements: the user's own, and the clauses that condor_submit adds. */
#include "config/submit/draft.h"

#include <string.h>

typedef struct {
    Draft *draft;
    GString *text;
    const Expr *own; /* may be NULL */
} Clauses;

static bool mentions(const Expr *expr, const Name *name)
{
    if (expr_kind(expr) == EXPR_REFERENCE)
        return name_equal(expr_name(expr), name);
    if (expr_kind(expr) == EXPR_SELECT && expr_kind(expr_child(expr, 0)) == EXPR_REFERENCE)
        return name_scope(expr_name(expr_child(expr, 0))) == SCOPE_NAME_TARGET &&
               name_equal(expr_name(expr), name);
    for (size_t i = 0; i < expr_child_count(expr); i++)
        if (mentions(expr_child(expr, i), name))
            return true;
    return false;
}

static bool checks(const Clauses *clauses, const Name *name)
{
    return clauses->own != NULL && mentions(clauses->own, name);
}

/* Adds a clause made of these pieces. */
G_GNUC_NULL_TERMINATED static void add(const Clauses *clauses, ...)
{
    if (clauses->text->len > 0)
        g_string_append(clauses->text, " && ");
    va_list pieces;
    va_start(pieces, clauses);
    for (const char *piece; (piece = va_arg(pieces, const char *)) != NULL;)
        g_string_append(clauses->text, piece);
    va_end(pieces);
}

static bool has(const Clauses *clauses, const Name *name)
{
    return draft_attribute(clauses->draft, name) != NULL;
}

static const char *text_of(const Clauses *clauses, const Name *name)
{
    Value value = draft_literal(clauses->draft, name);
    return value.type == VALUE_STRING ? value.string : "";
}

static bool may_exceed(const Clauses *clauses, const Name *request, double least)
{
    double amount = least + 1;
    value_to_number(draft_literal(clauses->draft, request), &amount);
    return has(clauses, request) && amount > least;
}

static bool checks_system(const Clauses *clauses)
{
    return checks(clauses, NAME("OpSys")) || checks(clauses, NAME("OpSysAndVer")) ||
           checks(clauses, NAME("OpSysLongName")) || checks(clauses, NAME("OpSysShortName")) ||
           checks(clauses, NAME("OpSysName")) || checks(clauses, NAME("OpSysLegacy"));
}

static void add_platform(const Clauses *clauses, Universe universe)
{
    if (universe == UNIVERSE_JAVA) {
        add(clauses, "TARGET.HasJava", NULL);
        return;
    }
    if (!checks(clauses, NAME("Arch")))
        add(clauses, "(TARGET.Arch == \"", clauses->draft->arch, "\")", NULL);
    if (has(clauses, NAME("WantDocker")))
        add(clauses, "TARGET.HasDocker", NULL);
    else if (has(clauses, NAME("WantContainer")))
        add(clauses, "TARGET.HasContainer && TARGET.",
            has(clauses, NAME("WantSIF"))            ? "HasSIF"
            : has(clauses, NAME("WantSandboxImage")) ? "HasSandboxImage"
                                                     : "HasDockerURL",
            NULL);
    else if (!checks_system(clauses))
        add(clauses, "(TARGET.OpSys == \"", clauses->draft->system, "\")", NULL);
}

static void add_custom_resource(const Clauses *clauses, const Name *request)
{
    const char *resource = request->text + strlen("Request");
    if (!may_exceed(clauses, request, 0) || checks(clauses, name_permanent(resource)))
        return;
    g_autofree char *require = g_strconcat("Require", resource, NULL);
    if (*text_of(clauses, request) != '\0')
        add(clauses, "regexp(", request->text, ", TARGET.", resource, ")", NULL);
    else if (has(clauses, name_permanent(require)))
        add(clauses, "(countMatches(MY.", require, ", TARGET.Available", resource, ") >= ", request->text,
            ")", NULL);
    else
        add(clauses, "(TARGET.", resource, " >= ", request->text, ")", NULL);
}

static void add_resources(const Clauses *clauses, Universe universe)
{
    if (may_exceed(clauses, NAME("RequestDisk"), 0))
        add(clauses, "(TARGET.Disk >= RequestDisk)", NULL);
    else if (!has(clauses, NAME("RequestDisk")) && !checks(clauses, NAME("Disk")))
        add(clauses, "(TARGET.Disk >= DiskUsage)", NULL);
    if (may_exceed(clauses, NAME("RequestMemory"), 1))
        add(clauses, "(TARGET.Memory >= RequestMemory)", NULL);
    if (universe != UNIVERSE_GRID && may_exceed(clauses, NAME("RequestCpus"), 1) &&
        !checks(clauses, NAME("Cpus")))
        add(clauses, "(TARGET.Cpus >= RequestCpus)", NULL);
    const GPtrArray *requests = clauses->draft->requests;
    for (guint i = 0; i < requests->len; i++)
        add_custom_resource(clauses, requests->pdata[i]);
}

static void collect_schemes(GPtrArray *schemes, const char *text)
{
    for (const char *end = text; (end = strstr(end, "://")) != NULL; end++) {
        const char *start = end;
        while (start > text && g_ascii_isalnum(start[-1]))
            start--;
        g_autofree char *scheme = g_ascii_strdown(start, end - start);
        if (start < end && !g_ptr_array_find_with_equal_func(schemes, scheme, g_str_equal, NULL))
            g_ptr_array_add(schemes, g_steal_pointer(&scheme));
    }
}

/* A URL needs a machine with a plugin for its scheme, unless the job brings its own. */
static void add_plugins(const Clauses *clauses)
{
    if (has(clauses, NAME("TransferPlugins")) || checks(clauses, NAME("HasFileTransferPluginMethods")))
        return;
    g_autoptr(GPtrArray) schemes = g_ptr_array_new_with_free_func(g_free);
    collect_schemes(schemes, text_of(clauses, NAME("TransferInput")));
    collect_schemes(schemes, text_of(clauses, NAME("OutputDestination")));
    collect_schemes(schemes, text_of(clauses, NAME("TransferOutputRemaps")));
    g_ptr_array_sort(schemes, compare_texts);
    for (guint i = 0; i < schemes->len; i++)
        add(clauses, "stringListIMember(\"", schemes->pdata[i], "\", TARGET.HasFileTransferPluginMethods)",
            NULL);
}

static void add_file_access(const Clauses *clauses)
{
    static const char same_domain[] = "(TARGET.FileSystemDomain == MY.FileSystemDomain)";
    const char *should = text_of(clauses, NAME("ShouldTransferFiles"));
    bool checks_domain = checks(clauses, NAME("FileSystemDomain"));
    if (g_ascii_strcasecmp(should, "NO") == 0) {
        if (!checks_domain)
            add(clauses, same_domain, NULL);
        return;
    }
    if (checks(clauses, NAME("HasFileTransfer")) || checks(clauses, NAME("HasJobTransferPlugins")))
        return;
    bool either = g_ascii_strcasecmp(should, "YES") != 0 && !checks_domain;
    add(clauses, "(", either ? same_domain : "", either ? " || (" : "", "TARGET.",
        has(clauses, NAME("TransferPlugins")) ? "HasJobTransferPlugins" : "HasFileTransfer", NULL);
    add_plugins(clauses);
    g_string_append(clauses->text, either ? "))" : ")");
}

/* Jobs in a row mostly have the same text. */
static const Expr *parse_remembering(Draft *draft, ParsedText *last, const char *text)
{
    if (g_strcmp0(text, last->text) != 0) {
        parsed_text_clear(last);
        *last = (ParsedText){g_strdup(text), draft_parse(draft, text)};
    }
    return last->expr;
}

void parsed_text_clear(ParsedText *parsed)
{
    g_free(parsed->text);
    expr_unref(parsed->expr);
}

void step_requirements(Draft *draft)
{
    Universe universe = draft_universe(draft);
    const char *grid = DRAFT_TEXT(draft, "grid_resource", "GridResource");
    const char *own = DRAFT_TEXT(draft, "requirements");
    g_autoptr(GString) text = g_string_sized_new(400);
    Clauses clauses = {draft, text,
                       own != NULL ? parse_remembering(draft, &draft->own_requirements, own) : NULL};
    if (checks(&clauses, NAME("Requirements")))
        draft_fail(draft, "refers to itself; write $(requirements) for its earlier value");
    if (own != NULL)
        add(&clauses, "(", own, ")", NULL);
    if (draft->appended_requirements != NULL)
        add(&clauses, "(", draft->appended_requirements, ")", NULL);
    if (universe != UNIVERSE_GRID || (grid != NULL && g_ascii_strncasecmp(grid, "condor ", 7) == 0)) {
        add_platform(&clauses, universe);
        add_resources(&clauses, universe);
    }
    if (universe == UNIVERSE_VANILLA || universe == UNIVERSE_PARALLEL || universe == UNIVERSE_JAVA)
        add_file_access(&clauses);
    const Expr *whole = parse_remembering(draft, &draft->requirements, text->len > 0 ? text->str : "true");
    if (whole != NULL)
        draft_take(draft, NAME("Requirements"), expr_ref(whole));
}
