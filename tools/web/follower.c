#include "tools/web/follower.h"

#include "tools/output/output.h"

#include <sys/stat.h>

enum {
    /* A pool rests for at least this many times as long as it takes to read. That is judged by the quicker of
     * two readings, since one may have met a stall. */
    REST_FACTOR = 4
};

static char *describe_files(void)
{
    g_autoptr(GPtrArray) paths = snapshot_paths(EVERY_PART);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        struct stat file = {0};
        stat(paths->pdata[i], &file);
        g_string_append_printf(text, "%ju %jd %jd.%ld\n", (uintmax_t)file.st_ino, (intmax_t)file.st_size,
                               (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    }
    return g_string_free(text, false);
}

static int64_t date_of_source(int64_t now)
{
    g_autoptr(GPtrArray) paths = snapshot_paths(SNAPSHOT_SLOTS | SNAPSHOT_JOBS | SNAPSHOT_ACCOUNTS);
    struct stat file;
    for (guint i = 0; i < paths->len; i++)
        if (stat(paths->pdata[i], &file) == 0)
            now = MIN(now, file.st_mtime);
    return now;
}

static void rest(Follower *follower, int64_t seconds)
{
    if (snapshot_can_be_read_again())
        evtimer_add(follower->timer, &(struct timeval){.tv_sec = MAX(follower->interval, seconds)});
}

static void note_problem(Follower *follower, const char *problem, bool is_wrong_call)
{
    if (follower->reader == NULL)
        follower->first_failure = g_error_new_literal(is_wrong_call ? USAGE_ERROR : REPORT_ERROR, 0, problem);
    /* A syntax error quotes the file, and that may be a job's environment. */
    g_autoptr(GRegex) quotation =
        g_regex_new("(:[0-9]+: [^'\"]*)['\"].*", G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    char *shown = g_regex_replace(quotation, problem, -1, 0, "\\1...", 0, NULL);
    if (follower->reader != NULL && g_strcmp0(follower->problem, shown) != 0)
        output_warning("%s", problem);
    g_free(follower->problem);
    follower->problem = shown;
    history_note_gap(follower->seen);
}

static void take_reading(Follower *follower, GVariant *message)
{
    g_autofree char *problem = NULL;
    gboolean is_wrong_call = false;
    g_auto(GStrv) warnings = NULL;
    g_autoptr(GVariant) sample = NULL;
    g_variant_get(message, READING_MESSAGE, &problem, &is_wrong_call, &warnings, &sample);
    if (*problem != '\0') {
        note_problem(follower, problem, is_wrong_call);
        return;
    }
    for (char **warning = warnings; follower->reader == NULL && *warning != NULL; warning++)
        output_warning("%s", *warning);
    history_add(follower->seen, sample);
    g_clear_pointer(&follower->problem, g_free);
    g_clear_pointer(&follower->reader, reader_free);
    follower->reader = g_steal_pointer(&follower->next);
    follower->date = follower->next_date;
}

static void on_read(GVariant *message, void *data)
{
    Follower *follower = data;
    int64_t took = follower_waited(follower);
    if (message != NULL)
        take_reading(follower, message);
    else
        note_problem(follower,
                     took >= READING_SECONDS - 1 ? "the reading took too long" : "the reading was cut short",
                     false);
    g_clear_pointer(&follower->next, reader_free);
    took = follower->problem == NULL ? took : 0;
    rest(follower, REST_FACTOR * MIN(took, follower->last_took));
    follower->last_took = took;
}

static void start_reading(Follower *follower)
{
    g_free(follower->files_read);
    follower->files_read = describe_files();
    int64_t now = g_get_real_time();
    follower->next_date = (ReadingDate){now, date_of_source(now / G_USEC_PER_SEC)};
    follower->next_started = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    follower->next =
        reader_start(follower->events, follower->seen, follower->reader == NULL, on_read, follower, &error);
    if (follower->next == NULL) {
        note_problem(follower, error->message, false);
        follower_forget_files(follower);
        rest(follower, 0);
    }
}

/* A file that changed since the last look may be half written. */
static bool files_are_new_and_settled(Follower *follower)
{
    g_autofree char *before = follower->files_seen;
    follower->files_seen = describe_files();
    return g_strcmp0(follower->files_seen, before) == 0 &&
           g_strcmp0(follower->files_seen, follower->files_read) != 0;
}

static void on_timer(G_GNUC_UNUSED int socket, G_GNUC_UNUSED short what, void *data)
{
    Follower *follower = data;
    if (snapshot_asks_a_pool() || files_are_new_and_settled(follower))
        start_reading(follower);
    else
        rest(follower, 0);
}

Follower *follower_new(struct event_base *events, int64_t interval, GError **error)
{
    g_autoptr(Follower) follower = g_new(Follower, 1);
    *follower = (Follower){.events = events,
                           .timer = evtimer_new(events, on_timer, follower),
                           .interval = interval,
                           .seen = history_new(interval)};
    start_reading(follower);
    while (follower->next != NULL)
        event_base_loop(events, EVLOOP_ONCE);
    if (follower->reader != NULL)
        return g_steal_pointer(&follower);
    g_propagate_error(error, follower->first_failure);
    return NULL;
}

void follower_free(Follower *follower)
{
    g_clear_pointer(&follower->reader, reader_free);
    g_clear_pointer(&follower->next, reader_free);
    event_free(follower->timer);
    history_free(follower->seen);
    g_free(follower->problem);
    g_free(follower->files_read);
    g_free(follower->files_seen);
    g_free(follower);
}

int64_t follower_waited(const Follower *follower)
{
    return follower->next != NULL ? (g_get_monotonic_time() - follower->next_started) / G_USEC_PER_SEC : 0;
}

void follower_forget_files(Follower *follower)
{
    g_clear_pointer(&follower->files_read, g_free);
}
