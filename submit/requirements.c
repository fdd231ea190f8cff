/* The job's Requirements: the user's own, and the clauses that condor_submit adds. */
#include "submit/job-maker.h"

#include <string.h>

typedef struct {
    JobMaker *maker;
    GString *text;
    const Expr *own, *appended; /* either may be NULL */
} Clauses;

bool expr_mentions(const Expr *expr, const Name *name)
{
    if (expr == NULL)
        return false;
    if (expr_kind(expr) == EXPR_REFERENCE)
        return name_equal(expr_name(expr), name);
    if (expr_kind(expr) == EXPR_SELECT && expr_kind(expr_child(expr, 0)) == EXPR_REFERENCE) {
        const Name *base = expr_name(expr_child(expr, 0));
        bool is_ad = name_equal(base, NAME("TARGET")) || name_equal(base, NAME("MY")) ||
                     name_equal(base, NAME("other"));
        return name_equal(is_ad ? expr_name(expr) : base, name);
    }
    for (size_t i = 0; i < expr_child_count(expr); i++)
        if (expr_mentions(expr_child(expr, i), name))
            return true;
    return false;
}

static bool checks(const Clauses *clauses, const Name *name)
{
    return expr_mentions(clauses->own, name) || expr_mentions(clauses->appended, name);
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
    return maker_attribute(clauses->maker, name) != NULL;
}

static const char *text_of(const Clauses *clauses, const Name *name)
{
    Value value = maker_literal(clauses->maker, name);
    return value.type == VALUE_STRING ? value.string : "";
}

static bool is_true(const Clauses *clauses, const Name *name)
{
    return value_is_true(maker_literal(clauses->maker, name));
}

/* Asks for a feature of the machine, unless the user's own clauses speak of it. */
static void add_feature(const Clauses *clauses, bool needed, const Name *feature)
{
    if (needed && !checks(clauses, feature))
        add(clauses, "TARGET.", feature->text, NULL);
}

static bool may_exceed(const Clauses *clauses, const Name *request, double least)
{
    double amount = least + 1;
    value_to_number(maker_literal(clauses->maker, request), &amount);
    return has(clauses, request) && amount > least;
}

static bool checks_system(const Clauses *clauses)
{
    return checks(clauses, NAME("OpSys")) || checks(clauses, NAME("OpSysAndVer")) ||
           checks(clauses, NAME("OpSysLongName")) || checks(clauses, NAME("OpSysShortName")) ||
           checks(clauses, NAME("OpSysName")) || checks(clauses, NAME("OpSysLegacy"));
}

static void add_docker(const Clauses *clauses)
{
    static const char *const everywhere[] = {"", "host", "none", "nat", NULL};
    add(clauses, "TARGET.HasDocker", NULL);
    if (!g_strv_contains(everywhere, text_of(clauses, NAME("DockerNetworkType"))))
        add(clauses, "StringListMember(My.DockerNetworkType, TARGET.DockerNetworks)", NULL);
}

static void add_platform(const Clauses *clauses, Universe universe)
{
    if (universe == UNIVERSE_JAVA) {
        add(clauses, "TARGET.HasJava", NULL);
        return;
    }
    if (!checks(clauses, NAME("Arch")))
        add(clauses, "(TARGET.Arch == \"", clauses->maker->arch, "\")", NULL);
    if (has(clauses, NAME("WantDocker")))
        add_docker(clauses);
    else if (has(clauses, NAME("WantContainer")))
        add(clauses, "TARGET.HasContainer && TARGET.",
            has(clauses, NAME("WantSIF"))            ? "HasSIF"
            : has(clauses, NAME("WantSandboxImage")) ? "HasSandboxImage"
                                                     : "HasDockerURL",
            NULL);
    else if (!checks_system(clauses))
        add(clauses, "(TARGET.OpSys == \"", clauses->maker->system, "\")", NULL);
}

