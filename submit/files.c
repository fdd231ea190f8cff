/* Where a job runs and what it reads: its universe, folder, executable and files, and the disk they take. */
#include "submit/job-maker.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const UNIVERSES[] = {"vanilla", "docker",    "container", "parallel", "java",
                                        "local",   "scheduler", "grid",      NULL};
static const Universe UNIVERSE_NUMBERS[] = {UNIVERSE_VANILLA,   UNIVERSE_VANILLA, UNIVERSE_VANILLA,
                                            UNIVERSE_PARALLEL,  UNIVERSE_JAVA,    UNIVERSE_LOCAL,
                                            UNIVERSE_SCHEDULER, UNIVERSE_GRID};
enum {
    CHOICE_DOCKER = 1,
    CHOICE_CONTAINER = 2,
};

static int universe_choice(Draft *draft)
{
    const char *text = DRAFT_TEXT(draft, "universe", "JobUniverse");
    guint64 number = 0;
    if (text != NULL && g_ascii_isdigit(*text) &&
        g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
        for (int choice = 0; UNIVERSES[choice] != NULL; choice++)
            if (UNIVERSE_NUMBERS[choice] == number)
                return choice;
    int choice = draft_choice(draft, text, UNIVERSES);
    return MAX(choice, 0);
}

Universe draft_universe(Draft *draft)
{
    return UNIVERSE_NUMBERS[universe_choice(draft)];
}

static bool is_url(const char *path)
{
    return strstr(path, "://") != NULL;
}

static const char *container_image(Draft *draft)
{
    return draft_unquoted(draft, DRAFT_TEXT(draft, "container_image", "ContainerImage"));
}

static const char *docker_image(Draft *draft)
{
    return draft_unquoted(draft, DRAFT_TEXT(draft, "docker_image", "DockerImage"));
}

/* The image, if it is sent along with the job. */
static const char *image_to_transfer(Draft *draft)
{
    const char *image = container_image(draft);
    bool stays = image == NULL || g_str_has_prefix(image, "docker:") || g_str_has_prefix(image, "oras:") ||
                 g_str_has_prefix(image, "/cvmfs/");
    return !stays && draft_boolean(draft, DRAFT_TEXT(draft, "transfer_container"), true) ? image : NULL;
}

void step_universe(Draft *draft)
{
    const char *docker = docker_image(draft), *container = container_image(draft);
    int choice = universe_choice(draft);
    draft_set_integer(draft, NAME("JobUniverse"), UNIVERSE_NUMBERS[choice]);
    if (choice == CHOICE_DOCKER && docker == NULL)
        draft_fail(draft, "docker needs a docker_image");
    if (choice == CHOICE_CONTAINER && docker == NULL && container == NULL)
        draft_fail(draft, "container needs a container_image");
    if (docker != NULL && container != NULL)
        draft_fail(draft, "give a docker_image or a container_image, not both");
    draft_set_string(draft, NAME("DockerImage"), docker);
    if (docker != NULL && choice != CHOICE_DOCKER)
        draft_set_expr(draft, NAME("WantDockerImage"), "true");
    if (docker != NULL || container != NULL)
        draft_set_expr(draft, choice == CHOICE_DOCKER ? NAME("WantDocker") : NAME("WantContainer"), "true");
    if (container == NULL)
        return;
    draft_set_expr(draft,
                   g_str_has_prefix(container, "docker:") ? NAME("WantDockerImage")
                   : g_str_has_suffix(container, ".sif")  ? NAME("WantSIF")
                                                          : NAME("WantSandboxImage"),
                   "true");
    if (image_to_transfer(draft) != NULL)
        container = draft_keep(draft, g_path_get_basename(container));
    draft_set_string(draft, NAME("ContainerImage"), container);
}

static const char *path_from(Draft *draft, const char *folder, const char *path)
{
    return g_path_is_absolute(path) ? path : draft_keep(draft, g_build_filename(folder, path, NULL));
}

static const char *job_folder(Draft *draft)
{
    const char *named = DRAFT_TEXT(draft, "initialdir", "Iwd", "initial_dir", "job_iwd");
    return named != NULL ? path_from(draft, draft->options->folder, named) : draft->options->folder;
}

const char *draft_path(Draft *draft, const char *path)
{
    const Macro *command = draft->command;
    const char *folder = job_folder(draft);
    draft->command = command;
    return path_from(draft, folder, path);
}

/* A name with $$(...) is known only once the job has a slot. */
static void report_missing(Draft *draft, const char *path, int cause)
{
    if (strstr(path, "$$(") != NULL)
        return;
    (draft->options->files_may_be_missing || draft->skips_file_checks ? draft_warn : draft_fail)(
        draft, "%s: %s", path, g_strerror(cause));
}

void step_folder(Draft *draft)
{
    draft->skips_file_checks = draft_boolean(draft, DRAFT_TEXT(draft, "skip_filechecks"), false);
    const char *folder = job_folder(draft);
    struct stat status;
    if (stat(folder, &status) != 0)
        report_missing(draft, folder, errno);
    else if (!S_ISDIR(status.st_mode))
        report_missing(draft, folder, ENOTDIR);
    draft_set_string(draft, NAME("Iwd"), folder);
}

static int64_t rounded_up(int64_t amount, int64_t unit)
{
    return (amount + unit - 1) / unit;
}

static int64_t folder_bytes(const char *path)
{
    int64_t bytes = 0;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk != NULL && (entry = fts_read(walk)) != NULL;)
        if (entry->fts_info == FTS_F)
            bytes += entry->fts_statp->st_size;
    if (walk != NULL)
        fts_close(walk);
    return bytes;
}

