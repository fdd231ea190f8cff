#include "worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool system_failure(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "%s: %s", text, g_strerror(cause));
    return false;
}

gint64 system_read_figure(const char *path, const char *label)
{
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    return found != NULL ? g_ascii_strtoll(found + strlen(label), NULL, 10) : 0;
}

bool system_write_at(int descriptor, const void *bytes, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t more = pwrite(descriptor, (const char *)bytes + done, length - done, offset + (off_t)done);
        if (more < 0)
            return false;
        done += more;
    }
    return true;
}

bool system_write_text(const char *path, const char *text)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (descriptor < 0)
        return false;
    bool written = write(descriptor, text, strlen(text)) >= 0;
    close(descriptor);
    return written;
}

int system_memory_file(const char *name)
{
    int descriptor = memfd_create(name, MFD_CLOEXEC);
    if (descriptor >= 0)
        fchmod(descriptor, 0600);
    return descriptor;
}

guint64 system_random(void)
{
    guint64 number = 0;
    if (TEMP_FAILURE_RETRY(getrandom(&number, sizeof number, 0)) != sizeof number)
        g_error("cannot draw a random number: %s", g_strerror(errno));
    return number;
}

static struct rlimit first_file_limit;

void system_raise_file_limit(void)
{
    if (getrlimit(RLIMIT_NOFILE, &first_file_limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){first_file_limit.rlim_max, first_file_limit.rlim_max});
}

void system_restore_file_limit(void)
{
    if (first_file_limit.rlim_max != 0)
        setrlimit(RLIMIT_NOFILE, &first_file_limit);
}

double system_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