/* An attribute such as RequestsReview = true only looks like a request. */
static bool is_request(const Clauses *clauses, const Name *request)
{
    const Expr *expr = maker_attribute(clauses->maker, request);
    Value value = maker_literal(clauses->maker, request);
    if (expr == NULL || expr_kind(expr) == EXPR_LIST || expr_kind(expr) == EXPR_AD ||
        value.type == VALUE_BOOLEAN)
        return false;
    return value.type == VALUE_STRING ? value.length > 0 : may_exceed(clauses, request, 0);
}

static void add_custom_resource(const Clauses *clauses, const Name *request)
{
    const char *resource = request->text + strlen("Request");
    if (!is_request(clauses, request) || checks(clauses, name_permanent(resource)))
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
    if (may_exceed(clauses, NAME("RequestDisk"), checks(clauses, NAME("Disk")) ? -1 : 0))
        add(clauses, "(TARGET.Disk >= RequestDisk)", NULL);
    else if (!has(clauses, NAME("RequestDisk")) && !checks(clauses, NAME("Disk")))
        add(clauses, "(TARGET.Disk >= DiskUsage)", NULL);
    if (may_exceed(clauses, NAME("RequestMemory"), 1))
        add(clauses, "(TARGET.Memory >= RequestMemory)", NULL);
    if (universe != UNIVERSE_GRID && may_exceed(clauses, NAME("RequestCpus"), 1) &&
        !checks(clauses, NAME("Cpus")))
        add(clauses, "(TARGET.Cpus >= RequestCpus)", NULL);
    const GPtrArray *requests = clauses->maker->requests;
    for (guint i = 0; i < requests->len; i++)
        add_custom_resource(clauses, requests->pdata[i]);
    add_feature(clauses, has(clauses, NAME("ToolDaemonCmd")), NAME("HasTDP"));
    add_feature(clauses, is_true(clauses, NAME("EncryptExecuteDirectory")),
                NAME("HasEncryptExecuteDirectory"));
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

/* `plugins` is such as "box,gdrive = a.py; s3 = b.py". */
static bool brings_plugin(const char *plugins, const char *scheme)
{
    g_autofree char *pattern = g_strdup_printf("(^|;)([^=;]*[,\\s])?%s([,\\s][^=;]*)?=", scheme);
    return *plugins != '\0' && g_regex_match_simple(pattern, plugins, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* A URL needs a machine with a plugin for its scheme, unless the job brings its own. */
static void add_plugins(const Clauses *clauses)
{
    g_autoptr(GPtrArray) schemes = g_ptr_array_new_with_free_func(g_free);
    collect_schemes(schemes, text_of(clauses, NAME("TransferInput")));
    collect_schemes(schemes, text_of(clauses, NAME("OutputDestination")));
    collect_schemes(schemes, text_of(clauses, NAME("TransferOutputRemaps")));
    g_ptr_array_sort(schemes, compare_texts);
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (guint i = 0; i < schemes->len; i++) {
        const char *scheme = schemes->pdata[i];
        if (brings_plugin(text_of(clauses, NAME("TransferPlugins")), scheme))
            continue;
        g_string_append_printf(wanted, "%s%s", wanted->len > 0 ? "," : "", scheme);
        if (!checks(clauses, NAME("HasFileTransferPluginMethods")))
            add(clauses, "stringListIMember(\"", scheme, "\", TARGET.HasFileTransferPluginMethods)", NULL);
    }
    maker_set_string(clauses->maker, NAME("WantTransferPluginMethods"), wanted->len > 0 ? wanted->str : NULL);
}

static void add_transfer_features(const Clauses *clauses)
{
    add_feature(clauses,
                has(clauses, NAME("EncryptInputFiles")) || has(clauses, NAME("EncryptOutputFiles")) ||
                    has(clauses, NAME("DontEncryptInputFiles")) ||
                    has(clauses, NAME("DontEncryptOutputFiles")),
                NAME("HasPerFileEncryption"));
    if (has(clauses, NAME("TransferCheckpoint")) || is_true(clauses, NAME("PreserveRelativePaths")) ||
        g_ascii_strcasecmp(text_of(clauses, NAME("WhenToTransferOutput")), "ON_SUCCESS") == 0)
        add(clauses, "versioncmp(split(TARGET.CondorVersion)[1], \"8.9.7\") >= 0", NULL);
    if (is_true(clauses, NAME("RequireCommonFilesTransfer")))
        add(clauses, "TARGET.HasCommonFilesTransfer >= 2", NULL);
    add_plugins(clauses);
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
    add_transfer_features(clauses);
    g_string_append(clauses->text, either ? "))" : ")");
}

static void add_other_features(const Clauses *clauses, Universe universe)
{
    if (maker_is_deferred(clauses->maker)) {
        if (universe != UNIVERSE_LOCAL)
            add(clauses, "TARGET.HasJobDeferral", NULL);
        add(clauses,
            "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime)) && "
            "(time() < (DeferralTime + DeferralWindow)))",
            NULL);
    }
    add_feature(clauses, is_true(clauses, NAME("WantFTOnCheckpoint")), NAME("HasSelfCheckpointTransfers"));
    if (clauses->maker->has_cuda_version)
        add(clauses, "CUDAVersion <= TARGET.CUDAMaxSupportedVersion", NULL);
    if (is_true(clauses, NAME("OCUWanted")))
        add(clauses, "TARGET.OCU =?= true", NULL);
}

/* These slips are legal, and seldom do what was meant. */
static void warn_of_own(const Clauses *clauses)
{
    JobMaker *maker = clauses->maker;
    if (g_hash_table_contains(maker->forced, NAME("Requirements")->key))
        maker_warn(maker, "has no effect beside +Requirements");
    else if (expr_mentions(clauses->own, NAME("Memory")) && has(clauses, NAME("DefaultRequestMemory")) &&
             !g_hash_table_contains(maker->forced, NAME("RequestMemory")->key))
        maker_warn(maker, "a test of Memory sets none aside for the job; use request_memory");
}

/* Jobs in a row mostly have the same text. */
static const Expr *parse_remembering(JobMaker *maker, ParsedText *last, const char *text)
{
    if (g_strcmp0(text, last->text) != 0) {
        parsed_text_clear(last);
        *last = (ParsedText){g_strdup(text), maker_parse(maker, text)};
    }
    return last->expr;
}

void parsed_text_clear(ParsedText *parsed)
{
    g_free(parsed->text);
    expr_unref(parsed->expr);
}

void step_requirements(JobMaker *maker)
{
    Universe universe = maker_universe(maker);
    const char *grid = MAKER_TEXT(maker, "grid_resource", "GridResource");
    const char *appended = maker->appended_requirements;
    const char *own = MAKER_TEXT(maker, "requirements");
    g_autoptr(GString) text = g_string_sized_new(400);
    Clauses clauses = {maker, text,
                       own != NULL ? parse_remembering(maker, &maker->own_requirements, own) : NULL,
                       appended != NULL ? parse_remembering(maker, &maker->appended, appended) : NULL};
    if (checks(&clauses, NAME("Requirements")))
        maker_fail(maker, "refers to itself; write $(requirements) for its earlier value");
    if (own != NULL) {
        warn_of_own(&clauses);
        add(&clauses, "(", own, ")", NULL);
    }
    if (appended != NULL)
        add(&clauses, "(", appended, ")", NULL);
    if (universe != UNIVERSE_GRID || (grid != NULL && g_ascii_strncasecmp(grid, "condor ", 7) == 0)) {
        add_platform(&clauses, universe);
        add_resources(&clauses, universe);
        if (universe == UNIVERSE_VANILLA || universe == UNIVERSE_PARALLEL || universe == UNIVERSE_JAVA)
            add_file_access(&clauses);
        add_other_features(&clauses, universe);
    }
    const Expr *whole = parse_remembering(maker, &maker->requirements, text->len > 0 ? text->str : "true");
    if (whole != NULL)
        maker_take(maker, NAME("Requirements"), expr_ref(whole));
}
