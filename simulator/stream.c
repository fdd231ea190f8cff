#include "simulator/stream.h"

#include "negotiator/ads/requests.h"

#include <math.h>

enum {
    MAX_BATCH = 1000000,
    MAX_RATE = 10000000,
    /* How often a rate that reads the clock is read, and how long it may stay 0 before the stream ends. */
    RATE_STEP_SECONDS = 60,
    MAX_LULL_SECONDS = 366 * 86400,
};

static const char *const controls[] = {"MyType",  "Count", "Rate", "BatchSize", "Backlog",
                                       "RunTime", "Begin", "End",  NULL};

static bool has(const AdTemplate *template, const Name *name)
{
    return ad_lookup(template->ad, name) != NULL;
}

static bool check_controls(const AdTemplate *template, GError **error)
{
    if (!has(template, NAME("RunTime")))
        return INVALID_INPUT(error, "a JobStream needs a RunTime, in seconds");
    if (has(template, NAME("Rate")) && has(template, NAME("Backlog")))
        return INVALID_INPUT(error, "a JobStream has a Rate or a Backlog, not both");
    return has(template, NAME("Rate")) || has(template, NAME("Backlog")) || has(template, NAME("Count")) ||
           INVALID_INPUT(error, "a JobStream needs a Count, a Rate or a Backlog");
}

AdTemplate *job_stream_template(const Ad *ad, const UserMaps *maps, const char *path, size_t line,
                                Defaults *defaults, GError **error)
{
    g_autoptr(AdTemplate) template = ad_template_new(ad, controls, maps, path, line);
    g_autoptr(ConstAd) sample = ad_template_sample(template);
    return check_controls(template, error) && defaults_complete_job(defaults, &sample, error)
               ? g_steal_pointer(&template)
               : NULL;
}

bool job_stream_is_endless(const AdTemplate *template)
{
    return !has(template, NAME("Count")) && !has(template, NAME("End"));
}

static bool prefix_origin(const JobStream *stream, GError **error)
{
    g_prefix_error(error, "%s: ", stream->jobs.template->origin);
    return false;
}

/* A Poisson process: the next submission comes when the rate has added up to an exponential amount. */
static bool schedule_next(JobStream *stream, GError **error)
{
    Draw *draw = &stream->gaps;
    double needed = draw_exponential(draw), last = fmin((double)stream->end, stream->due + MAX_LULL_SECONDS);
    while (stream->due < last) {
        double rate = 0;
        evaluator_reset(draw->evaluator);
        evaluator_set_now(draw->evaluator, (int64_t)stream->due);
        if (!draw_number(draw, NAME("Rate"), MAX_RATE, &rate, error))
            return false;
        double gap = rate > 0 ? 3600 * needed / rate : INFINITY;
        if (gap <= RATE_STEP_SECONDS || !(evaluator_take_reads(draw->evaluator) & EXPR_READS_CLOCK)) {
            stream->due += gap;
            if (stream->due < (double)stream->end)
                return true;
            break;
        }
        needed -= rate * RATE_STEP_SECONDS / 3600;
        stream->due += RATE_STEP_SECONDS;
    }
    stream->due = INFINITY;
    return true;
}

bool job_stream_open(JobStream *stream, const Workload *workload, uint32_t place, GError **error)
{
    const AdTemplate *template = workload->streams->pdata[place];
    *stream = (JobStream){0};
    draw_init(&stream->jobs, template, workload->seed, 2 * place);
    draw_init(&stream->gaps, template, workload->seed, 2 * place + 1);
    Draw *draw = &stream->gaps;
    draw_next(draw, 0, workload->start);
    double begin = 0, end = MAX_SECONDS, count = 0x1p62, backlog = 0;
    if (!draw_number(draw, NAME("Begin"), MAX_SECONDS, &begin, error) ||
        !draw_number(draw, NAME("End"), MAX_SECONDS, &end, error) ||
        !draw_number(draw, NAME("Count"), INT32_MAX, &count, error) ||
        !draw_number(draw, NAME("Backlog"), MAX_BATCH, &backlog, error))
        return prefix_origin(stream, error);
    draw_clear(draw);
    draw_init(draw, template, workload->seed, 2 * place + 1);
    stream->begin = workload->start + (int64_t)begin;
    stream->end = MIN(workload->start + (int64_t)end, workload->end);
    stream->backlog = (int64_t)backlog;
    stream->left = has(template, NAME("Backlog")) && stream->backlog == 0 ? 0 : (int64_t)count;
    stream->due = stream->left > 0 && stream->begin < stream->end ? (double)stream->begin : INFINITY;
    return !has(template, NAME("Rate")) || schedule_next(stream, error) || prefix_origin(stream, error);
}

void job_stream_clear(JobStream *stream)
{
    draw_clear(&stream->jobs);
    draw_clear(&stream->gaps);
}

static bool draw_batch(JobStream *stream, Defaults *defaults, const Ad **ad, int64_t *count, GError **error)
{
    double size = 1;
    if (!draw_number(&stream->jobs, NAME("BatchSize"), MAX_BATCH, &size, error) ||
        !defaults_complete_job(defaults, ad, error))
        return false;
    requests_enforce(ad);
    *count = CLAMP((int64_t)size, 1, stream->left);
    stream->left -= *count;
    stream->submitted += *count;
    if (stream->left == 0 || (stream->backlog > 0 && stream->idle + *count >= stream->backlog))
        stream->due = INFINITY;
    return !has(stream->jobs.template, NAME("Rate")) || schedule_next(stream, error);
}

const Ad *job_stream_batch(JobStream *stream, Defaults *defaults, int64_t now, int64_t *count, GError **error)
{
    draw_next(&stream->jobs, stream->batches++, now);
    g_autoptr(ConstAd) ad = ad_builder_end(draw_builder(&stream->jobs));
    return draw_batch(stream, defaults, &ad, count, error) || prefix_origin(stream, error)
               ? g_steal_pointer(&ad)
               : NULL;
}

bool job_stream_run_time(JobStream *stream, int32_t *seconds, GError **error)
{
    double drawn = 0;
    if (!draw_number(&stream->jobs, NAME("RunTime"), INFINITY, &drawn, error))
        return prefix_origin(stream, error);
    *seconds = (int32_t)CLAMP(round(drawn), 1, MAX_SECONDS);
    return true;
}

double job_stream_expected(const JobStream *stream, int64_t now)
{
    if (stream->left <= INT32_MAX)
        return (double)stream->left;
    return now > stream->begin && now < stream->end
               ? (double)stream->submitted * (double)(stream->end - now) / (double)(now - stream->begin)
               : 0;
}