static int64_t kibibytes_of(Draft *draft, const char *path)
{
    void *known = NULL;
    if (g_hash_table_lookup_extended(draft->sizes, path, NULL, &known))
        return (int64_t)GPOINTER_TO_SIZE(known);
    struct stat status = {0};
    if (stat(path, &status) != 0)
        report_missing(draft, path, errno);
    int64_t size = rounded_up(S_ISDIR(status.st_mode) ? folder_bytes(path) : status.st_size, 1024);
    g_hash_table_insert(draft->sizes, g_strdup(path), GSIZE_TO_POINTER(size));
    return size;
}

/* For a file that need be only on the machine that runs the job. */
static int64_t kibibytes_if_here(Draft *draft, const char *path)
{
    bool is_here = g_hash_table_contains(draft->sizes, path) || access(path, F_OK) == 0;
    return is_here ? kibibytes_of(draft, path) : 0;
}

static int64_t set_shell(Draft *draft)
{
    static const char shell[] = "/bin/sh";
    draft_set_string(draft, NAME("Cmd"), shell);
    draft_set_expr(draft, NAME("TransferExecutable"), "false");
    return kibibytes_if_here(draft, shell);
}

/* Returns its size. A bare name that is not in the folder is looked for on the PATH. */
static int64_t set_executable(Draft *draft)
{
    if (DRAFT_TEXT(draft, "shell") != NULL)
        return set_shell(draft);
    bool contained = docker_image(draft) != NULL || container_image(draft) != NULL;
    bool is_here = draft_boolean(draft, DRAFT_TEXT(draft, "transfer_executable", "TransferExecutable"), true);
    const char *named = DRAFT_TEXT(draft, "executable", "Cmd");
    if (named == NULL) {
        draft->command = NULL;
        if (contained)
            draft_set_string(draft, NAME("Cmd"), "");
        else if (draft_attribute(draft, NAME("Cmd")) == NULL)
            draft_fail(draft, "the job has no executable");
        return 0;
    }
    const char *path = is_here ? path_from(draft, draft->options->folder, named) : named;
    bool is_new = is_here && !g_hash_table_contains(draft->sizes, path);
    if (is_new && access(path, F_OK) != 0) {
        char *found = contained                    ? g_strdup(named)
                      : strchr(named, '/') == NULL ? g_find_program_in_path(named)
                                                   : NULL;
        path = found != NULL ? draft_keep(draft, found) : path;
        is_here = !contained;
    } else if (is_new && !contained && access(path, X_OK) != 0) {
        draft_warn(draft, "%s is not executable, so haggle worker will hold the job; see chmod +x", path);
    }
    draft_set_string(draft, NAME("Cmd"), path);
    return is_here ? kibibytes_of(draft, path) : kibibytes_if_here(draft, draft_path(draft, path));
}

