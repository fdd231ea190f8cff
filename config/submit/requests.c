/* The resources that a job asks for. */
#include "config/submit/draft.h"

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

/* `unit` is 0 for what has no size. */
static void set_request(Draft *draft, const Name *name, const char *text, double unit)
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

void step_requests(Draft *draft)
{
    const char *text = DRAFT_TEXT(draft, "request_cpus", "RequestCpus");
    set_request(draft, NAME("RequestCpus"), text != NULL ? text : "1", 0);
    text = DRAFT_TEXT(draft, "request_memory", "RequestMemory");
    set_request(draft, NAME("RequestMemory"), text != NULL ? text : draft->default_memory, MEBIBYTE);
    /* So that a worker can tell the default from a limit that the user chose. */
    if (text == NULL)
        set_request(draft, NAME("DefaultRequestMemory"), draft->default_memory, MEBIBYTE);
    text = DRAFT_TEXT(draft, "request_disk", "RequestDisk");
    set_request(draft, NAME("RequestDisk"), text != NULL ? text : draft->default_disk, KIBIBYTE);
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

static void add_bound(Draft *draft, GString *require, const char *comparison, const Name *bound)
{
    if (draft_attribute(draft, bound) != NULL)
        g_string_append_printf(require, "%s%s %s", require->len > 0 ? " && " : "", comparison, bound->text);
}

void step_gpus(Draft *draft)
{
    const char *count = DRAFT_TEXT(draft, "request_gpus", "RequestGPUs");
    set_request(draft, NAME("RequestGPUs"), count, 0);
    if (draft_attribute(draft, NAME("RequestGPUs")) == NULL) {
        if (DRAFT_TEXT(draft, "require_gpus", "gpus_minimum_capability", "gpus_maximum_capability",
                       "gpus_minimum_memory", "gpus_minimum_runtime") != NULL)
            draft_warn(draft, "has no effect without request_gpus");
        return;
    }
    draft_set_expr(draft, NAME("GPUsMinCapability"), DRAFT_TEXT(draft, "gpus_minimum_capability"));
    draft_set_expr(draft, NAME("GPUsMaxCapability"), DRAFT_TEXT(draft, "gpus_maximum_capability"));
    set_request(draft, NAME("GPUsMinMemory"), DRAFT_TEXT(draft, "gpus_minimum_memory"), MEBIBYTE);
    set_runtime(draft, DRAFT_TEXT(draft, "gpus_minimum_runtime"));
    g_autoptr(GString) bounds = g_string_new(NULL);
    add_bound(draft, bounds, "Capability >=", NAME("GPUsMinCapability"));
    add_bound(draft, bounds, "Capability <=", NAME("GPUsMaxCapability"));
    add_bound(draft, bounds, "GlobalMemoryMb >=", NAME("GPUsMinMemory"));
    add_bound(draft, bounds, "MaxSupportedVersion >=", NAME("GPUsMinRuntime"));
    const char *own = DRAFT_TEXT(draft, "require_gpus", "RequireGPUs");
    if (own != NULL && bounds->len > 0)
        own = draft_keep(draft, g_strdup_printf("(%s) && %s", own, bounds->str));
    draft_set_expr(draft, NAME("RequireGPUs"), own != NULL || bounds->len == 0 ? own : bounds->str);
}

void step_custom_request(Draft *draft, const Macro *command)
{
    const char *text = DRAFT_TEXT(draft, command->name);
    const char *like = draft->serial == 1 ? command_like(command->name) : NULL;
    if (like != NULL && g_str_has_prefix(like, "request_"))
        draft_warn(draft, "asks for a resource of that name; did you mean %s?", like);
    g_autofree char *attribute = g_strconcat("Request", command->name + strlen("request_"), NULL);
    set_request(draft, name_permanent(attribute), text, 0);
}
