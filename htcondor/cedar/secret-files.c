#include "htcondor/cedar/secret-files.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

enum {
    MAX_SECRET_FILE = 1024 * 1024,
};

void use_real_user(bool real)
{
    setfsuid(real ? getuid() : geteuid());
}

char *secret_file_read(const char *path, size_t *size)
{
    char *contents = NULL;
    GStatBuf status;
    use_real_user(true);
    if (g_stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 077) == 0 &&
        status.st_size <= MAX_SECRET_FILE)
        g_file_get_contents(path, &contents, size, NULL);
    use_real_user(false);
    return contents;
}

GString *secret_file_read_key(const char *path, bool is_password)
{
    static const uint8_t scrambling[] = {0xDE, 0xAD, 0xBE, 0xEF};
    size_t size = 0;
    g_autofree char *secret = secret_file_read(path, &size);
    if (secret == NULL)
        return NULL;
    for (size_t i = 0; i < size; i++) {
        char plain = (char)(secret[i] ^ scrambling[i % sizeof scrambling]);
        /* A NUL counts in either form: old releases padded the file with them. */
        if (is_password && (secret[i] == '\0' || plain == '\0'))
            size = i;
        secret[i] = plain;
    }
    return size > 0 ? g_string_new_len(secret, (gssize)size) : NULL;
}

GStrv trimmed_lines(const char *text)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    text += g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    GStrv lines = g_strsplit_set(text, strchr(text, '\n') != NULL ? "\n" : "\r", 0);
    for (char **line = lines; *line != NULL; line++)
        g_strstrip(*line);
    return lines;
}

static int compare_texts(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *secret_folder_list(const Security *security, const char *path)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    use_real_user(true);
    g_autoptr(GDir) folder = path != NULL ? g_dir_open(path, 0, NULL) : NULL;
    use_real_user(false);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;)
        if (!g_regex_match(security->ignored_files, name, 0, NULL))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_texts);
    return names;
}

GStrv secret_file_read_lines(const char *path, GError **error)
{
    use_real_user(true);
    g_autofree char *text = macro_load_file(path, error);
    use_real_user(false);
    if (text == NULL)
        return NULL;
    return trimmed_lines(text);
}
