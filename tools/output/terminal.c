#include "tools/output/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_COLUMNS = 80,
};

static size_t character_columns(gunichar character)
{
    if (g_unichar_iszerowidth(character))
        return 0;
    return g_unichar_iswide(character) ? 2 : 1;
}

static bool is_safe(gunichar character)
{
    bool reorders =
        (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) && !reorders;
}

static size_t append_escape(GString *out, char byte)
{
    size_t start = out->len;
    if (byte == '\n' || byte == '\t')
        g_string_append(out, byte == '\n' ? "\\n" : "\\t");
    else
        g_string_append_printf(out, "\\x%02x", (unsigned char)byte);
    return out->len - start;
}

static size_t append_safely(GString *out, const char *text, bool keep_lines)
{
    size_t columns = 0;
    for (;;) {
        const char *start = text;
        while (g_ascii_isprint(*text) || (keep_lines && (*text == '\n' || *text == '\t')))
            text++;
        g_string_append_len(out, start, text - start);
        columns += text - start;
        if (*text == '\0')
            return columns;

        gunichar character = g_utf8_get_char_validated(text, -1);
        if (is_safe(character)) {
            g_string_append_unichar(out, character);
            columns += character_columns(character);
            text = g_utf8_next_char(text);
        } else {
            columns += append_escape(out, *text++);
        }
    }
}

size_t terminal_append(GString *out, const char *text)
{
    return append_safely(out, text, false);
}

void terminal_append_lines(GString *out, const char *text)
{
    append_safely(out, text, true);
}

size_t terminal_fit(const char *text, size_t *columns)
{
    size_t used = 0;
    const char *end = text;
    for (; *end != '\0'; end = g_utf8_next_char(end)) {
        size_t width = character_columns(g_utf8_get_char(end));
        if (used + width > *columns)
            break;
        used += width;
    }
    *columns = used;
    return end - text;
}

size_t terminal_columns(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

const char *terminal_style(Style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",     [STYLE_DIM] = "\033[2m",
        [STYLE_GOOD] = "\033[32m", [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[31m",
    };
    static int has_colour = -1;
    if (has_colour < 0) {
        const char *refusal = g_getenv("NO_COLOR");
        has_colour = isatty(STDOUT_FILENO) && (refusal == NULL || *refusal == '\0') &&
                     g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    }
    return has_colour ? codes[style] : "";
}
