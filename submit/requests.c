/* The resources that a job asks for. */
#include "submit/job-maker.h"

#include <math.h>
#include <string.h>

static const double KIBIBYTE = 1024, MEBIBYTE = 1024 * 1024;

/* Reads "2GB", "1.5 GiB", "512m" or a bare number of units. */
static bool parse_size(const char *text, double unit, int64_t *units)
{
    static const char prefixes[] = "BKMGTP";
    size_t digits = strspn(text, "0123456789.");
    char *end = NULL;
    double amount = g_ascii_strtod(text, &end);
    if (digits == 0 || end != text + digits)
        return false;
    end += strspn(end, " \t");
    const char *prefix = *end != '\0' ? strchr(prefixes, g_ascii_toupper(*end)) : NULL;
    if (prefix != NULL) {
        amount = ldexp(amount, 10 * (int)(prefix - prefixes)) / unit;
        end++;
        if (prefix > prefixes && (g_ascii_strcasecmp(end, "B") == 0 || g_ascii_strcasecmp(end, "iB") == 0))
            end += strlen(end);
    }
    *units = (int64_t)ceil(fmin(amount, 0x1p62));
    return *end == '\0';
}

void maker_set_amount(JobMaker *maker, const Name *name, const char *text, double unit)
{
    int64_t units = 0;
    if (text == NULL || g_ascii_strcasecmp(text, "undefined") == 0)
        return;
    if (text[0] == '-' && g_ascii_isdigit(text[1]) && strpbrk(text, " +") == NULL)
        maker_fail(maker, "cannot be negative");
    else if (unit > 0 && parse_size(text, unit, &units))
        maker_set_integer(maker, name, units);
    else
        maker_set_expr(maker, name, text);
}

void maker_set_amount_or(JobMaker *maker, const Name *name, const char *text, double unit, int64_t otherwise)
{
    if (text != NULL)
        maker_set_amount(maker, name, text, unit);
    else
        maker_set_integer(maker, name, otherwise);
}

/* A lone word that names no attribute is a mistyped size. */
static bool is_formula(JobMaker *maker, const char *text)
{
    g_autoptr(ConstExpr) expr = expr_parse(text, strlen(text), SYNTAX_OLD, NULL, NULL);
    return expr != NULL && expr_kind(expr) != EXPR_LITERAL && *text != '-' &&
           (expr_kind(expr) != EXPR_REFERENCE || maker_attribute(maker, expr_name(expr)) != NULL);
}

/* The last may be an expression, with commas of its own. */
static void set_later_sizes(JobMaker *maker, const Name *name, const char *text, double unit)
{
    if (text == NULL)
        return;
    g_autoptr(GString) list = g_string_new("{");
    for (const char *rest = text; rest != NULL;) {
        const char *comma = strchr(rest, ',');
        g_autofree char *size = g_strndup(rest, strcspn(rest, ","));
        int64_t units = 0;
        if (parse_size(g_strstrip(size), unit, &units)) {
            g_string_append_printf(list, "%" G_GINT64_FORMAT "%s", units, comma != NULL ? "," : "");
            rest = comma != NULL ? comma + 1 + strspn(comma + 1, " \t") : NULL;
        } else if (is_formula(maker, rest)) {
            g_string_append(list, g_steal_pointer(&rest));
        } else {
            maker_fail(
                maker,
                "expected sizes such as 2GB, 8GB, of which the last may be an expression, not \"%.200s\"",
                text);
            return;
        }
    }
    maker_set_expr(maker, name, g_string_append_c(list, '}')->str);
}

/* In "1GB, 2GB", the sizes after the first are for later tries. */
static void set_sizes(JobMaker *maker, const Name *name, const Name *retries, const char *text, double unit)
{
    const char *comma = text != NULL ? strchr(text, ',') : NULL;
    const char *first = comma != NULL ? maker_keep(maker, g_strchomp(g_strndup(text, comma - text))) : NULL;
    int64_t units = 0;
    bool is_list = first != NULL && parse_size(first, unit, &units);
    maker_set_amount(maker, name, is_list ? first : text, unit);
    set_later_sizes(maker, retries, is_list ? comma + 1 : NULL, unit);
}

/* The increase is a size to add, or an expression for the whole of the next request. */
static void set_memory_growth(JobMaker *maker)
{
    const char *most = MAKER_TEXT(maker, "retry_request_memory_max", "RetryRequestMemoryMax");
    maker_leave_unset(maker, NAME("MaxRequestMemory"));
    maker_set_amount(maker, NAME("MaxRequestMemory"), most, MEBIBYTE);
    const char *next = MAKER_TEXT(maker, "retry_request_memory_increase", "RetryRequestMemoryIncrease");
    int64_t units = 0;
    if (next != NULL && parse_size(next, MEBIBYTE, &units))
        next = maker_keep(maker, g_strdup_printf("RequestMemory + %" G_GINT64_FORMAT, units));
    maker_leave_unset(maker, NAME("NextRequestMemory"));
    maker_set_amount(maker, NAME("NextRequestMemory"), next ?: most, MEBIBYTE);
}

