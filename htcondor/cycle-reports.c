/* What others are told of cycles: the figures in the Negotiator ad, MatchLog, and matches of sleeping
 * machines. */
#include "htcondor/cycles.h"
#include "htcondor/offline-matches.h"

#include <string.h>
#include <unistd.h>

static void set_duration(AdBuilder *ad, const char *prefix, Duration duration)
{
    g_autofree char *seconds = g_strconcat(prefix, "Duration", NULL),
                    *cpu = g_strconcat(prefix, "CpuTime", NULL);
    ad_builder_set(ad, name_permanent(seconds), value_integer((int64_t)(duration.seconds + 0.5)));
    ad_builder_set(ad, name_permanent(cpu), value_real(duration.cpu_seconds));
}

static char *submitters_at_share(const CycleResult *result)
{
    GString *names = g_string_new(NULL);
    const SubmitterRecord *last = NULL;
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        WaitReason reason = wait->obstacle.reason;
        if (wait->submitter != last &&
            (reason == WAIT_SHARE || reason == WAIT_CEILING || obstacle_is_of_group(&wait->obstacle))) {
            g_string_append_printf(names, "%s%s", last != NULL ? ", " : "", wait->submitter->name);
            last = wait->submitter;
        }
    }
    return g_string_free(names, false);
}

void cycles_publish(Cycles *cycles, const CycleFigures *figures, const CycleResult *result)
{
    static const char *const phase_names[PHASE_COUNT] = {"Phase1", "Phase2", "Phase3", "Phase4"};
    AdBuilder *ad = ad_builder_new(NULL);
    Duration total = {0};
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        set_duration(ad, phase_names[phase], cycles->phases[phase]);
        total.seconds += cycles->phases[phase].seconds;
        total.cpu_seconds += cycles->phases[phase].cpu_seconds;
        cycles->phases[phase] = (Duration){0};
    }
    set_duration(ad, "", total);
    ad_builder_set(ad, NAME("Time"), value_integer(figures->began));
    ad_builder_set(ad, NAME("End"), value_integer(time(NULL)));
    ad_builder_set(ad, NAME("TotalSlots"), value_integer(figures->slots));
    ad_builder_set(ad, NAME("ActiveSubmitterCount"), value_integer(figures->requests.submitters));
    ad_builder_set(ad, NAME("CandidateSlots"), value_integer(figures->candidates));
    ad_builder_set(ad, NAME("NumSchedulers"), value_integer(figures->requests.schedds));
    ad_builder_set(ad, NAME("NumJobsConsidered"), value_integer(figures->matches + figures->rejections));
    ad_builder_set(ad, NAME("NumIdleJobs"), value_integer((int64_t)figures->requests.jobs));
    ad_builder_set(ad, NAME("Matches"), value_integer(figures->matches));
    ad_builder_set(ad, NAME("Rejections"), value_integer(figures->rejections));
    ad_builder_set(ad, NAME("MatchRate"), value_real(figures->matches / MAX(total.seconds, 0.001)));
    ad_builder_set_string(ad, NAME("SubmittersFailed"), figures->requests.failed);
    g_autofree char *at_share = submitters_at_share(result);
    ad_builder_set_string(ad, NAME("SubmittersShareLimit"), at_share);

    const Ad **shown = cycles->negotiator->cycles;
    if (shown[0] != NULL)
        ad_builder_set(ad, NAME("Period"),
                       value_integer(figures->began - literal_integer(shown[0], NAME("Time"))));
    ad_unref(shown[CYCLES_SHOWN - 1]);
    memmove(shown + 1, shown, (CYCLES_SHOWN - 1) * sizeof *shown);
    shown[0] = ad_builder_end(ad);
    cycles->has_news = true;
}

static void log_match(GString *log, const Ad *submitter, const MatchAnswer *answer, const char *stamp)
{
    g_autofree char *line = g_strdup_printf(
        "%s Matched %" G_GINT64_FORMAT ".%" G_GINT64_FORMAT " %s %s preempting %s %s %s", stamp,
        answer->cluster, answer->proc, literal_text(submitter, NAME("Name")),
        submitter_schedd_address(submitter), answer->preempted ?: "none",
        literal_text(answer->slot, NAME("MyAddress")), literal_text(answer->slot, NAME("Name")));
    g_string_append_c(g_string_append(log, g_strdelimit(line, "\r\n\033", ' ')), '\n');
}

static void write_match_log(const Setup *setup, const GString *text)
{
    int log = text->len > 0 ? log_file_open(setup->match_log_file, setup->max_match_log_size) : -1;
    if (log < 0)
        return;
    if (write(log, text->str, text->len) != (ssize_t)text->len)
        g_warning("cannot write %s", setup->match_log_file);
    close(log);
}

void cycles_report_matches(const Cycles *cycles, const GPtrArray *answered)
{
    g_autoptr(GString) log = g_string_new(NULL);
    g_autoptr(OfflineMatches) offline = offline_matches_new();
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%m/%d/%y %H:%M:%S");
    for (guint i = 0; i < answered->len; i++) {
        const NegotiateCall *negotiation = answered->pdata[i];
        for (guint k = 0; k < negotiation->matches->len; k++) {
            const MatchAnswer *answer = negotiation->matches->pdata[k];
            if (answer->sent)
                log_match(log, negotiation->submitter, answer, stamp);
            if (answer->sent && literal_number(answer->slot, NAME("Offline")) != 0)
                offline_matches_add(offline, answer->slot, answer->request,
                                    submitter_schedd_address(negotiation->submitter));
        }
    }
    write_match_log(cycles->setup, log);
    offline_matches_report(offline, cycles->negotiator, cycles->now);
}
