#include "worker/log-file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_TRIES = 20,
    LOCK_PAUSE_MICROSECONDS = 5000,
};

/* The real user stays root, so that the owner cannot stop the process. Root in a user namespace may not set
 * its groups, and needs no others. */
static bool become_owner(const LogTask *task)
{
    return task->groups == NULL ||
           (seteuid(0) == 0 &&
            (setgroups(task->groups->len, (const gid_t *)task->groups->data) == 0 || task->uid == 0) &&
            setegid(task->gid) == 0 && seteuid(task->uid) == 0);
}

/* The child of a worker that was killed may still be writing the same batch. Other logs must not wait long
 * for it. A file system without locks is written all the same. */
static bool lock_briefly(int file)
{
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return true;
        g_usleep(LOCK_PAUSE_MICROSECONDS);
    }
    errno = EBUSY;
    return false;
}

/* How much of the text an earlier try wrote, or -1. Others may have appended to the file too. */
static ssize_t length_written(int file, off_t size, const LogTask *task, size_t length)
{
    if (size <= task->size)
        return 0;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return -1;
    const char *added = bytes + task->size;
    size_t count = size - task->size;
    size_t written = memmem(added, count, task->text, length) != NULL          ? length
                     : count < length && memcmp(added, task->text, count) == 0 ? count
                                                                               : 0;
    munmap(bytes, size);
    return (ssize_t)written;
}

static bool work_on(int file, LogTask *task)
{
    struct stat status;
    if ((task->text != NULL && !lock_briefly(file)) || fstat(file, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return false;
    }
    if (task->text == NULL) {
        task->size = status.st_size;
        return true;
    }
    size_t length = strlen(task->text);
    ssize_t step = length_written(file, status.st_size, task, length);
    for (size_t done = 0; step >= 0 && (done += step) < length;)
        step = write(file, task->text + done, length - done);
    return step >= 0 && fdatasync(file) == 0;
}

void log_task_run(LogTask *task)
{
    task->has_begun = true;
    int file =
        become_owner(task) ? open(task->path, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY, 0664) : -1;
    task->failure = file >= 0 && work_on(file, task) ? 0 : errno;
    if (file >= 0)
        close(file);
    task->has_ended = true;
}