void step_requests(JobMaker *maker)
{
    const char *text = MAKER_TEXT(maker, "request_cpus", "RequestCpus");
    maker_set_amount(maker, NAME("RequestCpus"), text != NULL ? text : "1", 0);
    text = MAKER_TEXT(maker, "request_memory", "RequestMemory");
    set_sizes(maker, NAME("RequestMemory"), NAME("RetryRequestMemory"),
              text != NULL ? text : maker->default_memory, MEBIBYTE);
    set_later_sizes(maker, NAME("RetryRequestMemory"),
                    MAKER_TEXT(maker, "retry_request_memory", "RetryRequestMemory"), MEBIBYTE);
    set_memory_growth(maker);
    /* So that a worker can tell the default from a limit that the user chose. */
    if (text == NULL)
        maker_set_amount(maker, NAME("DefaultRequestMemory"), maker->default_memory, MEBIBYTE);
    text = MAKER_TEXT(maker, "request_disk", "RequestDisk");
    set_sizes(maker, NAME("RequestDisk"), NAME("RetryRequestDisk"), text != NULL ? text : maker->default_disk,
              KIBIBYTE);
}

/* 11.2 is 11020, as CUDA numbers its versions. */
static void set_runtime(JobMaker *maker, const char *text)
{
    if (text == NULL || text[strspn(text, "0123456789.")] != '\0') {
        maker_set_expr(maker, NAME("GPUsMinRuntime"), text);
        return;
    }
    char *end = NULL;
    int64_t major = (int64_t)MIN(g_ascii_strtoull(text, &end, 10), G_MAXINT32);
    int64_t minor = *end == '.' ? (int64_t)MIN(g_ascii_strtoull(end + 1, NULL, 10), 99) : 0;
    maker_set_integer(maker, NAME("GPUsMinRuntime"), major > 1000 ? major : major * 1000 + minor * 10);
}

/* The user's own expression has the last word on a property that it mentions. */
static void add_bound(JobMaker *maker, GString *bounds, const Expr *own, const Name *property,
                      const char *comparison, const Name *bound)
{
    if (maker_attribute(maker, bound) != NULL && !expr_mentions(own, property))
        g_string_append_printf(bounds, "%s%s %s %s", bounds->len > 0 ? " && " : "", property->text,
                               comparison, bound->text);
}

static void set_gpu_requirement(JobMaker *maker)
{
    const char *text = MAKER_TEXT(maker, "MY.RequireGPUs", "require_gpus", "RequireGPUs");
    g_autoptr(ConstExpr) own = text != NULL ? maker_parse(maker, text) : NULL;
    g_autoptr(GString) bounds = g_string_new(NULL);
    add_bound(maker, bounds, own, NAME("Capability"), ">=", NAME("GPUsMinCapability"));
    add_bound(maker, bounds, own, NAME("Capability"), "<=", NAME("GPUsMaxCapability"));
    add_bound(maker, bounds, own, NAME("GlobalMemoryMb"), ">=", NAME("GPUsMinMemory"));
    add_bound(maker, bounds, own, NAME("MaxSupportedVersion"), ">=", NAME("GPUsMinRuntime"));
    if (text != NULL && bounds->len > 0) {
        /* Only || and ?: bind less tightly than &&. */
        bool is_loose = strstr(text, "||") != NULL || strchr(text, '?') != NULL;
        g_string_prepend(bounds, maker_keep(maker, g_strdup_printf(is_loose ? "(%s) && " : "%s && ", text)));
    }
    maker_force(maker, NAME("RequireGPUs"),
                bounds->len > 0 ? maker_parse(maker, bounds->str) : g_steal_pointer(&own));
}

void step_gpus(JobMaker *maker)
{
    const char *count = MAKER_TEXT(maker, "request_gpus", "RequestGPUs");
    maker_set_amount(maker, NAME("RequestGPUs"), count, 0);
    if (maker_attribute(maker, NAME("RequestGPUs")) == NULL) {
        if (MAKER_TEXT(maker, "require_gpus", "gpus_minimum_capability", "gpus_maximum_capability",
                       "gpus_minimum_memory", "gpus_minimum_runtime") != NULL)
            maker_warn(maker, "has no effect without request_gpus");
        return;
    }
    maker_set_expr(maker, NAME("GPUsMinCapability"),
                   MAKER_TEXT(maker, "gpus_minimum_capability", "GPUsMinCapability"));
    maker_set_expr(maker, NAME("GPUsMaxCapability"),
                   MAKER_TEXT(maker, "gpus_maximum_capability", "GPUsMaxCapability"));
    maker_set_amount(maker, NAME("GPUsMinMemory"), MAKER_TEXT(maker, "gpus_minimum_memory", "GPUsMinMemory"),
                     MEBIBYTE);
    set_runtime(maker, MAKER_TEXT(maker, "gpus_minimum_runtime", "GPUsMinRuntime"));
    set_gpu_requirement(maker);
}

void step_custom_request(JobMaker *maker, const Macro *command)
{
    const char *text = MAKER_TEXT(maker, command->name);
    const char *like = maker->serial == 1 ? command_like(command->name) : NULL;
    if (like != NULL && g_str_has_prefix(like, "request_"))
        maker_warn(maker, "asks for a resource of that name; did you mean %s?", like);
    g_autofree char *attribute = g_strconcat("Request", command->name + strlen("request_"), NULL);
    maker_set_amount(maker, name_permanent(attribute), text, 0);
}
