#include "classad/signals.h"

#include <glib.h>
#include <signal.h>
#include <string.h>

int signal_number(const char *text)
{
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(text, 10, 1, NSIG - 1, &number, NULL))
        return (int)number;
    if (g_ascii_strncasecmp(text, "SIG", 3) == 0)
        text += 3;
    for (int signal = 1; signal < NSIG; signal++) {
        const char *name = sigabbrev_np(signal);
        if (name != NULL && g_ascii_strcasecmp(text, name) == 0)
            return signal;
    }
    return 0;
}
