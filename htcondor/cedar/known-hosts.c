#include "htcondor/cedar/known-hosts.h"

#include "htcondor/cedar/secret-files.h"

#include <glib/gstdio.h>
#include <string.h>

enum {
    MAX_HOST_NAME = 255,
    MAX_FILE_SIZE = 16 * 1024 * 1024, /* beyond which no line is added */
};

/* A host's name comes from an ad and a user's from the peer, so neither may bring a line of its own. */
static bool is_word(const char *text)
{
    const char *end = text;
    while (g_ascii_isgraph(*end))
        end++;
    return end > text && *end == '\0' && *text != '!' && *text != '#';
}

static GStrv find_line(const char *text, const char *host)
{
    g_auto(GStrv) lines = trimmed_lines(text);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = strstr(*line, host) != NULL ? macro_split_list(*line) : NULL;
        if (fields != NULL && g_strv_length(fields) >= 3 && g_str_equal(*fields + (**fields == '!'), host))
            return g_steal_pointer(&fields);
    }
    return NULL;
}

/* One write, since HTCondor's daemons add to the same file. */
static bool append(const char *path, const char *line)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0755);
    g_autoptr(GFile) file = g_file_new_for_path(path);
    g_autoptr(GFileOutputStream) out = g_file_append_to(file, G_FILE_CREATE_NONE, NULL, NULL);
    return out != NULL &&
           g_output_stream_write_all(G_OUTPUT_STREAM(out), line, strlen(line), NULL, NULL, NULL);
}

/* The fields of the host's line, which is `new_line` if there was none and that could be added. */
static GStrv find_or_add(const char *path, const char *host, const char *new_line)
{
    static GMutex lock;
    if (path == NULL || !is_word(host) || strlen(host) > MAX_HOST_NAME)
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_autoptr(GError) error = NULL;
    use_real_user(true);
    g_autofree char *text = macro_load_file(path, &error);
    if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        text = g_strdup("");
    GStrv fields = text != NULL ? find_line(text, host) : NULL;
    if (text != NULL && fields == NULL && new_line != NULL && strlen(text) < MAX_FILE_SIZE) {
        g_autofree char *ended =
            g_strconcat(*text == '\0' || g_str_has_suffix(text, "\n") ? "" : "\n", new_line, "\n", NULL);
        fields = append(path, ended) ? find_line(new_line, host) : NULL;
    }
    use_real_user(false);
    return fields;
}

bool known_hosts_trust(const TlsSettings *settings, const char *host, const char *certificate)
{
    /* A tool leaves no refusal behind, which would keep HTCondor's tools from asking their user. */
    g_autofree char *line =
        settings->trust_at_first_sight || !settings->is_tool
            ? g_strdup_printf("%s%s SSL %s", settings->trust_at_first_sight ? "" : "!", host, certificate)
            : NULL;
    g_auto(GStrv) fields = find_or_add(settings->known_hosts, host, line);
    return fields != NULL && **fields != '!' && g_str_equal(fields[1], "SSL") &&
           g_str_equal(fields[2], certificate);
}

void known_hosts_note(const TlsSettings *settings, const char *host, const char *method, const char *user)
{
    if (!settings->trust_at_first_sight)
        return;
    const char *detail = g_str_equal(method, "SSL") ? "@trusted" : is_word(user) ? user : "unknown";
    g_autofree char *line = g_strjoin(" ", host, method, detail, NULL);
    g_strfreev(find_or_add(settings->known_hosts, host, line));
}
