#include "tools/listing/renderers.h"

#include "tools/listing/cells.h"

static void render_text(GString *out, Value value)
{
    if (value.type == VALUE_STRING)
        g_string_append_len(out, value.string, value.length);
}

static void render_seconds(GString *out, Value value, const char *(*text_of)(int64_t))
{
    double seconds = 0;
    if (value_to_number(value, &seconds) && value_truncated(seconds).type == VALUE_INTEGER)
        g_string_append(out, text_of(value_truncated(seconds).integer));
}

static void render_date(GString *out, Value value)
{
    render_seconds(out, value, date_text);
}

static void render_elapsed(GString *out, Value value)
{
    render_seconds(out, value, elapsed_text);
}

static void render_size(GString *out, Value value, size_t unit)
{
    static const char *const units[] = {"B ", "KB", "MB", "GB", "TB"};
    double size = 0;
    if (!value_to_number(value, &size))
        return;
    for (; size > 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        size /= 1024;
    g_string_append_printf(out, "%.1f %s", size, units[unit]);
}

static void render_bytes(GString *out, Value value)
{
    render_size(out, value, 0);
}

static void render_kibibytes(GString *out, Value value)
{
    render_size(out, value, 1);
}

static void render_mebibytes(GString *out, Value value)
{
    render_size(out, value, 2);
}

static void render_load(GString *out, Value value)
{
    double load = 0;
    if (value_to_number(value, &load))
        g_string_append_printf(out, "%.3f", load);
}

static void render_tenths(GString *out, Value value)
{
    double number = 0;
    if (value_to_number(value, &number))
        g_string_append_printf(out, "%.1f", number);
}

static const Renderer renderers[] = {
    {"ACTIVITY_TIME", render_elapsed, "(MyCurrentTime ?: LastHeardFrom ?: time()) - EnteredCurrentActivity"},
    {"BATCH_NAME", render_text, "JobBatchName ?: strcat(\"ID: \", ClusterId)"},
    {"CPU_TIME", render_elapsed,
     "JobStatus == 2 ? time() - (ShadowBday ?: JobCurrentStartDate) : (RemoteWallClockTime ?: 0)"},
    {"DAG_OWNER", render_text, "DAGNodeName ?: Owner"},
    {"DATE", render_date, NULL},
    {"JOB_COMMAND", render_text, "strcat(Cmd, \" \", Arguments ?: Args ?: \"\")"},
    {"JOB_DESCRIPTION", render_text,
     "JobDescription ?: strcat(regexps(\"[^/]*$\", Cmd, \"\\0\"), \" \", Arguments ?: Args ?: \"\")"},
    {"JOB_ID", render_text, "strcat(ClusterId, \".\", ProcId)"},
    {"JOB_STATUS", render_text, "substr(\"?IRXCH>S\", JobStatus, 1)"},
    {"LOAD_AVG", render_load, NULL},
    {"MEMORY_USAGE", render_tenths, "MemoryUsage ?: (ImageSize / 1024.0)"},
    {"OWNER", render_text, "Owner"},
    {"QDATE", render_date, NULL},
    {"READABLE_BYTES", render_bytes, NULL},
    {"READABLE_KB", render_kibibytes, NULL},
    {"READABLE_MB", render_mebibytes, NULL},
    {"REMOTE_HOST", render_text, "RemoteHost"},
    {"RUNTIME", render_elapsed, NULL},
    {"TIME", render_elapsed, NULL},
};

const Renderer *renderer_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(renderers); i++)
        if (g_ascii_strcasecmp(name, renderers[i].name) == 0)
            return &renderers[i];
    return NULL;
}