/* Trims the items of a list that commas separate, and adds up their sizes if asked to. */
static void add_files(Draft *draft, GString *list, const char *text, int64_t *kibibytes)
{
    g_auto(GStrv) files = g_strsplit(text != NULL ? draft_unquoted(draft, text) : "", ",", -1);
    for (GStrv file = files; *file != NULL; file++) {
        if (*g_strstrip(*file) == '\0')
            continue;
        g_string_append(g_string_append(list, list->len > 0 ? "," : ""), *file);
        if (kibibytes != NULL && !is_url(*file))
            *kibibytes += kibibytes_of(draft, draft_path(draft, *file));
    }
}

/* Returns whether files may be transferred. */
static bool set_transfer_mode(Draft *draft)
{
    /* Each has three meanings, which come first; the others are spellings of those. */
    static const int should_meanings[] = {0, 1, 2, 0, 1, 2, 1, 2};
    static const char *const shoulds[] = {"IF_NEEDED", "YES",    "NO",    "AUTO", "TRUE",
                                          "FALSE",     "ALWAYS", "NEVER", NULL};
    static const char *const whens[] = {"ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", "ONEXIT",
                                        "ALWAYS",  "ONSUCCESS",        NULL};
    const char *text = DRAFT_TEXT(draft, "when_to_transfer_output", "WhenToTransferOutput");
    bool never = text != NULL && (macro_name_equal(text, "NEVER") || macro_name_equal(text, "NONE"));
    int when = never ? -1 : draft_choice(draft, text, whens) % 3;
    int should =
        draft_choice(draft, DRAFT_TEXT(draft, "should_transfer_files", "ShouldTransferFiles"), shoulds);
    const char *transfer = shoulds[should < 0 ? when == 1 : should_meanings[should]];
    draft_set_string(draft, NAME("ShouldTransferFiles"), transfer);
    bool transfers = strcmp(transfer, "NO") != 0;
    if (transfers)
        draft_set_string(draft, NAME("WhenToTransferOutput"), whens[MAX(when, 0)]);
    return transfers;
}

/* Returns the size of the input. */
static int64_t set_transfers(Draft *draft)
{
    bool transfers = set_transfer_mode(draft);
    int64_t kibibytes = 0;
    g_autoptr(GString) list = g_string_new(NULL);
    add_files(draft, list, DRAFT_TEXT(draft, "transfer_input_files", "TransferInputFiles"), &kibibytes);
    add_files(draft, list, transfers ? image_to_transfer(draft) : NULL, &kibibytes);
    draft_set_string(draft, NAME("TransferInput"), list->len > 0 ? list->str : NULL);
    const char *outputs = DRAFT_TEXT(draft, "transfer_output_files", "TransferOutputFiles");
    add_files(draft, g_string_truncate(list, 0), outputs, NULL);
    draft_set_string(draft, NAME("TransferOutput"), outputs != NULL ? list->str : NULL);

    const char *input = DRAFT_TEXT(draft, "input", "stdin");
    draft_set_string(draft, NAME("In"), input != NULL ? input : "/dev/null");
    int64_t input_size = input != NULL ? kibibytes_of(draft, draft_path(draft, input)) : 0;
    if (draft_boolean(draft, DRAFT_TEXT(draft, "transfer_input", "TransferIn"), true))
        kibibytes += input_size;
    return transfers ? kibibytes : 0;
}

void step_files(Draft *draft)
{
    int64_t executable = set_executable(draft), input = set_transfers(draft);
    draft_set_integer(draft, NAME("ExecutableSize"), executable);
    draft_set_amount_or(draft, NAME("ImageSize"), DRAFT_TEXT(draft, "image_size", "ImageSize"), 1024,
                        executable);
    draft_set_amount_or(draft, NAME("DiskUsage"), DRAFT_TEXT(draft, "disk_usage", "DiskUsage"), 1024,
                        MAX(executable + input, 1));
    draft_set_integer(draft, NAME("TransferInputSizeMB"), rounded_up(executable + input, 1024));
    draft_set_string(draft, NAME("FileSystemDomain"), draft->file_system_domain);
}

void step_output(Draft *draft)
{
    const char *output = DRAFT_TEXT(draft, "output", "stdout"), *error = DRAFT_TEXT(draft, "error", "stderr");
    draft_set_string(draft, NAME("Out"), output != NULL ? output : "/dev/null");
    draft_set_string(draft, NAME("Err"), error != NULL ? error : "/dev/null");
}
