#include "tools/web/page-queue.h"

/* docs/web.md states these. */
enum {
    MOST_AT_ONCE = 4,
    MOST_WHAT_IFS = 2,
    MOST_WAITING = 100,
    MOST_KEPT = 64,
};

typedef struct {
    PageQueue *queue;
    char *address;
    bool is_what_if;
    GPtrArray *requests; /* that await it */
    PageContent content; /* its html is NULL until it is written */
} PageTask;

struct PageQueue {
    Follower *follower;
    PageFunc answer;
    void *data;
    GHashTable *tasks; /* by address: those that wait, run, or are kept */
    GQueue waiting;
    guint running, what_ifs; /* the second counts those that wait too */
};

static void task_free(void *data)
{
    PageTask *task = data;
    g_free(task->address);
    g_ptr_array_unref(task->requests);
    g_free(task->content.title);
    g_free(task->content.html);
    g_free(task);
}

PageQueue *page_queue_new(Follower *follower, PageFunc answer, void *data)
{
    PageQueue *queue = g_new(PageQueue, 1);
    *queue = (PageQueue){follower, answer, data,
                         .tasks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, task_free)};
    return queue;
}

void page_queue_free(PageQueue *queue)
{
    g_queue_clear(&queue->waiting);
    g_hash_table_unref(queue->tasks);
    g_free(queue);
}

static void answer_all(PageTask *task)
{
    for (guint i = 0; i < task->requests->len; i++)
        task->queue->answer(&task->content, task->requests->pdata[i], task->queue->data);
    g_ptr_array_set_size(task->requests, 0);
}

/* The task is forgotten, so that asking again tries again. */
static void refuse(PageTask *task, HttpStatus status, const char *title, const char *message)
{
    g_autoptr(Page) page = page_new("", NULL);
    page_fail(page, status, title, message);
    task->content =
        (PageContent){status, g_strdup(title), g_strdup(page->html->str), task->queue->follower->date};
    answer_all(task);
    g_hash_table_remove(task->queue->tasks, task->address);
}

static void start_waiting(PageQueue *queue);

static void on_written(GVariant *message, void *data)
{
    PageTask *task = data;
    PageQueue *queue = task->queue;
    queue->running--;
    queue->what_ifs -= task->is_what_if;
    if (message != NULL) {
        g_variant_get(message, PAGE_MESSAGE, &task->content.status, &task->content.title,
                      &task->content.html);
        answer_all(task);
    } else {
        refuse(task, STATUS_UNAVAILABLE, "No answer",
               phrase_printf("The answer failed, or took more than %d seconds.", PAGE_SECONDS).text);
    }
    start_waiting(queue);
}

static void start_waiting(PageQueue *queue)
{
    while (queue->running < MOST_AT_ONCE && !g_queue_is_empty(&queue->waiting)) {
        PageTask *task = g_queue_pop_head(&queue->waiting);
        task->content.date = queue->follower->date;
        g_autoptr(GError) error = NULL;
        if (reader_ask(queue->follower->reader, task->address, on_written, task, &error)) {
            queue->running++;
            continue;
        }
        queue->what_ifs -= task->is_what_if;
        follower_forget_files(queue->follower);
        refuse(task, STATUS_UNAVAILABLE, "No answer", error->message);
    }
}

static gboolean is_spent(G_GNUC_UNUSED void *address, void *data, void *is_full)
{
    const PageTask *task = data;
    return task->content.html != NULL &&
           (*(bool *)is_full || task->content.date.id != task->queue->follower->date.id);
}

void page_queue_ask(PageQueue *queue, const char *address, bool is_what_if, void *request)
{
    bool is_full = g_hash_table_size(queue->tasks) - queue->running - queue->waiting.length >= MOST_KEPT;
    g_hash_table_foreach_remove(queue->tasks, is_spent, &is_full);
    PageTask *task = g_hash_table_lookup(queue->tasks, address);
    if (task != NULL) {
        g_ptr_array_add(task->requests, request);
        if (task->content.html != NULL)
            answer_all(task);
        return;
    }
    task = g_memdup2(&(PageTask){queue, g_strdup(address), is_what_if, .requests = g_ptr_array_new()},
                     sizeof(PageTask));
    g_ptr_array_add(task->requests, request);
    g_hash_table_insert(queue->tasks, task->address, task);
    if (is_what_if && queue->what_ifs == MOST_WHAT_IFS) {
        refuse(task, STATUS_TOO_MANY, "Too many at once", "Other what-ifs are running. Reload in a moment.");
    } else if (queue->waiting.length == MOST_WAITING) {
        refuse(task, STATUS_TOO_MANY, "Too many at once", "Too many pages are waiting. Reload in a moment.");
    } else {
        queue->what_ifs += is_what_if;
        g_queue_push_tail(&queue->waiting, task);
        start_waiting(queue);
    }
}
