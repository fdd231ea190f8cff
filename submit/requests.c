/* The resources that a job asks for. */
#include "submit/job-maker.h"

#include <math.h>
#include <stdio.h>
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

void draft_set_amount(Draft *draft, const Name *name, const char *text, double unit)
{
    int64_t units = 0;
    if (text == NULL || g_ascii_strcasecmp(text, "undefined") == 0)
        return;
    if (text[0] == '-' && g_ascii_isdigit(text[1]) && strpbrk(text, " +") == NULL)
        draft_fail(draft, "cannot be negative");
    else if (unit > 0 && parse_size(text, unit, &units))
        draft_set_integer(draft, name, units);
    else
        draft_set_expr(draft, name, text);
}

void draft_set_amount_or(Draft *draft, const Name *name, const char *text, double unit, int64_t otherwise)
{
    if (text != NULL)
        draft_set_amount(draft, name, text, unit);
    else
        draft_set_integer(draft, name, otherwise);
}

/* In "1GB, 2GB", the sizes after the first are for later tries. */
static void set_sizes(Draft *draft, const Name *name, const Name *retries, const char *text, double unit)
{
    const char *comma = text != NULL ? strchr(text, ',') : NULL;
    const char *first = comma != NULL ? draft_keep(draft, g_strchomp(g_strndup(text, comma - text))) : NULL;
    int64_t units = 0;
    bool is_list = first != NULL && parse_size(first, unit, &units);
    draft_set_amount(draft, name, is_list ? first : text, unit);
    if (is_list)
        draft_set_string(draft, retries, draft_keep(draft, g_strchug(g_strdup(comma + 1))));
}

void step_requests(Draft *draft)
{
    const char *text = DRAFT_TEXT(draft, "request_cpus", "RequestCpus");
    draft_set_amount(draft, NAME("RequestCpus"), text != NULL ? text : "1", 0);
    text = DRAFT_TEXT(draft, "request_memory", "RequestMemory");
    set_sizes(draft, NAME("RequestMemory"), NAME("RetryRequestMemory"),
              text != NULL ? text : draft->default_memory, MEBIBYTE);
    /* So that a worker can tell the default from a limit that the user chose. */
    if (text == NULL)
        draft_set_amount(draft, NAME("DefaultRequestMemory"), draft->default_memory, MEBIBYTE);
    text = DRAFT_TEXT(draft, "request_disk", "RequestDisk");
    set_sizes(draft, NAME("RequestDisk"), NAME("RetryRequestDisk"), text != NULL ? text : draft->default_disk,
              KIBIBYTE);
}

/* 11.2 is 11020, as CUDA numbers its versions. */
static void set_runtime(Draft *draft, const char *text)
{
    if (text == NULL || text[strspn(text, "0123456789.")] != '\0') {
        draft_set_expr(draft, NAME("GPUsMinRuntime"), text);
        return;
    }
    char *end = NULL;
    int64_t major = (int64_t)MIN(g_ascii_strtoull(text, &end, 10), G_MAXINT32);
    int64_t minor = *end == '.' ? (int64_t)MIN(g_ascii_strtoull(end + 1, NULL, 10), 99) : 0;
    draft_set_integer(draft, NAME("GPUsMinRuntime"), major > 1000 ? major : major * 1000 + minor * 10);
}

/* The user's own expression has the last word on a property that it mentions. */
static void add_bound(Draft *draft, GString *bounds, const Expr *own, const Name *property,
                      const char *comparison, const Name *bound)
{
    if (draft_attribute(draft, bound) != NULL && !expr_mentions(own, property))
        g_string_append_printf(bounds, "%s%s %s %s", bounds->len > 0 ? " && " : "", property->text,
                               comparison, bound->text);
}

static void set_gpu_requirement(Draft *draft)
{
    const char *text = DRAFT_TEXT(draft, "MY.RequireGPUs", "require_gpus", "RequireGPUs");
    g_autoptr(ConstExpr) own = text != NULL ? draft_parse(draft, text) : NULL;
    g_autoptr(GString) bounds = g_string_new(NULL);
    add_bound(draft, bounds, own, NAME("Capability"), ">=", NAME("GPUsMinCapability"));
    add_bound(draft, bounds, own, NAME("Capability"), "<=", NAME("GPUsMaxCapability"));
    add_bound(draft, bounds, own, NAME("GlobalMemoryMb"), ">=", NAME("GPUsMinMemory"));
    add_bound(draft, bounds, own, NAME("MaxSupportedVersion"), ">=", NAME("GPUsMinRuntime"));
    if (text != NULL && bounds->len > 0) {
        /* Only || and ?: bind less tightly than &&. */
        bool is_loose = strstr(text, "||") != NULL || strchr(text, '?') != NULL;
        g_string_prepend(bounds, draft_keep(draft, g_strdup_printf(is_loose ? "(%s) && " : "%s && ", text)));
    }
    draft_force(draft, NAME("RequireGPUs"),
                bounds->len > 0 ? draft_parse(draft, bounds->str) : g_steal_pointer(&own));
}

void step_gpus(Draft *draft)
{
    const char *count = DRAFT_TEXT(draft, "request_gpus", "RequestGPUs");
    draft_set_amount(draft, NAME("RequestGPUs"), count, 0);
    if (draft_attribute(draft, NAME("RequestGPUs")) == NULL) {
        if (DRAFT_TEXT(draft, "require_gpus", "gpus_minimum_capability", "gpus_maximum_capability",
                       "gpus_minimum_memory", "gpus_minimum_runtime") != NULL)
            draft_warn(draft, "has no effect without request_gpus");
        return;
    }
    draft_set_expr(draft, NAME("GPUsMinCapability"),
                   DRAFT_TEXT(draft, "gpus_minimum_capability", "GPUsMinCapability"));
    draft_set_expr(draft, NAME("GPUsMaxCapability"),
                   DRAFT_TEXT(draft, "gpus_maximum_capability", "GPUsMaxCapability"));
    draft_set_amount(draft, NAME("GPUsMinMemory"), DRAFT_TEXT(draft, "gpus_minimum_memory", "GPUsMinMemory"),
                     MEBIBYTE);
    set_runtime(draft, DRAFT_TEXT(draft, "gpus_minimum_runtime", "GPUsMinRuntime"));
    set_gpu_requirement(draft);
}

void step_custom_request(Draft *draft, const Macro *command)
{
    const char *text = DRAFT_TEXT(draft, command->name);
    const char *like = draft->serial == 1 ? command_like(command->name) : NULL;
    if (like != NULL && g_str_has_prefix(like, "request_"))
        draft_warn(draft, "asks for a resource of that name; did you mean %s?", like);
    g_autofree char *attribute = g_strconcat("Request", command->name + strlen("request_"), NULL);
    draft_set_amount(draft, name_permanent(attribute), text, 0);
}
