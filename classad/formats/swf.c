/* The Standard Workload Format of the Parallel Workloads Archive: a line of 18 numbers for each job, with -1
 * for what is not known, under a header of `; Key: value` lines. Each line gives a finished job's ad, and the
 * header gives one machine with all the processors. */
#include "classad/formats/stream.h"

#include <math.h>
#include <string.h>

typedef enum {
    SWF_JOB,
    SWF_SUBMIT_TIME,
    SWF_RUN_TIME = 3,
    SWF_PROCESSORS,
    SWF_REQUESTED_PROCESSORS = 7,
    SWF_REQUESTED_TIME,
    SWF_REQUESTED_KIB, /* for each processor */
    SWF_STATUS,
    SWF_USER,
    SWF_GROUP,
    SWF_EXECUTABLE,
    SWF_QUEUE,
    SWF_PARTITION,
    SWF_FIELD_COUNT = 18,
} SwfField;

enum {
    FIRST_PARTIAL_STATUS = 2,
    LAST_PARTIAL_STATUS = 4,
    CANCELLED_STATUS = 5,
    REMOVED_JOB = 3,
    COMPLETED_JOB = 4,
};

/* Any sum or product of two stays finite, and each fits an integer. */
#define LARGEST_NUMBER 1e15

typedef struct {
    int64_t epoch; /* -1 if not stated */
    int64_t processors, nodes;
} Header;

/* How many the line starts with, up to SWF_FIELD_COUNT. The byte at `end` is no part of a number. */
static int read_numbers(const char *text, const char *end, double *fields)
{
    int count = 0;
    for (char *after; count < SWF_FIELD_COUNT && (text = skip_space(text, end)) < end; text = after) {
        fields[count] = (double)g_ascii_strtoll(text, &after, 10);
        if (!g_ascii_isspace(*after))
            fields[count] = g_ascii_strtod(text, &after);
        if (!g_ascii_isspace(*after) || !(fabs(fields[count]) < LARGEST_NUMBER))
            break;
        count++;
    }
    return count;
}

bool swf_starts(const char *text, const char *end)
{
    double fields[SWF_FIELD_COUNT];
    const char *line_end = memchr(text, '\n', end - text);
    return *text == ';' || (line_end != NULL && read_numbers(text, line_end, fields) > SWF_USER);
}

static void read_header(Header *header, const char *text, const char *end)
{
    g_autofree char *line = g_strndup(text + 1, end - text - 1);
    char *colon = strchr(line, ':'), *after = NULL;
    if (colon == NULL)
        return;
    *colon = '\0';
    const char *key = g_strstrip(line);
    int64_t value = g_ascii_strtoll(colon + 1, &after, 10);
    if (after == colon + 1 || value < 0 || (double)value >= LARGEST_NUMBER)
        return;
    if (g_ascii_strcasecmp(key, "UnixStartTime") == 0)
        header->epoch = value;
    else if (g_ascii_strcasecmp(key, "MaxProcs") == 0)
        header->processors = value;
    else if (g_ascii_strcasecmp(key, "MaxNodes") == 0)
        header->nodes = value;
}

static void set_if_known(AdBuilder *job, const Name *name, double number)
{
    if (number >= 0 && number < LARGEST_NUMBER)
        ad_builder_set(job, name, value_integer((int64_t)ceil(number)));
}

static void set_identity(AdBuilder *job, const double *fields)
{
    char user[32] = "unknown", account[64];
    if (fields[SWF_USER] >= 0)
        g_snprintf(user, sizeof user, "user%" G_GINT64_FORMAT, (int64_t)fields[SWF_USER]);
    ad_builder_set_string(job, NAME("Owner"), user);
    if (fields[SWF_GROUP] < 0)
        return;
    g_snprintf(account, sizeof account, "group%" G_GINT64_FORMAT ".%s", (int64_t)fields[SWF_GROUP], user);
    ad_builder_set_string(job, NAME("AccountingGroup"), account);
}

