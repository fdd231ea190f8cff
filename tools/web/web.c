/* haggle web */
#include "tools/command/command.h"
#include "tools/output/duration.h"
#include "tools/web/http.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    TOKEN_BYTES = 24,
    SHORTEST_TOKEN = 16,
};

static int port = 8618;
static char *interval, *token_path;

static const GOptionEntry options[] = {
    {"port", 0, 0, G_OPTION_ARG_INT, &port, "Serve on this port of 127.0.0.1 (default: 8618); 0 picks one",
     "PORT"},
    {"interval", 0, 0, G_OPTION_ARG_STRING, &interval,
     "Rest this long between readings (default: 2s; with --pool, 1m)", "DURATION"},
    {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &token_path,
     "Keep the token in this file, from one start to the next", "FILE"},
    G_OPTION_ENTRY_NULL,
};

static char *random_token(void)
{
    unsigned char bytes[TOKEN_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        g_error("no random bytes: %s", g_strerror(errno));
    GString *token = g_string_new(NULL);
    for (size_t i = 0; i < sizeof bytes; i++)
        g_string_append_printf(token, "%02x", bytes[i]);
    return g_string_free(token, false);
}

static char *token_in_file(const char *path, GError **error)
{
    g_autofree char *token = NULL;
    struct stat file;
    if (stat(path, &file) != 0) {
        token = random_token();
        return g_file_set_contents_full(path, token, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error)
                   ? g_steal_pointer(&token)
                   : NULL;
    }
    if ((token = macro_load_file(path, error)) == NULL)
        return NULL;
    size_t length = strlen(g_strstrip(token));
    if (file.st_mode & S_IRWXO)
        g_set_error(error, REPORT_ERROR, 0, "%s: every user may open this token; run chmod o= on it", path);
    else if (length < SHORTEST_TOKEN || strspn(token, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_") < length)
        g_set_error(error, REPORT_ERROR, 0,
                    "%s:1: a token is one word of at least %d letters, digits, - or _", path, SHORTEST_TOKEN);
    else
        return g_steal_pointer(&token);
    return NULL;
}

static void on_stop(G_GNUC_UNUSED int signal, G_GNUC_UNUSED short what, void *events)
{
    event_base_loopbreak(events);
}

static bool serve(struct event_base *events, int64_t seconds, const char *token, GError **error)
{
    g_autoptr(Follower) follower = follower_new(events, seconds, error);
    g_autoptr(HttpServer) server =
        follower != NULL ? http_server_new(events, &port, token, follower, error) : NULL;
    if (server == NULL)
        return false;
    struct event *stops[] = {evsignal_new(events, SIGINT, on_stop, events),
                             evsignal_new(events, SIGTERM, on_stop, events)};
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++)
        event_add(stops[i], NULL);
    output_printf("http://127.0.0.1:%d/?token=%s\n", port, token);
    output_flush();
    event_base_dispatch(events);
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++)
        event_free(stops[i]);
    return true;
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), options, slot_mode_options, NULL};
    if (!command_parse(&command_web, tables, &argc, &argv, error))
        return false;
    int64_t seconds = 0;
    if (!snapshot_parse_interval(interval, &seconds, error))
        return false;
    if (port < 0 || port > UINT16_MAX)
        return usage_error(error, "--port must be from 0 to %d", UINT16_MAX);
    g_autofree char *token = token_path != NULL ? token_in_file(token_path, error) : random_token();
    if (token == NULL)
        return false;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    /* Never freed: a reading or a page may be under way at the end. */
    static struct event_base *volatile events;
    events = event_base_new();
    return serve(events, seconds, token, error);
}

const Command command_web = {
    .name = "web",
    .arguments = "[OPTION...]",
    .summary = "See the pool, ask why, and try a rank or a quota, in a browser",
    .example = "haggle web --pool cm.example.org\nhaggle web --slots slots.ads --jobs jobs.ads --config "
               "condor_config",
    .run = run,
};
