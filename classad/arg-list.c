#include "classad/arg-list.h"

#include <string.h>

#define SPACES " \t\r\n"

GStrv arg_list_split(const char *text, bool version_2)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) word = g_string_new(NULL);
    for (text += strspn(text, SPACES); *text != '\0'; text += strspn(text, SPACES)) {
        bool quoted = false;
        for (g_string_truncate(word, 0); *text != '\0' && (quoted || strchr(SPACES, *text) == NULL); text++) {
            if (!version_2 || *text != '\'')
                g_string_append_c(word, *text);
            else if (quoted && text[1] == '\'')
                g_string_append_c(word, *text++);
            else
                quoted = !quoted;
        }
        if (quoted)
            return NULL;
        g_strv_builder_add(words, word->str);
    }
    return g_strv_builder_end(words);
}

/* Like HTCondor, this quotes only the runs of characters that need it. */
void arg_list_append(GString *out, const char *word)
{
    if (out->len > 0)
        g_string_append_c(out, ' ');
    if (*word == '\0')
        g_string_append(out, "''");
    bool quoted = false;
    for (; *word != '\0'; word++) {
        bool special = strchr(SPACES "'", *word) != NULL;
        if (special != quoted)
            g_string_append_c(out, '\'');
        quoted = special;
        if (*word == '\'')
            g_string_append_c(out, '\'');
        g_string_append_c(out, *word);
    }
    if (quoted)
        g_string_append_c(out, '\'');
}
