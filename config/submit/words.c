#include "config/submit/words.h"

#include "config/macros.h"

#include <string.h>

/* Returns the end of the word, or NULL if a quote is left open. */
static const char *read_word(const char *text, GString *word)
{
    bool quoted = false;
    for (; *text != '\0' && (quoted || !g_ascii_isspace(*text)); text++) {
        if (*text != '\'')
            g_string_append_c(word, *text);
        else if (quoted && text[1] == '\'')
            g_string_append_c(word, *text++);
        else
            quoted = !quoted;
    }
    return quoted ? NULL : text;
}

GStrv words_split(const char *text, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) word = g_string_new(NULL);
    for (;;) {
        while (g_ascii_isspace(*text))
            text++;
        if (*text == '\0')
            return g_strv_builder_end(words);
        text = read_word(text, g_string_truncate(word, 0));
        if (text == NULL) {
            g_set_error_literal(error, CONFIG_ERROR, CONFIG_ERROR_INVALID, "a single quote is not closed");
            return NULL;
        }
        g_strv_builder_add(words, word->str);
    }
}

void words_append(GString *text, const char *word)
{
    if (text->len > 0)
        g_string_append_c(text, ' ');
    if (*word != '\0' && strpbrk(word, " \t\r\n\f'") == NULL) {
        g_string_append(text, word);
        return;
    }
    g_string_append_c(text, '\'');
    for (; *word != '\0'; word++) {
        if (*word == '\'')
            g_string_append_c(text, '\'');
        g_string_append_c(text, *word);
    }
    g_string_append_c(text, '\'');
}

GStrv words_split_plain(const char *text, const char *separators)
{
    GStrv pieces = g_strsplit_set(text, separators, -1);
    size_t kept = 0;
    for (size_t i = 0; pieces[i] != NULL; i++) {
        if (*g_strstrip(pieces[i]) != '\0')
            pieces[kept++] = pieces[i];
        else
            g_free(pieces[i]);
    }
    pieces[kept] = NULL;
    return pieces;
}
