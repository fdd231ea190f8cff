#include "worker/processes.h"

#include "worker/system.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_children(GArray *family, GPid parent)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", parent);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);
    for (const char *thread; threads != NULL && (thread = g_dir_read_name(threads)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, thread, "children", NULL);
        g_autofree char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, NULL))
            continue;
        char *rest = text;
        for (GPid child; (child = (GPid)strtol(rest, &rest, 10)) > 0;)
            g_array_append_val(family, child);
    }
}

static GArray *list_descendants(void)
{
    GArray *family = g_array_new(FALSE, FALSE, sizeof(GPid));
    add_children(family, getpid());
    for (guint i = 0; i < family->len; i++)
        add_children(family, g_array_index(family, GPid, i));
    return family;
}

void descendants_signal(int signal, GPid except_group)
{
    g_autoptr(GArray) family = list_descendants();
    for (guint i = 0; i < family->len; i++) {
        GPid process = g_array_index(family, GPid, i);
        if (getpgid(process) != except_group)
            kill(process, signal);
    }
}

static gint64 sum_kibibytes(const GArray *family, const char *file, const char *private, const char *shared)
{
    gint64 sum = 0;
    for (guint i = 0; i < family->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/%s", g_array_index(family, GPid, i), file);
        sum += system_read_figure(path, private) + system_read_figure(path, shared);
    }
    return sum * 1024;
}

gint64 descendants_memory(gint64 limit)
{
    g_autoptr(GArray) family = list_descendants();
    gint64 resident = sum_kibibytes(family, "status", "\nRssAnon:", "\nRssShmem:");
    /* The exact figure makes the kernel walk the page tables. */
    return resident <= limit ? resident
                             : sum_kibibytes(family, "smaps_rollup", "\nPss_Anon:", "\nPss_Shmem:");
}

void descendants_add_cpu(double *user, double *system)
{
    /* Counted from the end of the command's name, which may hold anything. */
    enum {
        UTIME = 12,
        STIME,
        CUTIME,
        CSTIME,
        FIELD_COUNT
    };
    double tick = 1.0 / (double)sysconf(_SC_CLK_TCK);
    g_autoptr(GArray) family = list_descendants();
    for (guint i = 0; i < family->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/stat", g_array_index(family, GPid, i));
        g_autofree char *text = NULL;
        const char *rest = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
        g_auto(GStrv) fields = g_strsplit(rest ?: "", " ", FIELD_COUNT);
        if (g_strv_length(fields) < FIELD_COUNT)
            continue;
        *user += tick * (g_ascii_strtod(fields[UTIME], NULL) + g_ascii_strtod(fields[CUTIME], NULL));
        *system += tick * (g_ascii_strtod(fields[STIME], NULL) + g_ascii_strtod(fields[CSTIME], NULL));
    }
}