static const Ad *job_of(const Header *header, const double *fields)
{
    AdBuilder *job = ad_builder_new(NULL);
    ad_builder_set_string(job, NAME("MyType"), "Job");
    set_identity(job, fields);
    set_if_known(job, NAME("ClusterId"), fields[SWF_JOB]);
    set_if_known(job, NAME("ProcId"), 0);
    if (header->epoch < 0)
        set_if_known(job, NAME("SubmitOffset"), fields[SWF_SUBMIT_TIME]);
    else if (fields[SWF_SUBMIT_TIME] >= 0)
        set_if_known(job, NAME("QDate"), (double)header->epoch + fields[SWF_SUBMIT_TIME]);
    double status = fields[SWF_STATUS];
    set_if_known(job, NAME("JobStatus"), status == CANCELLED_STATUS ? REMOVED_JOB : COMPLETED_JOB);
    if (status >= FIRST_PARTIAL_STATUS && status <= LAST_PARTIAL_STATUS)
        ad_builder_set(job, NAME("SwfPartial"), value_boolean(true));

    double cpus =
        fields[SWF_PROCESSORS] > 0 ? fields[SWF_PROCESSORS] : fmax(fields[SWF_REQUESTED_PROCESSORS], 1);
    set_if_known(job, NAME("RequestCpus"), cpus);
    if (fields[SWF_REQUESTED_KIB] > 0)
        set_if_known(job, NAME("RequestMemory"), cpus * fields[SWF_REQUESTED_KIB] / 1024);
    set_if_known(job, NAME("RemoteWallClockTime"), fields[SWF_RUN_TIME]);
    /* Many logs have jobs that overran their request a little, and were allowed to. */
    if (fields[SWF_REQUESTED_TIME] > 0)
        set_if_known(job, NAME("AllowedExecuteDuration"),
                     fmax(fields[SWF_REQUESTED_TIME], fields[SWF_RUN_TIME]));
    set_if_known(job, NAME("SwfExecutable"), fields[SWF_EXECUTABLE]);
    set_if_known(job, NAME("SwfQueue"), fields[SWF_QUEUE]);
    set_if_known(job, NAME("SwfPartition"), fields[SWF_PARTITION]);
    return ad_builder_end(job);
}

static const Ad *machine_of(int64_t processors)
{
    AdBuilder *machine = ad_builder_new(NULL);
    ad_builder_set_string(machine, NAME("MyType"), "Machine");
    ad_builder_set_string(machine, NAME("Name"), "slot1@swf");
    ad_builder_set(machine, NAME("PartitionableSlot"), value_boolean(true));
    ad_builder_set(machine, NAME("Cpus"), value_integer(processors));
    return ad_builder_end(machine);
}

static bool take_line(Stream *stream, Header *header, const char *end, AdSink sink, void *data,
                      GError **error)
{
    const char *text = skip_space(stream->scan.cursor, end);
    size_t line = stream->scan.line;
    if (text == end || *text == '#')
        return true;
    if (*text == ';') {
        read_header(header, text, end);
        return true;
    }
    double fields[SWF_FIELD_COUNT];
    int count = read_numbers(text, end, fields);
    if (count == SWF_FIELD_COUNT)
        return source_deliver(&stream->source, job_of(header, fields), line, sink, data, error);
    g_set_error(
        error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX,
        "%s:%zu: a line of the Standard Workload Format has %d numbers, and number %d is missing or bad",
        stream->source.name, line, SWF_FIELD_COUNT, count + 1);
    return false;
}

bool swf_read(Stream *stream, AdSink sink, void *data, GError **error)
{
    Scan *scan = &stream->scan;
    Header header = {.epoch = -1};
    while (scan->cursor < scan->end || !scan->ended) {
        const char *end = memchr(scan->cursor, '\n', scan->end - scan->cursor);
        if (end == NULL ? !stream_refill(stream, error) : !take_line(stream, &header, end, sink, data, error))
            return false;
        if (end != NULL)
            scan_move(scan, end + 1);
    }
    int64_t processors = header.processors ?: header.nodes;
    return processors == 0 || source_deliver(&stream->source, machine_of(processors), 1, sink, data, error);
}
